"""A graph with every default and name worked out: what conversations run on. Pure."""
