"""The HTTP side, for browsers: the same gate, errors and JSON as everywhere else."""
