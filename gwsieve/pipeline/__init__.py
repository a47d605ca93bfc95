"""A scan from settings to output folder."""
