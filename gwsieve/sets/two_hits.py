"""Who has a rare allele on both copies of a gene.

Two phased heterozygotes must lie on different haplotypes. Without phase, two variants are taken
to share a haplotype if they travel together: most carriers of the rarer have the other too.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gwsieve.arrays import Ints
from gwsieve.genotypes.protocol import FIRST, SECOND, UNPHASED
from gwsieve.kernels.compiling import kernel
from gwsieve.sets.carriers import RareVariants
from gwsieve.sets.sparse import Rows

CARRIER_FROM = 0.5  # Dosages are rounded.

_BOTH = FIRST | SECOND


class _Alleles(NamedTuple):
    """A set's alleles so far, from the commonest variant on, chained by sample."""

    latest: Ints
    previous: Ints
    variant: Ints
    haplotype: NDArray[np.int8]


def find_two_hits(variants: RareVariants, starts: Ints, members: Ints, n_samples: int) -> Rows:
    """A row for each set of variants ``members[starts[s]:starts[s + 1]]``: its samples' hits.

    Only those with two or more are listed.
    """
    owners = np.arange(len(starts) - 1).repeat(np.diff(starts))
    members = members[np.lexsort((-variants.count[members], owners))]
    sizes = np.bincount(owners, variants.carriers.lengths[members], len(starts) - 1).astype(int)
    room, longest = np.minimum(sizes, n_samples).sum(), sizes.max(initial=0)
    found = Rows(np.zeros_like(starts), np.empty(room, np.int32), np.ones(room, np.float32))
    alleles = _Alleles(
        np.full(n_samples, -1),
        np.empty(longest, int),
        np.empty(longest, int),
        np.empty(longest, np.int8),
    )
    last_place, shared = np.full(n_samples, -1), np.zeros(len(variants.count), int)
    _find(
        variants.carriers, variants.haplotypes, starts, members, alleles, last_place, shared, found
    )
    return Rows(found.starts, found.samples[: found.starts[-1]], found.values[: found.starts[-1]])


@kernel(_nrt=False)
def _tally(carriers: Rows, variant: int, alleles: _Alleles, step: int, shared: Ints) -> int:
    """Add `step` to each commoner variant for every carrier it shares. Count the carriers."""
    n_carriers = 0
    for entry in range(carriers.starts[variant], carriers.starts[variant + 1]):
        if carriers.values[entry] >= CARRIER_FROM:
            n_carriers += 1
            other = alleles.latest[carriers.samples[entry]]
            while other >= 0:
                shared[alleles.variant[other]] += step * (alleles.variant[other] != variant)
                other = alleles.previous[other]
    return n_carriers


@kernel(_nrt=False)
def _is_in_trans(
    alleles: _Alleles, sample: int, haplotype: int, shared: Ints, n_carriers: int
) -> bool:
    other, possible = alleles.latest[sample], False
    while other >= 0:
        if haplotype != UNPHASED and alleles.haplotype[other] != UNPHASED:
            if haplotype | alleles.haplotype[other] == _BOTH:
                return True
        elif shared[alleles.variant[other]] > max(1, n_carriers / 2):
            return False
        else:
            possible = True
        other = alleles.previous[other]
    return possible


@kernel(_nrt=False)
def _find(
    carriers: Rows,
    haplotypes: NDArray[np.int8],
    starts: Ints,
    members: Ints,
    alleles: _Alleles,
    last_place: Ints,
    shared: Ints,
    found: Rows,
) -> None:
    end = 0
    for group in range(len(starts) - 1):
        n_alleles = 0
        for variant in members[starts[group] : starts[group + 1]]:
            n_carriers = _tally(carriers, variant, alleles, 1, shared)
            for entry in range(carriers.starts[variant], carriers.starts[variant + 1]):
                sample, copies = carriers.samples[entry], carriers.values[entry]
                if copies < CARRIER_FROM:
                    continue
                hits = int(copies >= 1 + CARRIER_FROM)
                hits += _is_in_trans(alleles, sample, haplotypes[entry], shared, n_carriers)
                if hits:
                    if last_place[sample] < found.starts[group]:
                        last_place[sample], found.samples[end] = end, sample
                        end += 1
                    found.values[last_place[sample]] += hits
                alleles.previous[n_alleles] = alleles.latest[sample]
                alleles.variant[n_alleles] = variant
                alleles.haplotype[n_alleles] = haplotypes[entry]
                alleles.latest[sample] = n_alleles
                n_alleles += 1
            _tally(carriers, variant, alleles, -1, shared)
        for variant in members[starts[group] : starts[group + 1]]:
            for entry in range(carriers.starts[variant], carriers.starts[variant + 1]):
                alleles.latest[carriers.samples[entry]] = -1
        found.starts[group + 1] = end
