"""What models may call: Python functions and MCP servers."""
