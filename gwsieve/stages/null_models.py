"""Fitting each trait's null model."""

import logging
from dataclasses import dataclass

from dask.system import CPU_COUNT

from gwsieve.association.strata import Models, Stratum
from gwsieve.engine.run import Run
from gwsieve.genotypes.genome import AUTOSOMAL, Genome
from gwsieve.stages.inputs import Inputs
from gwsieve.stages.plan import VariantFilter

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Analysis:
    """What every worker is sent. `models` has an entry for each set of samples."""

    models: list[Models]
    wanted: VariantFilter
    genome: Genome
    method: str

    @property
    def traits(self) -> list[Stratum]:
        """Each trait on the autosomes of the first file, which is what run.json describes."""
        return list(self.models[0].on(AUTOSOMAL).traits.values())


def fit_null_models(run: Run, inputs: Inputs) -> Analysis:
    settings = inputs.settings
    models = [
        Models(traits, len(samples.iid), settings, settings.threads or CPU_COUNT)
        for traits, samples in zip(inputs.cohorts, inputs.sample_sets, strict=True)
    ]
    analysis = Analysis(models, inputs.wanted, inputs.genome, settings.method)
    for stratum in analysis.traits:
        if redundant := ", ".join(stratum.test.method.redundant):
            name = stratum.cohort.trait.name
            logger.info("%s: dropped redundant covariate columns %s", name, redundant)
    run.lap("null_model")
    return analysis
