"""The server's own keys of the config, and the addresses and certificates that they name."""
