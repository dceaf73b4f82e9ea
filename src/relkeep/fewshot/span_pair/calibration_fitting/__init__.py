"""Fits the calibration of span_pair on development episodes."""
