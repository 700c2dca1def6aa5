"""A graph as a model, for clients of OpenAI's chat completions."""
