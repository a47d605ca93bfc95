"""Seeded simulation studies of the tests' level and power. `validate.py` runs them."""
