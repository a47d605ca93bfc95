"""Calibrating each trait's non-additive scores at markers from across the genome."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, product
from operator import attrgetter

import numpy as np

from gwsieve.arrays import Floats, Ints
from gwsieve.association.calibration import LEAST_STRETCHES, N_TERMS, Calibration, calibrate
from gwsieve.association.marker_scores import score_markers
from gwsieve.association.scanner import by_samples
from gwsieve.association.strata import Models
from gwsieve.engine.run import Run
from gwsieve.genotypes.fetch import Source
from gwsieve.genotypes.protocol import GenotypeFile
from gwsieve.stages.background import People
from gwsieve.stages.background_markers import Background, Candidates, read_markers
from gwsieve.stages.inputs import Inputs

logger = logging.getLogger(__name__)

_MARKERS = 4_000  # The variance is then known to 2%.
_LEAST_MARKERS = 500
# Of a large input, only blocks from here and there are read: 32 of them, or a fiftieth if more.
_BLOCK_VARIANTS, _LEAST_BLOCKS, _LONGEST_STRIDE = 256, 32, 50
_SPACING = 10_000  # Bases. Closer markers mostly repeat each other.
_STRETCH = 5_000_000  # Bases.
_GENOTYPES_PER_CHUNK = 50_000_000
_TRAITS_PER_CHUNK = 8
_GROUPS_AT_ONCE = 8  # Of traits, whose scores take a megabyte each.

_Scored = list[tuple[list[str | None], Floats]]  # Each trait's interactions, and its scores.


@dataclass(frozen=True)
class _Chunk:
    """Markers from some blocks that have the same samples."""

    sample_set: int
    n_samples: int
    blocks: list[tuple[Source, Candidates]]

    def read(self) -> list[np.ndarray]:
        read = (batch for each in self.blocks for _, batch in read_markers(*each))
        batches = [batch.genotypes.copy() for batch in read]
        is_alike = len({batch.dtype for batch in batches}) == 1
        return [np.concatenate(batches)] if is_alike else batches  # One pass is quicker than many.


def calibrate_traits(run: Run, inputs: Inputs, models: Models, step: int) -> list[Calibration]:
    """`step` tells this call's saved parts from those for other sets of samples."""
    background, markers = _choose(run, inputs)
    stretches = _stretches(markers)
    if not _span_a_genome(stretches):
        return [Calibration()] * len(models.cohorts)
    people, (order, chunks) = People.of(inputs, background), _plan(background, markers)
    # Each task sets up its traits' sums, so with many traits it takes many chunks.
    per_task = max(len(models.cohorts) // _TRAITS_PER_CHUNK, 1)
    runs = [
        own[start : start + per_task]
        for own in (list(same) for _, same in groupby(chunks, attrgetter("sample_set")))
        for start in range(0, len(own), per_task)
    ]
    places = [people.places(cohort).astype(np.int32) for cohort in models.cohorts]
    found: list[Calibration] = []
    with run.workers.sharing((models, people.columns, places)) as workers:
        for first in range(0, len(models.groups), _GROUPS_AT_ONCE):
            groups = models.groups[first : first + _GROUPS_AT_ONCE]
            tasks = list(product(groups, runs))
            scored = run.values(f"calibration-{step}-{first}", workers, _score, tasks, _Scored)
            for start in range(0, len(scored), len(runs)):
                for pieces in zip(*scored[start : start + len(runs)], strict=True):
                    scores = np.hstack([scores for _, scores in pieces])
                    found.append(calibrate(scores, pieces[0][0], stretches[order]))
    for cohort, calibration in zip(models.cohorts, found, strict=True):
        if description := calibration.describe():
            logger.info("%s: %s", cohort.trait.name, description)
    return found


def _choose(run: Run, inputs: Inputs) -> tuple[Background, Candidates]:
    """Faults lie in the calls that are scanned, so other files serve only if those are too few."""

    def sample(step: str, files: Sequence[GenotypeFile]) -> tuple[Background, Candidates]:
        background = Background.of(inputs, _BLOCK_VARIANTS, files)
        stride = np.clip(len(background.sources) // _LEAST_BLOCKS, 1, _LONGEST_STRIDE)
        background = replace(background, sources=background.sources[::stride])
        return background, _spaced(background.choose(run, step, _MARKERS))

    scanned, others = (
        {file.paths[0].resolve() for file in files}
        for files in (inputs.files, inputs.background_files)
    )
    if others and not scanned <= others:
        background, markers = sample("scanned-markers", inputs.files)
        if len(markers) >= _LEAST_MARKERS and _span_a_genome(_stretches(markers)):
            return background, markers
    return sample("calibration-markers", ())


def _span_a_genome(stretches: Ints) -> bool:
    return len(np.unique(stretches)) >= LEAST_STRETCHES


def _spaced(markers: Candidates) -> Candidates:
    windows = np.where(markers.positions > 0, markers.positions // _SPACING, -markers.offsets)
    return markers[_starts(markers, windows)]


def _stretches(markers: Candidates) -> Ints:
    """Number the markers' chromosomes or, if those are few, their stretches of a chromosome."""
    chromosomes = np.unique(markers.chromosomes, return_inverse=True)[1]
    if chromosomes.max(initial=0) + 1 >= LEAST_STRETCHES:
        return chromosomes
    return _starts(markers, markers.positions // _STRETCH).cumsum()


def _starts(markers: Candidates, windows: Ints) -> np.ndarray:
    """Mark the first marker in each window of each chromosome."""
    starts, names = np.ones(len(markers), bool), markers.chromosomes
    starts[1:] = (windows[1:] != windows[:-1]) | (names[1:] != names[:-1])
    return starts


def _plan(background: Background, markers: Candidates) -> tuple[Ints, list[_Chunk]]:
    """The order in which some chunks give the markers, and those chunks."""
    order = np.lexsort([markers.offsets, markers.sources])
    chunks: list[_Chunk] = []
    room = 0
    for rows in np.split(order, np.flatnonzero(np.diff(markers.sources[order])) + 1):
        source = background.sources[markers.sources[rows[0]]]
        n_samples = len(background.sample_sets[source.sample_set].iid)
        if room <= 0 or chunks[-1].sample_set != source.sample_set:
            chunks.append(_Chunk(source.sample_set, n_samples, []))
            room = _GENOTYPES_PER_CHUNK
        chunks[-1].blocks.append((source, markers[rows]))
        room -= len(rows) * n_samples
    return order, chunks


def _score(
    state: tuple[Models, list[Ints], list[Ints]], task: tuple[range, list[_Chunk]]
) -> _Scored:
    """A trait has no scores in files that lack some of its samples."""
    (models, everyone, places), (traits, chunks) = state, task
    methods = {trait: models.stratum(trait).crossfit for trait in traits}
    columns = {trait: everyone[chunks[0].sample_set][places[trait]] for trait in traits}
    n_markers = sum(len(markers) for chunk in chunks for _, markers in chunk.blocks)
    found = {t: np.full((1 + N_TERMS + len(methods[t].owners), n_markers), np.nan) for t in traits}
    for group in by_samples({trait: own for trait, own in columns.items() if own.min() >= 0}):
        batches = chain.from_iterable(chunk.read() for chunk in chunks)
        own = [methods[trait] for trait in group], columns[group[0]], chunks[0].n_samples
        found |= zip(group, score_markers(*own, batches), strict=True)
    return [(methods[trait].owners, found[trait]) for trait in traits]
