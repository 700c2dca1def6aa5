"""Real servers and databases under faults, and the users and services that record what happens."""
