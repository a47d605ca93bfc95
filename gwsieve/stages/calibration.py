"""Calibrating each trait's non-additive scores at markers from across the genome."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gwsieve.arrays import Floats, Ints
from gwsieve.association.calibration import LEAST_STRETCHES, N_TERMS, Calibration, calibrate
from gwsieve.association.crossfit import Crossfit
from gwsieve.association.marker_scores import score_markers
from gwsieve.association.strata import Stratum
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
_GENOTYPES_PER_TASK = 50_000_000


@dataclass(frozen=True)
class _Trait:
    """`columns` has its samples' places in each of the background's sets that holds them all."""

    method: Crossfit
    columns: dict[int, Ints]


def calibrate_traits(run: Run, inputs: Inputs, strata: Sequence[Stratum]) -> list[Calibration]:
    background, markers = _choose(run, inputs)
    stretches = _stretches(markers)
    if not _span_a_genome(stretches):
        return [Calibration()] * len(strata)

    people, traits = People.of(inputs, background), []
    for stratum in strata:
        assert isinstance(stratum.test.method, Crossfit)
        places = [columns[people.places(stratum.cohort)] for columns in people.columns]
        whole = {index: columns for index, columns in enumerate(places) if columns.min() >= 0}
        traits.append(_Trait(stratum.test.method, whole))
    order, tasks = _plan(background, markers)
    with run.workers.sharing(traits) as workers:
        scored = run.values("calibration", workers, _score, tasks, list[Floats])
    found = []
    for stratum, trait, *pieces in zip(strata, traits, *scored, strict=True):
        found.append(calibrate(np.hstack(pieces), trait.method.owners, stretches[order]))
        if description := found[-1].describe():
            logger.info("%s: %s", stratum.cohort.trait.name, description)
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


_Task = tuple[int, int, list[tuple[Source, Candidates]]]


def _plan(background: Background, markers: Candidates) -> tuple[Ints, list[_Task]]:
    """Tasks of blocks with the same samples, and the order in which they give the markers."""
    order = np.lexsort([markers.offsets, markers.sources])
    tasks: list[_Task] = []
    room = 0
    for rows in np.split(order, np.flatnonzero(np.diff(markers.sources[order])) + 1):
        source = background.sources[markers.sources[rows[0]]]
        n_samples = len(background.sample_sets[source.sample_set].iid)
        if room <= 0 or tasks[-1][0] != source.sample_set:
            tasks.append((source.sample_set, n_samples, []))
            room = _GENOTYPES_PER_TASK
        tasks[-1][2].append((source, markers[rows]))
        room -= len(rows) * n_samples
    return order, tasks


def _score(traits: Sequence[_Trait], task: _Task) -> list[Floats]:
    sample_set, n_samples, blocks = task
    read = (batch for each in blocks for _, batch in read_markers(*each))
    batches: list[np.ndarray] = [batch.genotypes.copy() for batch in read]
    if len({batch.dtype for batch in batches}) == 1:  # One pass is quicker than many short ones.
        batches = [np.concatenate(batches)]
    return [
        score_markers(trait.method, trait.columns[sample_set], n_samples, batches)
        if sample_set in trait.columns
        else np.full((1 + N_TERMS + len(trait.method.owners), sum(map(len, batches))), np.nan)
        for trait in traits
    ]
