"""Text processing: document readers, normalisation with offset maps, spans and sentences."""
