"""Two stages after the scan: hits become loci, and each locus gives its signals."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa

from gwsieve.engine.run import Run
from gwsieve.engine.workers import Workers
from gwsieve.genotypes.blocks import PACKED_ROWS, rows_per_batch
from gwsieve.genotypes.genome import copies_scale
from gwsieve.genotypes.packing import packed_width
from gwsieve.results.reader import ResultsReader
from gwsieve.results.schema import RESULTS_FILE
from gwsieve.results.top_hits import TraitOverview
from gwsieve.signals.retest import EFFECT_COLUMNS
from gwsieve.stages.inputs import Inputs
from gwsieve.stages.signals_plan import Loci, ScanMap, Stretch, Window, stretches, variants_at_once
from gwsieve.stages.signals_tasks import Explained, LocusPlan, Variants, explain_loci, group_hits
from gwsieve.stages.variants import Scanned

LEADING_LOCI = 6
_VARIANTS_PER_TASK = 4_000


@dataclass(frozen=True)
class ExaminedLocus:
    """`variants` are the results' rows of `window`, and `found` counts from the first of them."""

    window: Window
    leading: bool
    variants: pa.Table
    found: Explained


def examine_loci(
    run: Run,
    workers: Workers,
    inputs: Inputs,
    scanned: Scanned,
    overviews: Sequence[TraitOverview],
) -> list[list[ExaminedLocus]]:
    """Each trait's significant loci, best first or, if it has none, that of its best variant."""
    reader = ResultsReader(run.folder.path / RESULTS_FILE)
    scan_map = ScanMap(reader, scanned, inputs.genome)
    n_samples = max(len(samples.iid) for samples in inputs.sample_sets)
    most = variants_at_once(n_samples)
    per_task = min(
        most, _VARIANTS_PER_TASK, max(rows_per_batch(packed_width(n_samples)), PACKED_ROWS)
    )
    tasks, planned = [], []
    for trait, loci in enumerate(_find_loci(run, workers, inputs, scanned, overviews)):
        overview = overviews[trait]
        windows = list(scan_map.windows(overview, loci, most))
        leading = sorted(window.hits[0] for window in windows)[:LEADING_LOCI]
        n_loci = len(windows) if overview.n_significant else 0
        tables = iter(_results(reader, overview.name, windows))
        for batch in _batches(windows, per_task):
            parts, plans, start = [next(tables) for _ in batch], [], 0
            for window, part in zip(batch, parts, strict=True):
                inside, start = slice(start, start + len(part)), start + len(part)
                plans.append(LocusPlan(inside, n_loci, window.hits[0] in leading))
                planned.append((trait, window, plans[-1].leading, part))
            picks = scanned.pick(np.concatenate([window.rows for window in batch]))
            stretch = batch[0].stretch
            scan, limit = _arrays(pa.concat_tables(parts), stretch), math.log(overview.threshold)
            tasks.append((Variants(trait, stretch, picks, scan, limit), plans))

    found = chain.from_iterable(
        run.values("signals", workers, explain_loci, tasks, list[Explained])
    )
    examined: list[list[ExaminedLocus]] = [[] for _ in overviews]
    for (trait, window, is_leading, part), each in zip(planned, found, strict=True):
        examined[trait].append(ExaminedLocus(window, is_leading, part, each))
    return [sorted(each, key=lambda locus: locus.window.hits[0]) for each in examined]


def _find_loci(
    run: Run,
    workers: Workers,
    inputs: Inputs,
    scanned: Scanned,
    overviews: Sequence[TraitOverview],
) -> list[Loci]:
    loci: list[Loci] = [{} for _ in overviews]
    tasks = []
    for trait, overview in enumerate(overviews):
        hits = overview.hits[: max(overview.n_significant, 1)]
        rows = hits["row"].to_numpy()
        for stretch, places in stretches(hits, rows, scanned, inputs.genome).items():
            loci[trait][stretch] = [places]
            if len(places) > 1:
                picks, scan = scanned.pick(rows[places]), _arrays(hits.take(places), stretch)
                tasks.append(Variants(trait, stretch, picks, scan, math.log(overview.threshold)))
    found = run.values("loci", workers, group_hits, tasks, np.ndarray)
    for task, leads in zip(tasks, found, strict=True):
        (places,) = loci[task.trait][task.stretch]
        loci[task.trait][task.stretch] = [places[leads == lead] for lead in np.unique(leads)]
    return loci


def _results(reader: ResultsReader, trait: str, windows: Sequence[Window]) -> Iterator[pa.Table]:
    """Each window's rows of the results."""
    rows = np.concatenate([np.empty(0, np.int64), *(window.rows for window in windows)])
    table, start = reader.take(trait, rows), 0
    for window in windows:
        yield table.slice(start, len(window.rows))
        start += len(window.rows)


def _batches(windows: Sequence[Window], most: int) -> Iterator[list[Window]]:
    """Neighbouring loci share a task, as each task sets up the trait's sums anew."""
    batch: list[Window] = []
    size = 0
    for window in windows:
        size += len(window.rows)
        if batch and (window.stretch != batch[0].stretch or size > most):
            yield batch
            batch, size = [], len(window.rows)
        batch.append(window)
    if batch:
        yield batch


def _arrays(variants: pa.Table, stretch: Stretch) -> dict[str, np.ndarray]:
    """What the workers need of the scan's results. Effects are per unit of dosage there."""

    def column(name: str) -> np.ndarray:
        present = name in variants.column_names  # `split` has no models and no effects.
        return variants[name].to_numpy() if present else np.full(len(variants), None)

    return {
        "position": column("position").astype(np.int64),
        "log_p": -column("neg_log10_p") * np.log(10),
        "log_p_interaction": np.log(column("p_interaction").astype(float)),
        **{
            name: column(name).astype(float) / copies_scale(stretch.kind) for name in EFFECT_COLUMNS
        },
        "best_model": column("best_model"),
        "best_covariate": column("best_covariate"),
    }
