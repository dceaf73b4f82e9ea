"""One reader for each document format. All of them yield blocks."""
