"""Fitting each trait's null model."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass

from dask.system import CPU_COUNT

from gwsieve.association.left_out import WHOLE_GENOME, LeftOutModels
from gwsieve.association.strata import Models, Strata, Stratum
from gwsieve.engine.run import Run
from gwsieve.genotypes.genome import AUTOSOMAL, Genome
from gwsieve.stages.inputs import Inputs
from gwsieve.stages.interact import interacting_covariate
from gwsieve.stages.plan import VariantFilter
from gwsieve.stages.relatives import Relatives

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Analysis:
    """What every worker is sent.

    `models` has an entry for each set of samples, and so has `mixed` if there is a mixed model.
    Test variants with `strata` or `stratum`, which leave their chromosome out of it.
    """

    models: list[Models]
    wanted: VariantFilter
    genome: Genome
    method: str
    mixed: list[LeftOutModels] | None
    n_markers: int
    interact: str | None

    @property
    def traits(self) -> list[Stratum]:
        """Each trait on the autosomes of the first file, which is what run.json describes."""
        return list(self.models[0].on(AUTOSOMAL).traits.values())

    def strata(self, sample_set: int, kind: int, chromosome: str) -> Strata:
        if self.mixed is None:
            return self.models[sample_set].on(kind)
        return self.mixed[sample_set].on(kind, self.group(chromosome))

    def stratum(self, sample_set: int, kind: int, chromosome: str, trait: int) -> Stratum:
        if self.mixed is None:
            return self.models[sample_set].on(kind).traits[trait]
        return self.mixed[sample_set].stratum(kind, self.group(chromosome), trait)

    def group(self, chromosome: str) -> int:
        """Equal for chromosomes that have the same mixed model."""
        groups = self.mixed[0].groups if self.mixed else {}
        return groups.get(self.genome.standard_name(chromosome), WHOLE_GENOME)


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
        mixed = relatives.mixed_models(models)
    n_markers = relatives.stored.n_markers if relatives.stored else 0
    analysis = Analysis(
        models, inputs.wanted, inputs.genome, settings.method, mixed, n_markers, interact
    )
    for stratum in analysis.traits:
        if redundant := ", ".join(stratum.test.method.redundant):
            name = stratum.cohort.trait.name
            logger.info("%s: dropped redundant covariate columns %s", name, redundant)
    run.lap("mixed_model")
    return analysis
