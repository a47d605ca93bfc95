"""Plots, the report page and the result object."""
