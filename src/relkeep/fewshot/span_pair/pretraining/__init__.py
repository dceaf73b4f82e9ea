"""Episodic pretraining of the span_pair encoder."""
