"""`relkeep serve`: an HTTP API on a model, and a page that uses it."""
