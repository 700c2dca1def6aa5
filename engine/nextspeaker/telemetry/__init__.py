"""Metrics and traces. Both are off unless configured, and neither holds anyone's text."""
