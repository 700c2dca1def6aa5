"""What a speaker remembers, and how it is put to a model. Pure."""
