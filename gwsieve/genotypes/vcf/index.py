"""Finding regions through a tabix or CSI index.

Each chunk of an index starts at a record. Those starts are searched by bisection, reading the
records themselves, so that the ends of a span rest on the file and not on the index's word.
"""

import gzip
import struct
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from pathlib import Path

from gwsieve.errors import InputError
from gwsieve.genotypes.regions import Region, canonical_chromosome
from gwsieve.genotypes.vcf.records import Records, Window
from gwsieve.genotypes.vcf.streams import MAX_RECORD_BYTES, Bgzip, Lookahead

_TABIX_DEPTH = 5
_FEW_REGIONS = 16
_GAP_BYTES = 2**24  # Uncompressed.


def find_index(path: Path) -> Path | None:
    candidates = (path.with_name(path.name + suffix) for suffix in (".csi", ".tbi"))
    return next((candidate for candidate in candidates if candidate.is_file()), None)


class Index:
    """An index that has been checked to fit its file."""

    def __init__(self, path: Path, records: Records, body: int) -> None:
        self._path, self._records, self._body = path, records, body
        self._record_at = cache(self._read_record)
        contigs, end = _read_chunks(path)
        self._starts = [start for contig in contigs for start in contig]
        if contigs and not (end <= records.stream.end and self._leads_to_body(self._starts[0])):
            raise self._stale()
        if self._window_at(end if contigs else body) is not None:
            raise self._stale()
        self.chromosomes = [self._record_at(contig[0])[0] for contig in contigs]
        self._ranks = {name: rank for rank, name in enumerate(self.chromosomes)}
        if len(self._ranks) < len(contigs):
            raise self._stale()

    def spans(self, regions: Sequence[Region]) -> list[tuple[int, int]]:
        """Disjoint ranges of positions, in order, that hold every record of the regions."""
        starts, stream = self._starts, self._records.stream
        assert isinstance(stream, Bgzip)
        # A gap that is read sooner than a task is started, or than it is found, is not skipped.
        gap = int(_GAP_BYTES / stream.expansion()) << 16 if len(regions) > _FEW_REGIONS else 0
        if gap:
            starts = [next(run) for _, run in groupby(starts, lambda start: 2 * start // gap)]
        edges = [self._body, *starts[1:], stream.end]
        ranks: dict[str, list[int]] = {}
        for name, rank in self._ranks.items():
            ranks.setdefault(canonical_chromosome(name), []).append(rank)
        found = sorted(
            (
                edges[max(bisect_left(starts, (rank, region.start), key=self._order) - 1, 0)],
                edges[bisect_right(starts, (rank, region.end), key=self._order)],
            )
            for region in regions
            for rank in ranks.get(region.chromosome, [])
        )
        joined: list[tuple[int, int]] = []
        for start, stop in found:
            if joined and start <= joined[-1][1] + gap:
                start, stop = joined[-1][0], max(stop, joined.pop()[1])
            joined.append((start, stop))
        return [(start, stop) for start, stop in joined if start < stop]

    def _order(self, start: int) -> tuple[int, int]:
        chromosome, position = self._record_at(start)
        if chromosome not in self._ranks:
            raise self._stale()
        return self._ranks[chromosome], position

    def _read_record(self, start: int) -> tuple[str, int]:
        if (window := self._window_at(start)) is None:
            raise self._stale()
        variants = self._records.variants(Window(window.data, window.sites[:1]))
        return variants["chromosome"][0].as_py(), variants["position"][0].as_py()

    def _window_at(self, start: int) -> Window | None:
        try:
            return self._records.first_window(start)
        except InputError as error:
            raise self._stale() from error

    def _leads_to_body(self, start: int) -> bool:
        stream = self._records.stream
        try:
            return Lookahead(stream, start, stream.end).position(0) == self._body
        except InputError:
            return False

    def _stale(self) -> InputError:
        path = self._records.stream.path
        return InputError(
            f"The index {self._path} does not fit {path}: it was made for another version of the "
            "file, or one of the two is damaged. Make it again with bcftools index --force, or "
            "delete it."
        )


def _read_chunks(path: Path) -> tuple[list[list[int]], int]:
    """The starts of each contig's chunks, all in file order, and the end of the last chunk."""
    try:
        with gzip.open(path) as file:
            return _parse_chunks(file.read(MAX_RECORD_BYTES))
    except (OSError, EOFError, ValueError, struct.error, zlib.error) as error:
        raise InputError(
            f"Cannot read the index {path} ({error}). Make it again with bcftools index --force, "
            "or delete it."
        ) from error


def _parse_chunks(data: bytes) -> tuple[list[list[int]], int]:
    if is_tabix := data.startswith(b"TBI\1"):
        n_contigs, names_length = struct.unpack_from("<4xI24xI", data)
        depth, at, bin_head = _TABIX_DEPTH, 36 + names_length, struct.Struct("<II")
    elif data.startswith(b"CSI\1"):
        depth, names_length = struct.unpack_from("<8xB3xI", data)
        (n_contigs,) = struct.unpack_from("<I", data, 16 + names_length)
        at, bin_head = 20 + names_length, struct.Struct("<I8xI")
    else:
        raise ValueError("it is neither tabix nor CSI")
    n_real_bins = (8 ** (depth + 1) - 1) // 7  # A bin past these holds counts, not chunks.
    contigs, end = [], 0
    for _ in range(n_contigs):
        (n_bins,), at = struct.unpack_from("<I", data, at), at + 4
        edges: list[int] = []
        for _ in range(n_bins):
            (number, n_chunks), at = bin_head.unpack_from(data, at), at + bin_head.size
            if number < n_real_bins:
                edges += struct.unpack_from(f"<{2 * n_chunks}Q", data, at)
            at += 16 * n_chunks
        if is_tabix:
            at += 4 + 8 * struct.unpack_from("<I", data, at)[0]
        if edges:
            contigs.append(sorted(edges[::2]))
            end = max(end, *edges)
    return sorted(contigs), end
