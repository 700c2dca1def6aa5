"""Sending the feed to the receivers that the config names."""
