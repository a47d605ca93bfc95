"""An opened VCF or BCF, and its plan of blocks."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gwsieve.errors import InputError
from gwsieve.genotypes.protocol import Declared, GenotypeFile, Samples
from gwsieve.genotypes.regions import Region
from gwsieve.genotypes.vcf.block import VcfBlock
from gwsieve.genotypes.vcf.header import Header, read_header
from gwsieve.genotypes.vcf.index import Index, find_index
from gwsieve.genotypes.vcf.records import WINDOW_BYTES, Records
from gwsieve.genotypes.vcf.sites import ABSENT, FIELDS, GT, Layout
from gwsieve.genotypes.vcf.streams import Bgzip, Gzip, open_stream

log = logging.getLogger(__name__)

# A default block has this many uncompressed bytes or this many variants, whichever is less.
_BLOCK_BYTES, _BLOCK_VARIANTS = 2**28, 20_000
_SLICE_BYTES, _SLICE_VARIANTS = 2**18, 4  # A slice has at least these.
_SLOW_TO_READ_BYTES = 2**27


@dataclass(frozen=True)
class VcfFile:
    records: Records
    body: int
    index: Path | None
    samples: Samples
    declared: Declared

    @property
    def paths(self) -> list[Path]:
        return [self.records.stream.path, *([self.index] if self.index else [])]

    def chromosomes(self) -> list[str]:
        if self.index:
            return Index(self.index, self.records, self.body).chromosomes
        names: dict[str, None] = {}
        for window in self.records.windows(self.body, self.records.stream.end, WINDOW_BYTES):
            names |= dict.fromkeys(self.records.variants(window)["chromosome"].unique().to_pylist())
        return list(names)

    def plan(self, regions: Sequence[Region], block_size: int | None = None) -> list[VcfBlock]:
        stream = self.records.stream
        spans = [(self.body, stream.end)]
        if regions and self.index:
            spans = Index(self.index, self.records, self.body).spans(regions)
        elif stream.size > _SLOW_TO_READ_BYTES and (regions or isinstance(stream, Gzip)):
            log.info(
                "%s must be read whole%s. With bgzip and an index, it would be read faster.",
                stream.path,
                ", on one core" if isinstance(stream, Gzip) else "",
            )
        if isinstance(stream, Gzip):
            # The second slice costs a whole pass, and shows nothing in human calls.
            n_slices = 1 if self.declared.build and self.records.layout.gt_key != ABSENT else 2
            return [VcfBlock(self.records, self.body, stream.end, 0, 1, stream.size, n_slices)]
        record_bytes = self._record_bytes()
        block_size = block_size or min(math.ceil(_BLOCK_BYTES / record_bytes), _BLOCK_VARIANTS)
        expansion = stream.expansion()
        block_bytes = block_size * record_bytes / expansion
        slice_bytes = max(_SLICE_BYTES, _SLICE_VARIANTS * record_bytes) / expansion
        blocks = []
        for start, stop in spans:
            size = stream.offset_of(stop) - stream.offset_of(start)
            n_parts = max(1, math.ceil(size / block_bytes))
            share = max(1, round(size / n_parts))
            n_slices = math.ceil(share / slice_bytes)
            blocks += [
                VcfBlock(self.records, start, stop, k, n_parts, share, n_slices)
                for k in range(n_parts)
            ]
        return blocks

    def _record_bytes(self) -> float:
        """The mean length of the first few records."""
        window = self.records.first_window(self.body)
        return window.sites["samples_stop"][-1] / len(window.sites) if window else _BLOCK_BYTES


def open_vcf(path: Path, dosage: str) -> GenotypeFile:
    """Open a VCF or BCF, to read the field that `dosage` names: auto, GT, DS, HDS or GP."""
    stream = open_stream(path.absolute())
    header = read_header(stream)
    keys = (header.formats.get(name, ABSENT) for name in ("GT", "DS", "GP", "HDS"))
    last_contig = max(header.contigs.values(), default=ABSENT)
    layout = Layout(len(header.samples), FIELDS[dosage], last_contig, *keys)
    contigs = {number: name for name, number in header.contigs.items()} if header.is_bcf else None
    records = Records(stream, layout, contigs, bool({"PS", "PID"} & header.formats.keys()))
    _check_field(records, header, dosage)
    index = find_index(stream.path) if isinstance(stream, Bgzip) else None
    return VcfFile(records, header.body, index, Samples(str(path), header.samples), header.declared)


def _check_field(records: Records, header: Header, dosage: str) -> None:
    """Stop if neither the header nor the first records have the field that is to be read."""
    names = ["GT", "DS", "HDS", "GP"] if dosage == "auto" else [dosage]
    if header.formats.keys() & names or not (window := records.first_window(header.body)):
        return
    fields = np.where(window.sites["field"] == GT, ABSENT, window.sites["field"])
    has_gt = (window.sites["gt"] != ABSENT).any()
    if not any(has_gt if name == "GT" else FIELDS[name] in fields for name in names):
        raise InputError(
            f"{records.stream.path} has no FORMAT field {' or '.join(names)}; its header declares "
            f"{', '.join(header.formats) or 'none'}. Genotypes are GT, DS, HDS or GP: "
            "choose one that the file has with --dosage, or call the genotypes first."
        )
