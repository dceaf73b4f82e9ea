"""Builds the adapter of the default encoder from FewRel and Re-DocRED."""
