"""Generic helpers: hashing, file locks, atomic writes, progress bars and reflection."""
