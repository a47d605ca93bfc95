"""Per-variant tests, on arrays."""
