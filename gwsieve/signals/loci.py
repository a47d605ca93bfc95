"""Grouping one chromosome's hits into loci, by linkage disequilibrium."""

import math
from collections.abc import Iterable

import numpy as np

from gwsieve.arrays import Bools, Floats, Ints
from gwsieve.signals.linkage import CODINGS, Linkage

LINKED_R2 = 0.1
# A lead lends a variant r times its own z. That links a hit which would not be significant without
# it, from the first of these, and any hit from the second.
_LENT_Z = 0.5, 2.0
_MAJOR_SHARE = 0.25  # Of the trait's variance. Such a gene shows all along its chromosome.
NEAR = 100_000
_MOST_NEIGHBOURS_JOINED = 5
# These keep the time linear in the number of hits.
_NEAREST_LEADS, _NEAREST_HITS = 20, 100


def find_loci(
    linkage: Linkage,
    positions: Ints,
    chi_squares: Floats,
    models: Iterable[str],
    significant: float,
) -> Ints:
    """For hits given best first, the index of the best hit of each one's locus.

    Clumps of linked hits are one locus where they overlap or lie within NEAR, so that no locus
    lies inside another. `significant` is the chi-square at the threshold.
    """
    codings = np.array([CODINGS.get(model, CODINGS["additive"]) for model in models])
    leads, clumps = np.unique(
        _clump(linkage, positions, chi_squares, codings, significant), return_inverse=True
    )
    starts, ends = positions[leads], positions[leads]
    np.minimum.at(starts, clumps, positions)
    np.maximum.at(ends, clumps, positions)

    order = np.argsort(starts, kind="stable")
    gaps = starts[order][1:] - np.maximum.accumulate(ends[order])[:-1]
    chains = np.append(0, np.cumsum(gaps > NEAR))
    # Where unlinked hits follow each other closely all along, nearness says nothing.
    crowded = np.bincount(chains)[chains[1:]] > _MOST_NEIGHBOURS_JOINED
    loci = np.empty(len(leads), np.int64)
    loci[order] = np.append(0, np.cumsum(gaps > np.where(crowded, 0, NEAR)))
    return leads[np.unique(loci, return_index=True)[1]][loci[clumps]]


def _clump(
    linkage: Linkage, positions: Ints, chi_squares: Floats, codings: Floats, significant: float
) -> Ints:
    """Going down the list, a hit joins a lead that it is linked to, or else becomes one."""

    def nearest(rows: Ints, hit: int, count: int) -> Ints:
        return np.sort(rows[np.argsort(np.abs(positions[rows] - positions[hit]))[:count]])

    def linked(variant: int, rows: Ints, leads: Ints, hits: Ints) -> Bools:
        """Whether each of `hits` belongs to its lead. One of the two is `variant` throughout."""
        r2 = linkage.coded_r2(variant, rows, codings)
        lent = np.sqrt(r2 * chi_squares[leads])
        needed = (np.sqrt(chi_squares[hits]) - math.sqrt(significant)).clip(*_LENT_Z)
        major = chi_squares[leads] >= _MAJOR_SHARE * len(linkage.columns)
        return (r2 >= LINKED_R2) | (lent >= needed) | major

    owners, leads = np.full(len(positions), -1), np.empty(0, np.int64)
    for hit in range(len(owners)):
        if owners[hit] >= 0:
            continue
        earlier = nearest(leads, hit, _NEAREST_LEADS)
        if len(earlier):
            earlier = earlier[linked(hit, earlier, earlier, np.array([hit]))]
        if not len(earlier):
            leads = np.append(leads, hit)
        lead = owners[hit] = earlier[0] if len(earlier) else hit
        if len(free := nearest(np.flatnonzero(owners < 0), hit, _NEAREST_HITS)):
            owners[free[linked(lead, free, np.array([lead]), free)]] = lead
    return owners
