"""Shared by ERDA, CECF and their baselines, which classify by similarity to relation vectors."""
