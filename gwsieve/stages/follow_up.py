"""After the scan: the top hits, their departure from additivity, and their loci and signals."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gwsieve.arrays import Floats
from gwsieve.association.beyond_additive import beyond_additive_log_p
from gwsieve.association.strata import trait_groups
from gwsieve.engine.run import Run
from gwsieve.engine.workers import Workers
from gwsieve.genotypes.fetch import Picks, fetch_picks
from gwsieve.genotypes.genome import Genome
from gwsieve.genotypes.packing import unpack
from gwsieve.results.flags import Flagger
from gwsieve.results.reader import ResultsReader
from gwsieve.results.schema import RESULTS_FILE, SIGNALS_FILE
from gwsieve.results.summaries import write_summaries
from gwsieve.results.top_hits import TraitOverview, find_top_hits, write_top_hits
from gwsieve.results.tsv import write_tsv
from gwsieve.stages.inputs import Inputs
from gwsieve.stages.null_models import Analysis
from gwsieve.stages.scan_task import p_value
from gwsieve.stages.signals import examine_loci
from gwsieve.stages.signals_output import TraitOutput
from gwsieve.stages.signals_plan import Stretch, stretches
from gwsieve.stages.variants import Scanned

_HITS_REFITTED = 100  # A biobank has 100,000, and a refit costs hundreds of tests.
_HITS_PER_TASK = 64


@dataclass(frozen=True)
class _Hit:
    """The top hit at `place` among the trait's."""

    trait: int
    place: int
    row: int
    stretch: Stretch
    model: str
    covariate: str | None


def follow_up(run: Run, workers: Workers, inputs: Inputs, scanned: Scanned) -> list[TraitOverview]:
    """Write top_hits.tsv, signals.tsv and summaries.json. The `workers` share the `Analysis`."""
    folder, settings = run.folder.path, inputs.settings
    overviews = find_top_hits(folder / RESULTS_FILE, settings.top, settings.threshold, inputs.genes)
    overviews = _with_beyond_additive(run, workers, inputs, scanned, overviews)
    run.lap("top_hits")
    examined = examine_loci(run, workers, inputs, scanned, overviews)
    reader = ResultsReader(folder / RESULTS_FILE)
    outputs = [
        TraitOutput(overview, loci, Flagger(reader, overview.name), inputs.genes)
        for overview, loci in zip(overviews, examined, strict=True)
    ]
    write_top_hits(folder, [output.overview for output in outputs])
    signals = pa.concat_tables(output.signals for output in outputs)
    write_tsv(folder / SIGNALS_FILE, [signals.combine_chunks()])
    write_summaries(folder, {output.overview.name: output.summaries for output in outputs})
    run.lap("signals")
    return [output.overview for output in outputs]


def _with_beyond_additive(
    run: Run, workers: Workers, inputs: Inputs, scanned: Scanned, overviews: Sequence[TraitOverview]
) -> list[TraitOverview]:
    by_block = defaultdict(list)
    n_samples = max(len(samples.iid) for samples in inputs.sample_sets)
    for group in trait_groups(len(overviews), n_samples):
        for trait in group:
            for hit in _hits_to_refit(trait, overviews[trait], scanned, inputs.genome):
                by_block[group, int(scanned.blocks_of(np.array(hit.row)))].append(hit)
    tasks = []
    for hits in by_block.values():
        for start in range(0, len(hits), _HITS_PER_TASK):
            some = hits[start : start + _HITS_PER_TASK]
            tasks.append((scanned.pick(np.unique([hit.row for hit in some])), some))
    beyond = [np.full(len(overview.hits), np.nan) for overview in overviews]
    found = run.values("hits", workers, _refit, tasks, np.ndarray)
    for (_, hits), log_p in zip(tasks, found, strict=True):
        for hit, p in zip(hits, p_value(log_p), strict=True):
            beyond[hit.trait][hit.place] = p
    return [each.filled(p_beyond_additive=p) for each, p in zip(overviews, beyond, strict=True)]


def _hits_to_refit(
    trait: int, overview: TraitOverview, scanned: Scanned, genome: Genome
) -> list[_Hit]:
    """The best hits, and the best of those whose model is not additive."""
    hits = overview.hits
    if "best_model" not in hits.column_names:
        return []
    wanted = np.arange(len(hits)) < _HITS_REFITTED
    wanted[np.flatnonzero(hits["best_model"].to_numpy() != "additive")[:_HITS_REFITTED]] = True
    rows = hits["row"].to_numpy()
    models, covariates = hits["best_model"].to_pylist(), hits["best_covariate"].to_pylist()
    return [
        _Hit(trait, place, int(rows[place]), stretch, models[place], covariates[place])
        for stretch, places in stretches(hits, rows, scanned, genome).items()
        for place in places[wanted[places]].tolist()
    ]


def _refit(analysis: Analysis, task: tuple[list[Picks], list[_Hit]]) -> Floats:
    picks, hits = task
    n_samples = analysis.models[hits[0].stretch.sample_set].n_samples
    genotypes, log_p = fetch_picks(picks, analysis.wanted, n_samples), []
    _, places = np.unique([hit.row for hit in hits], return_inverse=True)
    for hit, place in zip(hits, places, strict=True):
        stratum = hit.stretch.stratum(analysis, hit.trait)
        dosage = unpack(genotypes[place], n_samples)[stratum.test.columns]
        log_p.append(beyond_additive_log_p(stratum.null, dosage, hit.model, hit.covariate))
    return np.array(log_p)
