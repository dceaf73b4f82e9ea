"""File formats. A container splits a file into items; a layout parses an item into records."""
