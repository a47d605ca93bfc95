"""Streaming genotype readers, regions and genes."""
