"""A trait's p-values along the genome, thinned while they are read."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gwsieve.arrays import Floats, Ints
from gwsieve.genotypes.regions import MAX_POSITION, canonical_chromosome
from gwsieve.results.reader import ResultsReader

STRONG = 3.0  # Every point with p under 1e-3 is kept; the crowd beneath is thinned.
_THIN_ABOVE_ROWS = 20_000
_COLUMNS, _ROWS = 500, 60
_MAX_STRONG_POINTS = 500_000


@dataclass(frozen=True)
class Genome:
    """Chromosomes laid end to end. One alone keeps its own positions.

    Attributes
    ----------
    starts, ends : float arrays
        Where each chromosome's first and last variant lie.
    shifts : dict
        What to add to a position, by the chromosome's spelling in the results.
    """

    names: list[str]
    starts: Floats
    ends: Floats
    shifts: dict[str, float]

    def place(self, table: pa.Table) -> Floats:
        spellings, codes = _coded_chromosomes(table)
        shifts = np.array([self.shifts.get(spelling, np.nan) for spelling in spellings])
        return shifts[codes] + table["position"].to_numpy()

    def chromosome_at(self, x: Floats) -> Ints:
        return np.searchsorted((self.ends[:-1] + self.starts[1:]) / 2, x)


def lay_out(reader: ResultsReader, trait: str) -> Genome:
    extents: dict[str, tuple[int, int]] = {}
    canonical = {}
    for table in reader.tables(trait, ["chromosome", "position"]):
        spellings, codes = _coded_chromosomes(table)
        positions = table["position"].to_numpy()
        lows = np.full(len(spellings), MAX_POSITION, positions.dtype)
        highs = np.full(len(spellings), -MAX_POSITION, positions.dtype)
        np.minimum.at(lows, codes, positions)
        np.maximum.at(highs, codes, positions)
        for code in np.flatnonzero(lows <= highs):
            name = canonical[spellings[code]] = canonical_chromosome(spellings[code])
            low, high = extents.get(name, (lows[code], highs[code]))
            extents[name] = min(low, lows[code]), max(high, highs[code])

    names = sorted(extents, key=_chromosome_order)
    first, last = np.array([extents[name] for name in names], float).T
    # A short chromosome keeps enough room to be seen.
    gap = max((last - first).sum(), 1) * 0.12 / max(len(names), 4)
    ends = first[0] + np.cumsum(last - first + gap) - gap
    shifts = dict(zip(names, ends - last, strict=True))
    spelled = {spelling: shifts[name] for spelling, name in canonical.items()}
    return Genome(names, ends - (last - first), ends, spelled)


def thinned_points(reader: ResultsReader, trait: str, genome: Genome) -> tuple[Floats, Floats]:
    """The place and −log10 p of the tested variants, with one point for a crowd of weak ones."""
    floor = STRONG if len(reader.traits[trait]) > _THIN_ABOVE_ROWS else 0.0
    left, cell_width = genome.starts[0], max(genome.ends[-1] - genome.starts[0], 1) / _COLUMNS
    occupied = np.zeros((_COLUMNS + 1) * _ROWS, bool)
    strong = np.empty((2, 0))
    for table in reader.tables(trait, ["chromosome", "position", "neg_log10_p"]):
        x, y = genome.place(table), table["neg_log10_p"].to_numpy()
        weak, kept = y < floor, y >= floor
        columns = np.rint((x[weak] - left) / cell_width).astype(np.int64)
        occupied[columns * _ROWS + (y[weak] * (_ROWS / STRONG)).astype(np.int64)] = True
        strong = np.hstack([strong, [x[kept], y[kept]]])
        if strong.shape[1] > _MAX_STRONG_POINTS:  # Keep one of those that share a pixel.
            pixels = np.rint((strong[0] - left) / cell_width * 4) * 1e4
            pixels += np.rint(strong[1] / strong[1].max() * 600)
            strong = strong[:, np.unique(pixels, return_index=True)[1]]
    columns, rows = np.divmod(np.flatnonzero(occupied), _ROWS)
    x = np.append(left + columns * cell_width, strong[0])
    return x, np.append((rows + 0.5) * STRONG / _ROWS, strong[1])


def _coded_chromosomes(table: pa.Table) -> tuple[list[str], Ints]:
    column = table["chromosome"].dictionary_encode().combine_chunks()
    return column.dictionary.to_pylist(), column.indices.to_numpy()


def _chromosome_order(name: str) -> tuple[int, list[str | int]]:
    special = ["X", "Y", "XY", "MT"]
    group = 0 if name.isdecimal() else special.index(name) + 1 if name in special else 9
    return group, [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
