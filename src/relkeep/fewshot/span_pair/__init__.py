"""The span_pair feature extractor, its few-shot heads and its pretraining."""
