"""The cloze feature extractor: mask prompts, the LoRA adapter and its pretraining."""
