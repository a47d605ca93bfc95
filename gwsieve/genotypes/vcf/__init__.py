"""VCF and BCF: plain, gzip or bgzip, with an index or without."""

from gwsieve.genotypes.vcf.file import open_vcf

__all__ = ["open_vcf"]
