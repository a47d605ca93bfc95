"""Sums of per-sample features over each variant's genotype classes."""
