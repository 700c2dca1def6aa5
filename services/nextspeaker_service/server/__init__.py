"""A whole server: its doors, its health, its telemetry, and a graceful stop."""
