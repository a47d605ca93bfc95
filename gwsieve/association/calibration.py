"""Judging a variant's non-additive scores beside those of the rest of the genome.

Inbreeding, and genotyping that differs with the trait, shift every variant's heterozygote score
the same way. Relatives who share dominance or sex-specific effects widen these scores. Neither
shows in the additive test, so both are measured at markers from all over the genome.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import chdtri

from gwsieve.arrays import Bools, Floats, Ints

N_TERMS = 3
LEAST_STRETCHES = 8  # With fewer, one true locus could pass for the whole genome.

_LEAST_MARKERS = 100
_SHIFT_CHANCE = 0.01
_HIT = chdtri(1, 5e-8)  # Times the typical square.
# Inflation within so many standard errors is ignored; one more, and it counts in full.
_CHANCE_ALONE, _CHANCE_AMONG_MANY = 1.5, 2.5


@dataclass(frozen=True)
class Calibration:
    """What is taken off the scores. The default changes nothing.

    Attributes
    ----------
    shift : tuple of float
        The heterozygote score that is expected by chance, per unit of each of `shift_terms`.
    dominance : float
        The variance of the heterozygote score given the additive one, over that of the model.
    interactions : dict
        The same for each covariate's interactions; the key of the fitted value is empty. One that
        is absent, as sex can be off X, has the largest.
    """

    shift: tuple[float, ...] = (0.0,) * N_TERMS
    dominance: float = 1.0
    interactions: dict[str, float] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return self != Calibration()

    def of_interactions(self, owners: Sequence[str | None]) -> Floats:
        largest = max(self.interactions.values(), default=1.0)
        return np.array([self.interactions.get(owner or "", largest) for owner in owners])

    def describe(self) -> str:
        """A sentence on what is corrected; empty if nothing is."""
        wide = {name or "the fitted value": f for name, f in self.interactions.items() if f > 1}
        found = ["heterozygote scores were shifted"] * any(self.shift)
        found += [f"dominance had {self.dominance:.2f} times its variance"] * (self.dominance > 1)
        found += [f"interaction with {name} had {f:.2f} times" for name, f in wide.items()]
        return f"Across the genome, {', and '.join(found)}; this is corrected." * bool(found)


def shift_terms(count: Floats | float, n_called: Floats | float, doubt: Floats | float) -> Floats:
    """What a shift grows with: the heterozygotes, their share, and the dosages' uncertainty."""
    return np.array([count, count * count / n_called, doubt * count / n_called])


def calibrate(scores: Floats, owners: Sequence[str | None], stretches: Ints) -> Calibration:
    """Measure the shift and the variances.

    Parameters
    ----------
    scores : float array with a column per marker
        Its rows: the heterozygote coding's z given the additive one, `shift_terms` in units of that
        z, and the z of each interaction.
    owners : the covariate of each interaction
    stretches : int array
        Numbers each marker's part of the genome.
    """
    dominance, terms, interactions = scores[0], scores[1 : 1 + N_TERMS].T, scores[1 + N_TERMS :]
    shift = _plain_shift(dominance, terms, stretches)
    factors: dict[str, float] = {}
    for owner, z in zip(owners, interactions, strict=True):
        factor = _plain_inflation(z, stretches, _CHANCE_AMONG_MANY)
        factors[owner or ""] = max(factor, factors.get(owner or "", 1))
    return Calibration(
        tuple(shift.tolist()),
        _plain_inflation(dominance - terms @ shift, stretches, _CHANCE_ALONE),
        factors if max(factors.values(), default=1) > 1 else {},
    )


def _ordinary(z: Floats, stretches: Ints) -> Bools:
    """Mark the scores in stretches without a hit; none if they are too few to speak for a genome.

    If most stretches have a hit, these are no loci but the rule.
    """
    known = np.isfinite(z)
    if (
        known.sum() < _LEAST_MARKERS
        or np.count_nonzero(np.bincount(stretches[known])) < LEAST_STRETCHES
    ):
        return np.zeros(len(z), bool)
    typical = max(np.median(z[known] ** 2) / chdtri(1, 0.5), 1)
    outside = known & (np.bincount(stretches, z**2 > _HIT * typical) == 0)[stretches]
    return outside if 2 * outside.sum() >= known.sum() else known


def _plain_shift(z: Floats, terms: Floats, stretches: Ints) -> Floats:
    """The fit of z on the terms, if it holds across stretches: markers in LD are no evidence."""
    rows = _ordinary(z, stretches)
    if not rows.any():
        return np.zeros(N_TERMS)
    shift = np.linalg.lstsq(terms[rows], z[rows])[0].astype(float)
    fitted = terms[rows] @ shift
    by_stretch = np.bincount(stretches[rows], fitted * (z[rows] - fitted))
    explained, variance = fitted @ fitted, max(by_stretch @ by_stretch / (fitted @ fitted), 1)
    return shift if explained > chdtri(N_TERMS, _SHIFT_CHANCE) * variance else np.zeros(N_TERMS)


def _plain_inflation(z: Floats, stretches: Ints, chance: float) -> float:
    """Most studies have none, and correcting for chance would only cost them power."""
    if not (rows := _ordinary(z, stretches)).any():
        return 1.0
    excess = np.mean(z[rows] ** 2) - 1
    return float(1 + excess * np.clip(excess / np.sqrt(2 / rows.sum()) - chance, 0, 1))
