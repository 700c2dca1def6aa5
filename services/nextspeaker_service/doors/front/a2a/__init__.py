"""The A2A door: a graph as an agent, whose tasks are conversations."""
