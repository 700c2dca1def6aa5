"""Front doors: a graph, served where a model or an agent is expected. Each is a `Visit`."""
