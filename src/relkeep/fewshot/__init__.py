"""Few-shot learning on frozen features: the example store, LDA, the verifier and entity tagging."""
