"""Synthetic training data for the head that separates assertions from denials and speculation."""
