"""Calling code in other processes, over HTTP and gRPC: remote speakers, and HTTP tools."""
