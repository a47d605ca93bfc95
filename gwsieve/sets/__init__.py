"""Tests of sets of rare variants, from their carriers alone."""
