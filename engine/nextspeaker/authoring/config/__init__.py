"""The operator's config: its file, the environment's overrides, and the engine's keys."""
