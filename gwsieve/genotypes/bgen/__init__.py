"""BGEN 1.1 to 1.3."""

from gwsieve.genotypes.bgen.file import open_bgen

__all__ = ["open_bgen"]
