"""The Engine: drives turns, stores them, and feeds watchers."""
