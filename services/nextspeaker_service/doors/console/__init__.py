"""The console: a page for reading and steering conversations."""
