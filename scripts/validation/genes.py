"""Genes of rare variants, as in an exome: most are very rare, and some share a haplotype."""

from dataclasses import dataclass

import numpy as np

from gwsieve.arrays import Bytes, Ints
from gwsieve.genotypes.packing import packed_width
from gwsieve.kernels.compiling import kernel

NESTED = 0.25  # The share of mutations that arose on an older one's haplotype.
SPECTRUM = 1.4  # The number of variants with k copies falls as k to this power.
PRIVATE = 0.5  # The share of mutations that stay within one population.


@dataclass(frozen=True)
class Population:
    """People in groups that end at `group_stops`, and in sibships of `sibs`."""

    n: int
    group_stops: tuple[int, ...]
    sibs: int = 1

    def genes(
        self, rng: np.random.Generator, n_genes: int, n_variants: int, max_maf: float = 0.01
    ) -> Bytes:
        """Packed calls, with `n_variants` rows for each gene."""
        n_founders = 2 * self.n if self.sibs == 1 else 4 * self.n // self.sibs
        sizes = np.arange(1, int(max_maf * n_founders) + 1)
        chances = sizes**-SPECTRUM / np.sum(sizes**-SPECTRUM)
        copies = -np.sort(-rng.choice(sizes, (n_genes, n_variants), p=chances))
        edges = np.array([0, *self.group_stops]) * n_founders // self.n
        calls = np.full((n_genes * n_variants, packed_width(self.n)), 255, np.uint8)
        _mutate(rng, copies, edges, self.sibs, calls)
        return calls


@kernel()
def _mutate(rng: np.random.Generator, copies: Ints, edges: Ints, sibs: int, calls: Bytes) -> None:
    n_genes, n_variants = copies.shape
    haplotypes = np.empty((n_variants, copies.max()), np.int64)
    taken = np.full(edges[-1], -1)
    for gene in range(n_genes):
        passed_on = rng.integers(0, 2**sibs, edges[-1] // 2 if sibs > 1 else 0)
        for variant in range(n_variants):
            row, size = gene * n_variants + variant, copies[gene, variant]
            if variant and rng.random() < NESTED:
                older = max(variant - 1 - int(rng.exponential(3)), 0)
                haplotypes[variant, :size] = haplotypes[older, :size]
            else:
                group = np.searchsorted(edges, rng.random() * edges[-1], "right") - 1
                private = rng.random() < PRIVATE
                low, high = (edges[group], edges[group + 1]) if private else (0, edges[-1])
                for copy in range(size):
                    haplotype = low + int(rng.random() * (high - low))
                    while taken[haplotype] == row:
                        haplotype = low + int(rng.random() * (high - low))
                    haplotypes[variant, copy], taken[haplotype] = haplotype, row
            for haplotype in haplotypes[variant, :size]:
                parent = haplotype // 2
                for child in range(sibs):
                    if sibs == 1 or passed_on[parent] >> child & 1 == haplotype % 2:
                        _add_copy(calls[row], parent if sibs == 1 else parent // 2 * sibs + child)


@kernel()
def _add_copy(calls: Bytes, sample: int) -> None:
    """PLINK's codes for 0, 1 and 2 copies are 3, 2 and 0."""
    shift = 2 * (sample % 4)
    calls[sample // 4] -= (1 if calls[sample // 4] >> shift & 1 else 2) << shift
