"""The commands and their flags. Each imports its work only when called, so `--help` is quick."""
