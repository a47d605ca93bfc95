"""The background markers in the workers' memory, in the samples that the traits need."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Ints
from gwsieve.cohort.cohort import Cohort
from gwsieve.cohort.ids import Ids
from gwsieve.engine.run import Run
from gwsieve.errors import InputError
from gwsieve.genotypes.fetch import Source
from gwsieve.genotypes.packing import pack
from gwsieve.genotypes.protocol import Samples
from gwsieve.memory import require_memory
from gwsieve.mixed.markers import Markers
from gwsieve.mixed.markers_kernels import Keys
from gwsieve.mixed.shards import SHARD_MARKERS, Shard
from gwsieve.stages.background_markers import Background, Candidates, read_markers
from gwsieve.stages.inputs import Inputs

logger = logging.getLogger(__name__)

MOST_GROUPS = 30  # Each is left out in turn, so a genome in scaffolds must not have thousands.
_UNCUT_BLOCK = 4 * SHARD_MARKERS  # A plain gzip file is one block, and is read only once.


@dataclass(frozen=True)
class People:
    """Everyone that some trait is analysed in, sorted by ID.

    Attributes
    ----------
    columns : list of int arrays
        For each of the background's sets of samples, everyone's place there, or -1.
    """

    ids: pa.Array
    columns: list[Ints]

    @classmethod
    def of(cls, inputs: Inputs, background: Background) -> People:
        own = [pa.array(c.ids, pa.string()) for cohorts in inputs.cohorts for c in cohorts]
        ids = pc.unique(pa.chunked_array(own)).sort()
        people = cls(ids, [np.full(len(ids), -1) for _ in background.sample_sets])
        for samples, columns in zip(background.sample_sets, people.columns, strict=True):
            for scanned, cohorts in zip(inputs.sample_sets, inputs.cohorts, strict=True):
                found = Ids.of(samples).find(Ids.of(scanned))
                for cohort in cohorts:
                    places = people.places(cohort)
                    columns[places] = np.maximum(columns[places], found[cohort.columns])
            if (columns < 0).all():  # It may spell IDs as the table does, and the scan's files not.
                columns[:] = Ids.of(samples).find(Ids("the table of traits", ids))
        if inputs.background_files:
            people._require_all(background.sample_sets)
        return people

    def places(self, cohort: Cohort) -> Ints:
        return pc.index_in(pa.array(cohort.ids, pa.string()), self.ids).to_numpy().astype(np.int64)

    def _require_all(self, sample_sets: Sequence[Samples]) -> None:
        absent = self.ids.filter(np.max(self.columns, axis=0) < 0)
        if len(absent):
            raise InputError(
                f"{len(absent):,} of the {len(self.ids):,} analysed samples are not in the "
                f"background ({sample_sets[0].source}), such as {absent[0].as_py()!r}. Give a "
                "--background that has them, or leave them out with --remove."
            )


def chromosome_groups(chosen: Candidates) -> Ints:
    """Number each marker's chromosome or, where those are many, its run of chromosomes."""
    starts = np.flatnonzero(np.r_[True, chosen.chromosomes[1:] != chosen.chromosomes[:-1]])
    groups = np.arange(len(starts))
    if len(starts) > MOST_GROUPS:
        groups = np.unique(starts * MOST_GROUPS // len(chosen), return_inverse=True)[1]
    return groups.repeat(np.diff(starts, append=len(chosen)))


@contextmanager
def load_markers(
    run: Run, inputs: Inputs, background: Background, chosen: Candidates, people: People
) -> Iterator[Markers]:
    """Have the workers read the `chosen` markers, and keep them for as long as the block lasts."""
    settings = inputs.settings
    if not (settings.cluster or settings.scheduler or settings.scheduler_file):
        work = f"The mixed model of {len(people.ids):,} samples and {len(chosen):,} markers"
        require_memory(len(people.ids) * len(chosen) / 4, work, "Give a smaller --background")
    in_block = np.bincount(chosen.sources)[chosen.sources]
    cuts = [k for k in range(0, len(chosen), SHARD_MARKERS) if not k or in_block[k] < _UNCUT_BLOCK]
    tasks = []
    for start, stop in pairwise([*cuts, len(chosen)]):
        own = chosen[start:stop]
        sources = {index: background.sources[index] for index in np.unique(own.sources).tolist()}
        tasks.append((slice(start, stop), own, sources))
    keys = pd.util.hash_array(people.ids.to_numpy(zero_copy_only=False), categorize=False)
    with (
        run.workers.sharing((people.columns, keys)) as workers,
        workers.keeping(_load, tasks) as kept,
    ):
        yield Markers(kept.map, len(people.ids), chromosome_groups(chosen))


def _load(
    people: tuple[list[Ints], Keys], task: tuple[slice, Candidates, dict[int, Source]]
) -> Shard:
    (columns, sample_keys), (span, markers, sources) = people, task
    shard = Shard(span, sample_keys)
    for index, source in sources.items():
        own = np.flatnonzero(markers.sources == index)
        for rows, batch in read_markers(source, markers[own]):
            places, calls = own[rows], batch.genotypes
            shard.write(
                places,
                np.asarray(calls) if calls.dtype == np.uint8 else pack(np.rint(calls)),
                columns[source.sample_set],
                markers.frequencies[places],
                (markers.lots[places] * 2.0**63).astype(np.uint64),
            )
    return shard
