"""ERDA's data augmentation from an unlabelled corpus, which every stage streams in batches."""
