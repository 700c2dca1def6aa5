"""A graph as an agent, for front ends that speak AG-UI."""
