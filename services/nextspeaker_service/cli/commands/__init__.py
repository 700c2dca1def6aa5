"""The commands, each with its flags. `cli.app` imports a module only when one of its own runs."""
