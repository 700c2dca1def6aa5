"""Documents and old messages: reading them, indexing them, and searching them."""
