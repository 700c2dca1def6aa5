"""Calling code in other processes, over HTTP, gRPC and A2A: remote speakers, and HTTP tools."""
