"""Significance, survival and additivity tests, on arrays."""
