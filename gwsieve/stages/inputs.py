"""The first stage: the samples, traits and variants that a run covers."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from gwsieve.arrays import Floats
from gwsieve.cohort.cohort import Cohort
from gwsieve.cohort.study import Study
from gwsieve.engine.run import Run
from gwsieve.genotypes.call_rates import MissingCounter
from gwsieve.genotypes.fetch import Source
from gwsieve.genotypes.genes import load_genes
from gwsieve.genotypes.genome import Genome
from gwsieve.genotypes.karyotype import settle_genome
from gwsieve.genotypes.protocol import GenotypeFile, Samples
from gwsieve.genotypes.sources import declared_build, requested_regions
from gwsieve.settings import Settings
from gwsieve.stages.conditions import conditioned
from gwsieve.stages.plan import VariantFilter, plan_sources

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inputs:
    """What the later stages work from. It stays with the client.

    Attributes
    ----------
    background_files : list
        Those of --background, if it is given.
    sources : list
        The blocks that hold the variants which `wanted` marks, and maybe others.
    sample_sets : list
        The files' distinct lists of samples.
    cohorts : list
        For each of those, a cohort per trait.
    """

    settings: Settings
    files: Sequence[GenotypeFile]
    background_files: Sequence[GenotypeFile]
    genome: Genome
    genes: pa.Table | None
    wanted: VariantFilter
    sources: list[Source]
    sample_sets: list[Samples]
    cohorts: Sequence[Sequence[Cohort]]

    @property
    def build(self) -> str | None:
        return self.genome.build


def read_inputs(
    run: Run,
    settings: Settings,
    files: Sequence[GenotypeFile],
    background: Sequence[GenotypeFile] = (),
) -> Inputs:
    regions = requested_regions(settings, files)
    genes = load_genes(declared_build(settings, files), settings.genes)
    wanted = VariantFilter.of(settings, regions)
    sources, sample_sets = plan_sources(files, regions, settings)
    for samples in sample_sets:
        logger.info("%s: %s samples", samples.source, f"{len(samples.iid):,}")
    study = Study(settings, sample_sets)
    genome, sources = settle_genome(settings, files, sources, study.sexes)
    counter = MissingCounter(wanted, genome, [len(samples.iid) for samples in sample_sets])
    cohorts = []
    for number in range(len(sample_sets)):
        own = [source for source in sources if source.sample_set == number]
        missing = counter.estimate(own) if settings.mind is None else _count_all(run, counter, own)
        cohorts.append(study.cohorts(number, missing))
    cohorts = conditioned(cohorts, sample_sets, settings, files, regions)
    run.lap("read")
    return Inputs(settings, files, background, genome, genes, wanted, sources, sample_sets, cohorts)


def _count_all(run: Run, counter: MissingCounter, sources: Sequence[Source]) -> Floats:
    """Each sample's share of missing calls, from a pass of its own over every variant."""
    logger.info("Counting each sample's missing calls, for --mind")
    with run.workers.sharing(counter) as workers:
        counted = workers.map(MissingCounter.count, sources)
        return counter.shares(sources[0].sample_set, (counts for _, counts in counted))
