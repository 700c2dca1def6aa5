"""Showing conversations at a terminal, and reading what people type there."""
