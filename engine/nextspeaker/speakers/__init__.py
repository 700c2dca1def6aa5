"""The kinds of speaker. Each is a coroutine from a Floor to what was said."""
