"""Fitting each trait's null model."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass

from dask.system import CPU_COUNT

from gwsieve.association.strata import WHOLE_GENOME, Fitted, Models
from gwsieve.engine.run import Run
from gwsieve.genotypes.genome import Genome
from gwsieve.stages.inputs import Inputs
from gwsieve.stages.interact import interacting_covariate
from gwsieve.stages.plan import VariantFilter
from gwsieve.stages.relatives import Relatives

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Analysis:
    """What every worker is sent.

    `models` has an entry for each set of samples. `groups` numbers the mixed model that leaves out
    each chromosome, by its standard name.
    """

    models: list[Models]
    wanted: VariantFilter
    genome: Genome
    method: str
    groups: dict[str, int]
    n_markers: int
    interact: str | None

    @property
    def traits(self) -> list[Fitted]:
        """Each trait on the autosomes of the first file, which is what run.json describes."""
        return list(self.models[0].fitted().values())

    def group(self, chromosome: str) -> int:
        """Equal for chromosomes that have the same mixed model."""
        return self.groups.get(self.genome.standard_name(chromosome), WHOLE_GENOME)


def fit_null_models(run: Run, inputs: Inputs) -> Analysis:
    settings = inputs.settings
    interact = interacting_covariate(settings, inputs.cohorts[0])
    with ExitStack() as stack:
        relatives = Relatives(run, inputs, stack)
        models = [
            Models(traits, len(samples.iid), settings, settings.threads or CPU_COUNT)
            for traits, samples in zip(relatives.cohorts(), inputs.sample_sets, strict=True)
        ]
        run.lap("null_model")
        stored = relatives.complete(models)
    groups = stored.groups if stored.fits else {}
    analysis = Analysis(
        models, inputs.wanted, inputs.genome, settings.method, groups, stored.n_markers, interact
    )
    for fitted in analysis.traits:
        if redundant := ", ".join(fitted.redundant):
            name = fitted.cohort.trait.name
            logger.info("%s: dropped redundant covariate columns %s", name, redundant)
    run.lap("mixed_model")
    return analysis
