"""What `nextspeaker test` reads and writes."""
