"""What a search is, whatever the store: terms, ranking, and what it needs of an index. Pure."""
