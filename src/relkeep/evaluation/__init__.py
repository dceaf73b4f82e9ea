"""Metrics: classification, links, continual learning and calibration."""
