"""The `nextspeaker` command."""
