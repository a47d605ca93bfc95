"""What the readers share: the size of blocks and batches, and reading byte ranges."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import cast

import numpy as np

from gwsieve.arrays import Bools, Bytes, Ints
from gwsieve.errors import InputError
from gwsieve.genotypes.protocol import MAX_SAMPLES

# Below 32 MiB, glibc hands a freed buffer out again; fresh pages would cost as much as the read.
BATCH_BYTES = 30 * 2**20
PACKED_ROWS = 1024  # With fewer, the class-sum kernel spends its time building tables.
CACHE_BYTES = 2**19
BLOCK_SECONDS = 0.15
CUT_SHORT = "Check that the copy or the export finished."
LEAVE_OUT = "Leave it out with --exclude."
SAME_EXPORT = "Check that the three files come from the same export, and that none is truncated."


@dataclass(frozen=True)
class Span:
    """`count` consecutive records from number `first` on, in the bytes `start` to `stop`."""

    first: int
    count: int
    start: int
    stop: int


def variants_per_block(
    n_samples: int, genotype_seconds: float = 0.3e-9, seconds: float = BLOCK_SECONDS
) -> int:
    """How many variants take about `seconds` to read and test."""
    return int(np.clip(seconds / (n_samples * genotype_seconds + 3e-6), 256, 2**18))


def rows_per_batch(row_bytes: int) -> int:
    return max(1, BATCH_BYTES // row_bytes)


def batch_buffer(n_rows: int, width: int, dtype: type) -> np.ndarray:
    """Room for as many of `n_rows` rows as a batch may hold, and for one at least."""
    step = rows_per_batch(width * np.dtype(dtype).itemsize)
    if dtype == np.uint8:
        step = max(step, min(PACKED_ROWS, 5 * step))
    return np.empty((max(1, min(n_rows, step)), width), dtype)


def cut_spans(first: int, offsets: Ints, wanted: Bools, block_size: int) -> Iterator[Span]:
    """Cover the wanted records with spans that each lie between two multiples of `block_size`.

    The records are numbered from `first`. `offsets` gives their starts, then the last one's end.
    """
    rows = np.flatnonzero(wanted)
    cuts = np.flatnonzero(np.diff((first + rows) // block_size)) + 1
    for run in np.split(rows, cuts) if len(rows) else []:
        low, high = int(run[0]), int(run[-1]) + 1
        yield Span(first + low, high - low, int(offsets[low]), int(offsets[high]))


def join_spans(spans: Iterable[Span], block_size: int) -> list[Span]:
    """Join the spans of one block, which `cut_spans` made from separate pieces of a file."""
    joined: dict[int, Span] = {}
    for span in spans:
        head = joined.get(block := span.first // block_size, span)
        count = span.first + span.count - head.first
        joined[block] = Span(head.first, count, head.start, span.stop)
    return list(joined.values())


def check_sample_count(n_samples: int, path: Path) -> None:
    if n_samples == 0:
        raise InputError(f"{path} has no samples. {CUT_SHORT}")
    if n_samples > MAX_SAMPLES:
        raise InputError(f"{path} has {n_samples:,} samples, past the limit of {MAX_SAMPLES:,}.")


@contextmanager
def open_binary(path: Path) -> Iterator[BufferedReader]:
    """Open a file for reading; the system's refusal becomes an `InputError`."""
    try:
        with path.open("rb", buffering=2**16) as file:
            yield cast(BufferedReader, file)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def read_into(file: BufferedReader, buffer: Bytes, offset: int) -> Bytes:
    """Fill a contiguous buffer with the file's bytes from `offset` on, and return it."""
    rest = buffer.reshape(-1)
    while len(rest):
        n_read = os.preadv(file.fileno(), [rest.data], offset)
        if n_read == 0:
            raise InputError(f"{file.name} ends early, before byte {offset + 1:,}. {CUT_SHORT}")
        rest, offset = rest[n_read:], offset + n_read
    return buffer


def read_range(file: BufferedReader, start: int, stop: int) -> Bytes:
    return read_into(file, np.empty(stop - start, np.uint8), start)


def read_ranges(file: BufferedReader, buffer: Bytes, starts: Ints, stops: Ints) -> None:
    """Put byte ranges end to end in a flat buffer, with one read for those that touch."""
    firsts = np.flatnonzero(np.r_[True, starts[1:] != stops[:-1]])
    places = np.r_[0, np.cumsum(stops - starts)][np.r_[firsts, len(starts)]].tolist()
    for offset, low, high in zip(starts[firsts].tolist(), places, places[1:], strict=False):
        read_into(file, buffer[low:high], offset)
