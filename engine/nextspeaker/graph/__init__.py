"""From YAML to a checked, immutable Graph and its state machine. Pure, but for `files`."""
