"""Records, file format readers, and task splits."""
