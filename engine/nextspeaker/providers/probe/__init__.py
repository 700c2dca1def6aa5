"""Finding out what a model's server does with each part of a request."""
