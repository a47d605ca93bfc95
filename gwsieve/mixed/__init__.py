"""The mixed model: relatives and population structure, from background markers."""
