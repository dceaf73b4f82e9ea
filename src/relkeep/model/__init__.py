"""The user-facing model: Extractor, its immutable Predictor, and storage."""
