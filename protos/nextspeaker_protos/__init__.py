"""The .proto files of package nextspeaker.v1, and their generated stubs."""
