"""Logistic and Cox regression."""
