"""What to do when the background has too little of the genome to leave a chromosome out."""

import numpy as np

from gwsieve.arrays import Floats, Ints
from gwsieve.errors import InputError
from gwsieve.mixed.ancestry import shared_likeness
from gwsieve.mixed.panel import Panel
from gwsieve.stages.background_markers import Candidates

LEAST_MARKERS = 500  # Off any one chromosome. Fewer show relatives too dimly to allow for them.

_UNLINKED_BASES = 10_000_000  # Longer than the MHC's linkage, and than common inversions.
_HARMFUL_LIKENESS = 0.2  # A mean χ² of 1.1 for a trait with a heritability of a half.
_PLAIN_Z = 5.0


def shortage(chosen: Candidates) -> str | None:
    """Why these markers allow no mixed model, if they do not."""
    names, counts = np.unique(chosen.chromosomes, return_counts=True)
    if len(chosen) - counts.max(initial=0) >= LEAST_MARKERS:
        return None
    if len(names) > 1:
        beyond, most = len(chosen) - counts.max(), names[counts.argmax()]
        return f"the genotypes have only {beyond} common autosomal variants off chromosome {most}"
    if len(names):
        return f"the genotypes have common autosomal variants only on chromosome {names[0]}"
    return "the genotypes have no common autosomal variant"


def unlinked_ends(chosen: Candidates) -> tuple[Ints, Ints] | None:
    """The first and the last third of the markers, less any that the other could be linked to."""
    third = len(chosen) // 3
    first, last = np.arange(third), np.arange(len(chosen) - third, len(chosen))
    if third and (same := chosen.chromosomes == chosen.chromosomes[last[0]])[first[-1]]:
        middle = (chosen.positions[first[-1]] + chosen.positions[last[0]]) / 2
        apart = ~same | (np.abs(chosen.positions - middle) >= _UNLINKED_BASES / 2)
        first, last = first[apart[first]], last[apart[last]]
    return (first, last) if len(first) and len(last) else None


def require_unrelated(
    name: str, panel: Panel, basis: Floats, ends: tuple[Ints, Ints], shortage: str
) -> None:
    """Stop if the samples of the trait `name` are alike at both `ends`, beyond its covariates."""
    likeness, error = shared_likeness(panel, basis, ends)
    if likeness > max(_HARMFUL_LIKENESS, _PLAIN_Z * error):
        raise InputError(
            f"The samples of {name!r} include relatives or differ in ancestry: a trait with a "
            f"heritability of a half would have a mean χ² near {1 + likeness / 2:.1f} where 1 is "
            f"right. A mixed model needs other chromosomes to allow for that, but {shortage}. Name "
            "genome-wide genotypes with --background, or add --unrelated to scan regardless."
        )
