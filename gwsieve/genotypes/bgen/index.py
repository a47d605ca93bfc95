"""The .bgi index of a BGEN: an SQLite table of where each variant's record lies."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain, groupby
from pathlib import Path

import numpy as np

from gwsieve.arrays import Ints
from gwsieve.errors import InputError
from gwsieve.genotypes.bgen.header import BgenHeader
from gwsieve.genotypes.blocks import open_binary
from gwsieve.genotypes.regions import Region, canonical_chromosome

_REMEDY = "Rebuild it with bgenix -index -clobber, or delete it."
_IN_REGION = """SELECT file_start_position, file_start_position + size_in_bytes, position
                FROM Variant WHERE chromosome = ? AND position BETWEEN ? AND ?"""


def look_up(index: Path, header: BgenHeader, regions: Sequence[Region]) -> Ints:
    """The start, end and position of each record in the regions, a row each, in file order."""
    with _connect(index) as database:
        if not _describes(database, header):
            raise stale_index(index, header)
        names = _chromosomes(database)
        rows = chain.from_iterable(
            database.execute(_IN_REGION, (name, region.start, region.end))
            for region in regions
            for name in names
            if canonical_chromosome(name) == region.chromosome
        )
        found = np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, 3)
    found = found[np.unique(found[:, 0], return_index=True)[1]]
    if (np.diff(np.r_[header.start, found[:, :2].ravel(), header.stop]) < 0).any():
        raise stale_index(index, header)
    return found


def indexed_chromosomes(index: Path) -> list[str]:
    with _connect(index) as database:
        return _chromosomes(database)


def chromosome_starts(index: Path, header: BgenHeader) -> tuple[tuple[int, str], ...]:
    """The byte at which each run of one chromosome starts, and its name."""
    with _connect(index) as database:
        if not _describes(database, header):
            raise stale_index(index, header)
        rows = database.execute("SELECT file_start_position, chromosome FROM Variant ORDER BY 1")
        return tuple(next(run) for _, run in groupby(rows, key=lambda row: row[1]))


def stale_index(index: Path, header: BgenHeader) -> InputError:
    return InputError(
        f"The index {index} does not fit {header.path.name}: it is stale, or the BGEN is "
        f"truncated. {_REMEDY}"
    )


@contextmanager
def _connect(index: Path) -> Iterator[sqlite3.Connection]:
    try:
        # An immutable database needs no lock, which a network file system may lack.
        with closing(
            sqlite3.connect(f"{index.as_uri()}?mode=ro&immutable=1", uri=True)
        ) as database:
            yield database
    except InputError:
        raise
    except (sqlite3.Error, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"Cannot read the index {index}: {error}. {_REMEDY}") from error


def _chromosomes(database: sqlite3.Connection) -> list[str]:
    return [name for (name,) in database.execute("SELECT DISTINCT chromosome FROM Variant")]


def _describes(database: sqlite3.Connection, header: BgenHeader) -> bool:
    """Compare the size and first bytes that the index notes; lacking those, count its rows."""
    if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'Metadata'").fetchone():
        noted = database.execute("SELECT file_size, first_1000_bytes FROM Metadata").fetchone()
        if noted and all(noted):
            with open_binary(header.path) as file:
                return noted == (header.stop, file.read(len(noted[1])))
    totals = "SELECT count(*), max(file_start_position + size_in_bytes) FROM Variant"
    return database.execute(totals).fetchone() == (header.n_variants, header.stop)
