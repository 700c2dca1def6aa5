"""The ways into a server. Each only translates its protocol, and calls the gatekeeper."""
