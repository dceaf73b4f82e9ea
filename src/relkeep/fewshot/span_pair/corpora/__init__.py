"""The public corpora that the span-pair encoder is pretrained on, in one table format."""
