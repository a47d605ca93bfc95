"""The benchmark matrix: its data, its cases and how they are timed."""
