"""Reading YAML that people wrote, and saying where it is wrong. Pure."""
