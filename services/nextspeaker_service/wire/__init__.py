"""The protos as Python: RPCs, values and errors, in both directions."""
