"""Whether a chromosome's own markers reach the mixed model that leaves it out.

Each chromosome's fit starts from the whole genome's. What it kept of that would raise large χ² by
a few percent and leave the mean alone, which the null studies are too small to show.
"""

from collections.abc import Iterator

import numpy as np

from gwsieve.arrays import Bools, Floats
from gwsieve.genotypes.packing import pack
from gwsieve.mixed.fit import WorkingTrait, fit_mixed_models
from gwsieve.mixed.markers import Markers
from gwsieve.mixed.panel import Panel
from gwsieve.variables import standardise
from validation import families
from validation.study import Check, Run, Study

LARGE, MOST_CHANGE = 13, 0.01


def leaks(run: Run) -> Iterator[Check]:
    """The χ² of causal chromosomes, beside those from a fit to the other chromosomes alone."""
    rng, n = run.rng(), run.size(4_000, 2_000)
    genomes = families.sibships(rng, 1, n, 1)
    traits = np.array([families.liability(rng, genomes) for _ in range(run.size(48, 16))])
    traits -= traits.mean(axis=1, keepdims=True)

    def predictions(used: Bools) -> Floats:
        """By trait, and by the chromosome that is left out. The last is of all that are `used`."""
        numbers = np.unique(genomes.chromosomes[used], return_inverse=True)[1]
        panel = Panel(Markers.of_calls(pack(genomes.background[used]), n, numbers), np.arange(n))
        working = [WorkingTrait(panel, np.ones((1, n)), trait, np.ones(n)) for trait in traits]
        return np.array([model.predictions for _, model in fit_mixed_models(working)])

    whole, found = predictions(genomes.chromosomes > 0), []
    for chromosome in range(1, run.size(families.N_CHROMOSOMES, 2), 2):
        own = genomes.chromosomes == chromosome
        x = standardise(genomes.background[own].T)
        left = traits - [whole[:, chromosome - 1], predictions(~own)[:, -1]]
        found.append(((left @ x) ** 2 / n / left.var(axis=2, keepdims=True)).reshape(2, -1))
    chi_squares = np.hstack(found)
    large = chi_squares[:, chi_squares.mean(axis=0) > LARGE]
    yield Check(f"χ² over {LARGE}", large.shape[1])
    most = MOST_CHANGE * run.size(1, 2)
    yield Check(
        "their sum, over that of the other fit", np.divide(*large.sum(axis=1)), 1 - most, 1 + most
    )


STUDIES: dict[str, Study] = {"relatives-leaks": leaks}
