"""A second visit to the top hits' genotypes: departure from additivity, summaries and LD."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from gwsieve.arrays import Floats, Singles
from gwsieve.association.adjusted import adjust
from gwsieve.association.beyond_additive import beyond_additive_log_p
from gwsieve.association.crossfit import Crossfit
from gwsieve.association.genotype_rows import fill_missing
from gwsieve.association.strata import Stratum
from gwsieve.engine.run import Run
from gwsieve.engine.workers import Workers
from gwsieve.genotypes.fetch import Source, Variant, fetch, fetch_exactly
from gwsieve.genotypes.packing import unpack
from gwsieve.results.schema import RESULTS_FILE
from gwsieve.results.summaries import LocusSummary, write_summaries
from gwsieve.results.top_hits import TraitOverview, find_top_hits, write_top_hits
from gwsieve.stages.inputs import Inputs
from gwsieve.stages.locus_summary import summarise_locus
from gwsieve.stages.null_models import Analysis
from gwsieve.stages.scan_task import p_value
from gwsieve.stages.variants import Scanned
from gwsieve.sums.class_sums import ADDITIVE, FeatureRows
from gwsieve.variables import standardise

_ADDITIVE_HITS_REFITTED = 100  # A biobank has 100,000, and a refit costs hundreds of tests.
_HITS_PER_TASK = 64


@dataclass(frozen=True)
class _Hit:
    """A top hit, which is in the source of number `block`."""

    trait: int
    rank: int
    block: int
    variant: Variant
    model: str | None
    covariate: str | None
    is_lead: bool


@dataclass(frozen=True)
class _Examined:
    trait: int
    rank: int
    log_p_beyond_additive: float
    summary: LocusSummary | None


def follow_up(run: Run, workers: Workers, inputs: Inputs, scanned: Scanned) -> list[TraitOverview]:
    """Write top_hits.tsv and summaries.json. The `workers` share the `Analysis`."""
    folder, settings = run.folder.path, inputs.settings
    overviews = find_top_hits(folder / RESULTS_FILE, settings.top, settings.threshold, inputs.genes)
    hits = _hits_to_examine(overviews, scanned)
    by_block = defaultdict(list)
    for hit in hits:
        by_block[hit.block].append(hit)
    tasks = [
        (scanned.sources[block], found[start : start + _HITS_PER_TASK])
        for block, found in by_block.items()
        for start in range(0, len(found), _HITS_PER_TASK)
    ]
    beyond = [np.full(len(overview.hits), np.nan) for overview in overviews]
    summaries = {}
    for examined in run.values("hits", workers, _examine, tasks, list[_Examined]):
        for each in examined:
            beyond[each.trait][each.rank - 1] = each.log_p_beyond_additive
            if each.summary is not None:
                summaries[each.trait, each.rank] = each.summary
    overviews = [o.with_beyond_additive(p_value(p)) for o, p in zip(overviews, beyond, strict=True)]
    loci = [[summaries[t, lead["rank"]] for lead in o.leads] for t, o in enumerate(overviews)]
    best_in_regions = [hit for hit in hits if hit.rank == 1 and overviews[hit.trait].region]
    ld = _ld_with(run, workers, scanned, best_in_regions)
    write_top_hits(folder, overviews)
    write_summaries(folder, overviews, loci, list(map(ld.get, range(len(loci)))), inputs.genes)
    run.lap("top_hits")
    return overviews


def _hits_to_examine(overviews: Sequence[TraitOverview], scanned: Scanned) -> list[_Hit]:
    chosen = []
    for trait, overview in enumerate(overviews):
        leads = {lead["rank"] for lead in overview.leads}
        wanted = {"row", "rank", "best_model", "best_covariate"} & {*overview.hits.column_names}
        for hit in overview.hits.select(list(wanted)).to_pylist():
            model, rank = hit.get("best_model"), hit["rank"]
            refitted = model and (model != "additive" or rank <= _ADDITIVE_HITS_REFITTED)
            if refitted or rank in leads:
                chosen.append((trait, hit, rank in leads))
    places = scanned.locate([hit["row"] for _, hit, _ in chosen])
    return [
        _Hit(
            trait,
            hit["rank"],
            *places[hit["row"]],
            hit.get("best_model"),
            hit.get("best_covariate"),
            is_lead,
        )
        for trait, hit, is_lead in chosen
    ]


def _ld_with(
    run: Run, workers: Workers, scanned: Scanned, leads: Sequence[_Hit]
) -> dict[int, Floats]:
    """For the trait of each of `leads`, every scanned variant's r² with it."""
    sources = list(compress(scanned.sources, scanned.parts.n_rows))
    tasks = [(scanned.sources[lead.block], lead, source) for lead in leads for source in sources]
    pieces = iter(run.values("ld", workers, _ld_with_lead, tasks, np.ndarray))
    return {lead.trait: np.concatenate([next(pieces) for _ in sources]) for lead in leads}


def _examine(analysis: Analysis, task: tuple[Source, list[_Hit]]) -> list[_Examined]:
    found = []
    for hit, stratum, dosage in _read_hits(analysis, *task):
        log_p, method = np.nan, stratum.test.method
        if isinstance(method, Crossfit) and hit.model:
            log_p = beyond_additive_log_p(method.null, dosage, hit.model, hit.covariate)
        summary = summarise_locus(stratum.cohort, dosage, hit.covariate) if hit.is_lead else None
        found.append(_Examined(hit.trait, hit.rank, log_p, summary))
    return found


def _ld_with_lead(analysis: Analysis, task: tuple[Source, _Hit, Source]) -> Floats:
    """Each of a block's variants' r² with the lead, from class sums of the lead's dosage."""
    lead_source, lead, source = task
    ((_, stratum, dosage),) = _read_hits(analysis, lead_source, [lead])
    features = [np.ones(len(dosage)), standardise(fill_missing(dosage))]
    rows, pieces = FeatureRows(features, stratum.cohort.columns, stratum.test.n_samples), []
    for sample_set, batch in fetch([source], select=analysis.wanted):
        if sample_set == lead_source.sample_set:
            fit = adjust(rows.class_sums(batch.genotypes), ADDITIVE, len(features))
            pieces.append(1 - fit.left / np.where(fit.squares[0] > 1e-6, fit.squares[0], np.nan))
        else:
            pieces.append(np.full(len(batch.variants), np.nan))
    return np.concatenate(pieces)


def _read_hits(
    analysis: Analysis, source: Source, hits: Sequence[_Hit]
) -> Iterator[tuple[_Hit, Stratum, Singles]]:
    """Yield each hit with its model, and its dosages in that model's samples."""
    models, by_variant = analysis.models[source.sample_set], defaultdict(list)
    for hit in hits:
        by_variant[hit.variant].append(hit)
    for variant, row, genotypes in fetch_exactly(source, by_variant):
        strata = models.on(int(analysis.genome.kinds(row)[0]))
        dosages = unpack(genotypes, models.n_samples)
        for hit in by_variant[variant]:
            stratum = strata.traits[hit.trait]
            yield hit, stratum, dosages[stratum.cohort.columns]
