"""The records between two positions, a window of whole ones at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from types import ModuleType

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Bytes
from gwsieve.errors import InputError
from gwsieve.genotypes.blocks import CUT_SHORT
from gwsieve.genotypes.fields import strings_at
from gwsieve.genotypes.protocol import VARIANT_SCHEMA
from gwsieve.genotypes.regions import MAX_POSITION
from gwsieve.genotypes.variants import fill_missing_ids
from gwsieve.genotypes.vcf import bcf_kernels, text_kernels
from gwsieve.genotypes.vcf.sites import (
    ABSENT,
    BAD_POSITION,
    MAX_ALLELES,
    SITE,
    TOO_LONG,
    TOO_MANY_ALLELES,
    Layout,
)
from gwsieve.genotypes.vcf.streams import (
    MAX_RECORD_BYTES,
    PIECE_BYTES,
    Lookahead,
    Stream,
    too_long,
)
from gwsieve.kernels.loads import WIDTH

WINDOW_BYTES = 2**23  # Small enough to stay in the processor's cache while it is parsed.
_WINDOW_SITES = 3 * MAX_ALLELES

# Only a last line that ends in a diploid call of one-digit alleles is whole beyond doubt.
_WHOLE_LAST_LINE = re.compile(
    rb"(?:[^\t]*+\t){4}[^\t,]*+(?:,[^\t,]*+){0,8}\t(?:[^\t]*+\t){3}GT\t(?:.*\t)?[0-9.][/|][0-9.]"
)


@dataclass(frozen=True)
class Window:
    """Sites and the buffer that they point into. The next window overwrites both."""

    data: Bytes
    sites: np.ndarray


@dataclass(frozen=True)
class Records:
    """A file's records. `contigs` is None for text, and names BCF's contig numbers.

    With `phase_sets`, a phase holds only within a stretch of a chromosome.
    """

    stream: Stream
    layout: Layout
    contigs: dict[int, str] | None
    phase_sets: bool = False

    @property
    def kernels(self) -> ModuleType:
        return text_kernels if self.contigs is None else bcf_kernels

    def next_record(self, position: int, stop: int) -> int:
        """Where a record starts soon after any position, or else `stop`."""
        ahead = Lookahead(self.stream, position, stop)
        searched, has_more = 0, True
        while has_more:
            has_more = ahead.reach(searched + 2 * PIECE_BYTES)
            size = len(ahead.data) - searched
            until = size - PIECE_BYTES * has_more
            data = np.frombuffer(ahead.data[searched:] + bytes(WIDTH), np.uint8)
            if (found := self.kernels.next_record(data, 0, until, size, self.layout)) != ABSENT:
                return ahead.position(searched + found)
            searched += until
        return stop

    def windows(self, start: int, stop: int, window_bytes: int) -> Iterator[Window]:
        """Yield all the records from `start` to `stop`, which must both lie between records."""
        data, size = np.empty(0, np.uint8), 0
        sites = np.empty(_WINDOW_SITES, SITE)
        pieces, has_more = self.stream.pieces(start, stop), True
        while has_more:
            # What is left of a long record should be a small part of the next window.
            goal = min(max(window_bytes, 3 * size), MAX_RECORD_BYTES + 1)
            if len(data) < (room := goal + PIECE_BYTES + WIDTH):
                data, left = np.empty(room, np.uint8), data[:size]
                data[:size] = left
            view, has_more = data.data, False
            for _, piece in pieces:
                view[size : size + len(piece)] = piece
                size += len(piece)
                if has_more := size >= goal:
                    break
            at = 0
            while True:
                count, at, fault = self.kernels.find_sites(data, at, size, self.layout, sites)
                if fault:
                    raise self._malformed(fault, bytes(view[at : min(size, at + 200)]))
                if count:
                    yield Window(data, sites[:count])
                elif not has_more and at < size:
                    self._check_last_line(bytes(view[at:size]))
                    data[size], size = ord("\n"), size + 1
                else:
                    break
            view[: size - at], size = view[at:size], size - at
            if size > MAX_RECORD_BYTES:
                raise too_long(self.stream.path)

    def first_window(self, position: int) -> Window | None:
        """At least the record at this position, if the file goes on."""
        return next(self.windows(position, self.stream.end, 1), None)

    def variants(self, window: Window) -> pa.Table:
        sites = window.sites

        def strings(part: str) -> pa.Array:
            starts, stops = (sites[f"{part}_{end}"].astype(np.int64) for end in ("start", "stop"))
            if (stops - starts).sum() > MAX_RECORD_BYTES:  # Each ALT repeats the other parts.
                raise too_long(self.stream.path)
            return strings_at(window.data, starts, stops, self.stream.path)

        alts = strings("alt")
        if self.contigs is None:
            chromosomes = strings("chromosome")
        else:
            numbers, rows = np.unique(sites["chromosome_start"], return_inverse=True)
            if not self.contigs.keys() >= set(numbers.tolist()):
                raise InputError(f"{self.stream.path} uses a contig that its header lacks.")
            chromosomes = pa.array([self.contigs[k] for k in numbers.tolist()]).take(rows)
            if (has_no_alt := sites["n_alleles"] == 1).any():
                alts = pc.if_else(has_no_alt, ".", alts)
        columns = [chromosomes, sites["position"].copy(), strings("id"), alts, strings("ref")]
        return fill_missing_ids(pa.Table.from_arrays(columns, schema=VARIANT_SCHEMA))

    def _check_last_line(self, rest: bytes) -> None:
        if self.contigs is not None:
            raise InputError(
                f"{self.stream.path} is truncated or damaged: a record is cut short. {CUT_SHORT}"
            )
        is_whole = rest.count(b"\t") == 8 + self.layout.n_samples and _WHOLE_LAST_LINE.fullmatch(
            rest
        )
        if not is_whole:
            raise InputError(
                f"{self.stream.path} is truncated: it ends in the middle of the line "
                f"{_excerpt(rest)}. {CUT_SHORT} If that line is whole, add a line break after it."
            )

    def _malformed(self, fault: int, head: bytes) -> InputError:
        if fault == TOO_LONG:
            return too_long(self.stream.path)
        if fault == BAD_POSITION:
            cause = f"has a POS that is not a whole number from 0 to {MAX_POSITION:,}"
        elif fault == TOO_MANY_ALLELES:
            cause = f"has more alleles than the limit of {MAX_ALLELES:,}"
        elif self.contigs is not None:
            cause = "is damaged"
        elif head.startswith(b"#"):
            cause = "is a header line among the records (join files with bcftools concat)"
        else:
            cause = "has an empty CHROM, REF or ALT, or too few tab-separated columns"
        record = f"the line {_excerpt(head)}" if self.contigs is None else "a record"
        return InputError(f"In {self.stream.path}, {record} {cause}. Correct or remove it.")


def _excerpt(line: bytes) -> str:
    return f"that starts {line[:60].splitlines()[0].decode(errors='replace').expandtabs(1)!r}"
