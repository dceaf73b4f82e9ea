"""From documents to merged facts, and from facts to files."""
