"""Calling OpenAI-compatible model servers."""
