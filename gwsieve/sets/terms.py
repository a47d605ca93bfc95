"""A set's terms: its weighted variants, with the very rarest collapsed into one."""

from dataclasses import dataclass

import numpy as np

from gwsieve.arrays import Floats, Ints
from gwsieve.sets.carriers import RareVariants
from gwsieve.sets.corrections import Corrections
from gwsieve.sets.sparse import Rows, sum_rows

COLLAPSED_UP_TO = 10  # Copies of the minor allele.
CUTOFFS = np.array([1, 0.1, 0.01])  # Times the largest frequency.


@dataclass(frozen=True)
class Terms:
    """Set s has the terms from ``starts[s]`` to ``starts[s + 1]``, the rarest first.

    Attributes
    ----------
    first_variant, n_variants : int arrays
        Each term's first variant, and how many it has.
    count : float array
        Each term's minor alleles.
    cutoff_stops : int array, shape (n_cutoffs, n_sets)
        Where a set's terms end at each cutoff. The collapsed term passes them all.
    """

    starts: Ints
    rows: Rows
    corrections: Corrections
    first_variant: Ints
    n_variants: Ints
    count: Floats
    cutoff_stops: Ints


def make_terms(
    variants: RareVariants,
    corrections: Corrections,
    starts: Ints,
    members: Ints,
    max_maf: float,
    n_samples: int,
    collapsed_up_to: float = COLLAPSED_UP_TO,
) -> Terms:
    sets = np.arange(len(starts) - 1).repeat(np.diff(starts))
    collapsed = variants.count[members] <= collapsed_up_to
    frequency = variants.frequency[members] * ~collapsed
    n_passed = 1 + (frequency[:, None] <= max_maf * CUTOFFS[1:]).sum(axis=1)
    order = np.lexsort((~collapsed, -n_passed, sets))
    members, collapsed, n_passed = members[order], collapsed[order], n_passed[order]

    begins_term = ~collapsed
    begins_term[starts[:-1]] = True
    first_members = np.append(np.flatnonzero(begins_term), len(members))
    # The Beta(1, 25) density, scaled so that a set's average allele weighs 1.
    weights, counts = (1 - variants.frequency[members]) ** 24, variants.count[members]
    weights *= (np.bincount(sets, counts) / np.bincount(sets, counts * weights))[sets]
    term_starts = np.searchsorted(first_members, starts)
    passes = n_passed[begins_term] > np.arange(len(CUTOFFS))[:, None]
    return Terms(
        term_starts,
        sum_rows(variants.carriers, first_members, members, weights, n_samples),
        corrections.summed(first_members, members, weights, counts),
        members[first_members[:-1]],
        np.diff(first_members),
        np.add.reduceat(counts, first_members[:-1]),
        term_starts[:-1] + np.add.reduceat(passes, term_starts[:-1], axis=1, dtype=int),
    )
