"""The tables, figures and report of an experiment."""
