"""Regressions, tails, combined p-values and quadratic forms, on arrays."""
