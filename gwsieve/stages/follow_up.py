"""A second visit to the top hits' genotypes: departure from additivity, summaries and LD."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from gwsieve.arrays import Bools, Floats, Singles
from gwsieve.association.adjusted import adjust
from gwsieve.association.beyond_additive import beyond_additive_log_p
from gwsieve.association.crossfit import Crossfit
from gwsieve.association.genotype_rows import fill_missing
from gwsieve.association.strata import Stratum
from gwsieve.engine.execution import Workers
from gwsieve.genotypes.packing import unpack
from gwsieve.genotypes.regions import chromosome_kinds
from gwsieve.results.loci import summarise_locus
from gwsieve.results.summaries import LocusSummary
from gwsieve.results.top_hits import TraitOverview
from gwsieve.stages.plan import Analysis, Task
from gwsieve.stages.scan_task import p_value
from gwsieve.sums.class_sums import ADDITIVE, FeatureRows
from gwsieve.variables import standardise

_ADDITIVE_HITS_REFITTED = 100  # A biobank has 100,000, and a refit costs hundreds of tests.
_HITS_PER_TASK = 64


@dataclass(frozen=True)
class _Hit:
    """A top hit, at `offset` among the selected variants of its block."""

    trait: int
    rank: int
    offset: int
    model: str | None
    covariate: str | None
    is_lead: bool


@dataclass(frozen=True)
class FollowUp:
    """For each trait: its overview with `p_beyond_additive`, its leads' summaries, and LD."""

    overviews: list[TraitOverview]
    loci: list[list[LocusSummary]]
    ld: list[Floats | None]


def follow_up(
    workers: Workers,
    tasks: Sequence[Task],
    rows_per_block: Sequence[int],
    overviews: Sequence[TraitOverview],
) -> FollowUp:
    starts = np.cumsum([0, *rows_per_block])

    def locate(trait: int, hit: dict[str, Any], is_lead: bool) -> tuple[int, _Hit]:
        block = int(np.searchsorted(starts, hit["row"], "right")) - 1
        offset, model = hit["row"] - int(starts[block]), hit.get("best_model")
        return block, _Hit(trait, hit["rank"], offset, model, hit.get("best_covariate"), is_lead)

    by_block = defaultdict(list)
    for trait, overview in enumerate(overviews):
        leads = {lead["rank"] for lead in overview.leads}
        wanted = {"row", "rank", "best_model", "best_covariate"} & {*overview.hits.column_names}
        for row in overview.hits.select(list(wanted)).to_pylist():
            block, hit = locate(trait, row, row["rank"] in leads)
            refitted = hit.model != "additive" or hit.rank <= _ADDITIVE_HITS_REFITTED
            if hit.is_lead or (hit.model and refitted):
                by_block[block].append(hit)
    items = [
        (tasks[block], hits[start : start + _HITS_PER_TASK])
        for block, hits in by_block.items()
        for start in range(0, len(hits), _HITS_PER_TASK)
    ]
    beyond = [np.full(len(overview.hits), np.nan) for overview in overviews]
    summaries = {}
    for _, found in workers.map(_examine, items):
        for hit, log_p, summary in found:
            beyond[hit.trait][hit.rank - 1] = log_p
            summaries[hit.trait, hit.rank] = summary

    ld: list[Floats | None] = [None] * len(overviews)
    for trait, overview in enumerate(overviews):
        if overview.region:
            block, lead = locate(trait, overview.leads[0], True)
            pairs = [(tasks[block], lead, task) for task in compress(tasks, rows_per_block)]
            pieces = dict(workers.map(_ld_with_lead, pairs))
            ld[trait] = np.concatenate([pieces[index] for index in range(len(pairs))])
    return FollowUp(
        [o.with_beyond_additive(p_value(p)) for o, p in zip(overviews, beyond, strict=True)],
        [[summaries[t, lead["rank"]] for lead in o.leads] for t, o in enumerate(overviews)],
        ld,
    )


def _examine(
    analysis: Analysis, item: tuple[Task, list[_Hit]]
) -> list[tuple[_Hit, float, LocusSummary | None]]:
    found = []
    for hit, stratum, dosage in _read_hits(analysis, *item):
        log_p, method = np.nan, stratum.test.method
        if isinstance(method, Crossfit) and hit.model:
            log_p = beyond_additive_log_p(
                method.null, fill_missing(dosage), hit.model, hit.covariate
            )
        summary = summarise_locus(stratum.cohort, dosage, hit.covariate) if hit.is_lead else None
        found.append((hit, log_p, summary))
    return found


def _ld_with_lead(analysis: Analysis, item: tuple[Task, _Hit, Task]) -> Floats:
    """Each of a block's variants' r² with the lead, from class sums of the lead's dosage."""
    lead_task, lead, task = item
    ((_, stratum, dosage),) = _read_hits(analysis, lead_task, [lead])
    features = [np.ones(len(dosage)), standardise(fill_missing(dosage))]
    rows, pieces = FeatureRows(features, stratum.cohort.columns, stratum.test.n_samples), []
    for batch in task.block.read(lambda variants: analysis.selection.mark(variants, Counter())):
        if task.sample_set == lead_task.sample_set:
            fit = adjust(rows.class_sums(batch.genotypes), ADDITIVE, len(features))
            pieces.append(1 - fit.left / np.where(fit.squares[0] > 1e-6, fit.squares[0], np.nan))
        else:
            pieces.append(np.full(len(batch.variants), np.nan))
    return np.concatenate(pieces)


def _read_hits(
    analysis: Analysis, task: Task, hits: Sequence[_Hit]
) -> Iterator[tuple[_Hit, Stratum, Singles]]:
    """Yield each hit with its model, and its dosages in that model's samples."""
    offsets, seen = sorted({hit.offset for hit in hits}), 0

    def select(variants: pa.Table) -> Bools:
        nonlocal seen
        selected = analysis.selection.mark(variants, Counter())
        places = seen + selected.cumsum() - 1
        seen += int(selected.sum())
        return selected & np.isin(places, offsets)

    coming, models = iter(offsets), analysis.models[task.sample_set]
    for batch in task.block.read(select):
        kinds = chromosome_kinds(batch.variants, analysis.build)
        for kind, genotypes, offset in zip(kinds.tolist(), batch.genotypes, coming, strict=False):
            for hit in (hit for hit in hits if hit.offset == offset):
                stratum = models.on(kind).traits[hit.trait]
                yield hit, stratum, unpack(genotypes, models.n_samples)[stratum.cohort.columns]
