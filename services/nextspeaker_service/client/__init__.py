"""Client: Engine's methods, over gRPC."""
