"""The HTTP side, for browsers: the same gatekeeper, errors and JSON as everywhere else."""
