"""Choosing background markers: common, well-called autosomal variants from all over the input.

Each variant draws a lot from its place in the genome, and those with the lowest lots are taken.
So the choice is the same in every format, however the files are cut into blocks.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Bools, Floats, Ints
from gwsieve.cohort.cohort import sex_of_samples
from gwsieve.engine.run import Run
from gwsieve.genotypes.fetch import Source
from gwsieve.genotypes.genome import AUTOSOMAL, Genome
from gwsieve.genotypes.karyotype import settle_genome
from gwsieve.genotypes.packing import count_copies
from gwsieve.genotypes.protocol import Batch, GenotypeFile, Samples
from gwsieve.genotypes.regions import encode_chromosomes
from gwsieve.genotypes.sources import natural_order
from gwsieve.stages.inputs import Inputs
from gwsieve.stages.plan import plan_blocks

LEAST_FREQUENCY, LEAST_COPIES, LEAST_CALL_RATE = 0.01, 10, 0.9

_BLOCK_VARIANTS = 4096
_UNPLACED = ("0", "XY")  # Either could lie next to a variant of another chromosome's name.
_PILOT_BLOCKS = 3
_MARGIN = 1.5
_TIE_BREAK = 1e-12


@dataclass(frozen=True)
class Candidates:
    """Variants, an entry each.

    Attributes
    ----------
    sources, offsets : int arrays
        The index of each one's block, and its row there.
    chromosomes : str array
        Standard names.
    lots : float array
        Uniform between 0 and 1.
    frequencies : float array
        Of the effect allele, in all of the file's samples.
    """

    sources: Ints
    offsets: Ints
    chromosomes: np.ndarray
    positions: Ints
    lots: Floats
    frequencies: Floats

    def __len__(self) -> int:
        return len(self.lots)

    def __getitem__(self, rows: Any) -> Candidates:
        return Candidates(*(getattr(self, each.name)[rows] for each in fields(self)))

    @classmethod
    def join(cls, pieces: Sequence[Candidates]) -> Candidates:
        none = np.zeros(0, int)
        pieces = [cls(none, none, none.astype(str), none, none * 1.0, none * 1.0), *pieces]
        return cls(*(np.concatenate([getattr(p, f.name) for p in pieces]) for f in fields(cls)))


@dataclass(frozen=True)
class Background:
    """The files that background markers come from, whatever the scan selects of its own."""

    sources: list[Source]
    sample_sets: list[Samples]
    genome: Genome

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        block_variants: int = _BLOCK_VARIANTS,
        files: Sequence[GenotypeFile] = (),
    ) -> Background:
        """By default the `files` are those of --background or, without it, the scan's."""
        files = files or inputs.background_files or inputs.files
        sources, sample_sets = plan_blocks(files, [], [block_variants] * len(files))
        if files is inputs.files and not inputs.wanted.regions:
            return cls(sources, sample_sets, inputs.genome)
        own = zip(inputs.sample_sets, inputs.cohorts, strict=True)
        cohorts = {tuple(samples.iid): each for samples, each in own}
        sexes = [sex_of_samples(s, cohorts.get(tuple(s.iid), ())) for s in sample_sets]
        genome, sources = settle_genome(inputs.settings, files, sources, sexes)
        return cls(sources, sample_sets, genome)

    def choose(self, run: Run, step: str, count: int) -> Candidates:
        """The `count` markers with the lowest lots, or all there are, in the genome's order."""
        return run.remember(step, Candidates, partial(self._choose, run, count))

    def _choose(self, run: Run, count: int) -> Candidates:
        sizes = [source.block.size for source in self.sources]
        n_samples = [len(self.sample_sets[source.sample_set].iid) for source in self.sources]
        tasks = list(zip(range(len(sizes)), self.sources, n_samples, strict=True))
        pilots = tasks[:: len(tasks) // _PILOT_BLOCKS + 1] if len(tasks) > _PILOT_BLOCKS else []
        counted = run.workers.map(_count, [source for _, source, _ in pilots])
        expected = (
            sum(n for _, n in counted) * sum(sizes) / max(sum(sizes[t[0]] for t in pilots), 1)
        )
        found, low, high = Candidates.join([]), 0.0, _MARGIN * count / max(expected, 1)
        while len(found) < count and low < 1:
            surveyed: dict[int, Candidates] = {}
            with run.progress("blocks surveyed") as advance:
                for index, own in run.workers.map(partial(_survey, self.genome, low, high), tasks):
                    surveyed[index] = own
                    advance(len(surveyed), len(tasks), len(surveyed))
            found = Candidates.join([found, *surveyed.values()])
            low, high = high, high * _MARGIN * count / max(len(found), 1)
        found = found[found.lots <= np.sort(found.lots)[:count].max(initial=0)]
        names, codes = np.unique(found.chromosomes, return_inverse=True)
        ranks = np.argsort(sorted(range(len(names)), key=lambda k: natural_order(names[k])))
        keys = found.offsets, found.sources, found.lots, found.positions, ranks[codes]
        return found[np.lexsort(keys)]


def read_markers(source: Source, markers: Candidates) -> Iterator[tuple[Ints, Batch]]:
    """Yield batches of these markers of one block, with their places in `markers`."""
    order, seen, done = np.argsort(markers.offsets), 0, 0

    def select(variants: pa.Table) -> Bools:
        nonlocal seen
        seen += len(variants)
        return np.isin(np.arange(seen - len(variants), seen), markers.offsets)

    for batch in source.block.read(select):
        yield order[done : done + len(batch.variants)], batch
        done += len(batch.variants)


def _count(source: Source) -> int:
    lengths = []

    def note(variants: pa.Table) -> Bools:
        lengths.append(len(variants))
        return np.zeros(len(variants), bool)

    list(source.block.read(note))
    return sum(lengths)


def _survey(genome: Genome, low: float, high: float, task: tuple[int, Source, int]) -> Candidates:
    """The usable markers of a block whose lots are from `low` to under `high`."""
    index, source, n_samples = task
    drawn, seen = [], 0

    def select(variants: pa.Table) -> Bools:
        nonlocal seen
        rows, seen = np.arange(seen, seen + len(variants)), seen + len(variants)
        spellings, codes = encode_chromosomes(variants)
        names = [genome.standard_name(name) for name in spellings]
        positions = variants["position"].to_numpy().astype(np.int64)
        places = np.array([zlib.crc32(name.encode()) << 32 for name in names], np.uint64)[codes]
        places += positions.astype(np.uint64)
        if (unknown := positions <= 0).any():
            places[unknown] += pd.util.hash_array(variants["variant_id"].filter(unknown).to_numpy())
        lots = pd.util.hash_array(places) / 2.0**64
        usable = np.array([_is_autosome(genome, name) for name in names], bool)[codes]
        chosen = usable & (lots >= low) & (lots < high)
        own = np.full(len(rows), index), rows, np.array(names, str)[codes], positions, lots, lots
        drawn.append(Candidates(*own)[chosen])
        return chosen

    frequencies, usable = [np.zeros(0)], [np.zeros(0, bool)]
    for batch in source.block.read(select):
        copies, called = count_copies(batch.genotypes, n_samples)
        frequency = copies / np.maximum(2 * called, 1)
        minor = np.minimum(frequency, 1 - frequency).round(6)
        # At exactly a half, the alleles' names settle which is the minor one.
        alleles = (pc.utf8_upper(batch.variants[f"{role}_allele"]) for role in ("effect", "other"))
        nudge = np.where(pc.less(*alleles), -_TIE_BREAK, _TIE_BREAK) * (frequency == 0.5)
        frequencies.append(frequency + nudge)
        common = (minor >= LEAST_FREQUENCY) & (np.round(2 * minor * called) >= LEAST_COPIES)
        usable.append(common & (called >= LEAST_CALL_RATE * n_samples))
    found = replace(Candidates.join(drawn), frequencies=np.concatenate(frequencies))
    return found[np.concatenate(usable)]


def _is_autosome(genome: Genome, name: str) -> bool:
    """In a haploid species, one of its ordinary chromosomes."""
    diploid = replace(genome, is_haploid=False)
    return diploid.kind(name) == AUTOSOMAL and name not in _UNPLACED
