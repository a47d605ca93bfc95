"""Workers, clusters and the run folder. Knows no genetics."""
