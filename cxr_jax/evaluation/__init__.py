"""Metrics, intervals and comparisons: NumPy over saved predictions."""
