"""What people write: graphs in YAML or Python, which compile to plans, and the config."""
