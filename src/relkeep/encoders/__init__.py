"""Method-neutral encoders: tokenization, batching and forward passes from tokens to features."""
