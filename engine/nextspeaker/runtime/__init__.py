"""Commits decisions, drives conversations, and feeds watchers."""
