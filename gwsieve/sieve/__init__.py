"""The network and its constrained fit."""
