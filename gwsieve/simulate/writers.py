"""Write a study's files. Genotypes go out one batch at a time."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from gwsieve.genotypes.protocol import HET, HOM_EFFECT, HOM_OTHER, MISSING, VARIANT_SCHEMA, Batch

_GT = {HOM_OTHER: "0/0", HET: "0/1", HOM_EFFECT: "1/1", MISSING: "./."}
_DOSAGE_STEPS = 10_000


def write_table(path: str | PathLike, table: pd.DataFrame) -> None:
    table.to_csv(path, sep="\t", index=False, float_format="%.6g")


def write_bed(
    prefix: str | PathLike,
    sample_ids: Sequence[str],
    batches: Iterable[Batch],
    sex: ArrayLike | None = None,
) -> None:
    """Write batches of packed calls as .bed, .bim and .fam. `sex` is 1 for male, 2 for female."""
    sexes = np.broadcast_to(0 if sex is None else sex, len(sample_ids))
    fam = (f"{iid}\t{iid}\t0\t0\t{code}\t-9\n" for iid, code in zip(sample_ids, sexes, strict=True))
    Path(f"{prefix}.fam").write_text("".join(fam), "utf-8")
    used_bits = np.full(-(-len(sample_ids) // 4), 0xFF, np.uint8)
    used_bits[-1] >>= 2 * (-len(sample_ids) % 4)
    with Path(f"{prefix}.bed").open("wb") as bed, Path(f"{prefix}.bim").open("wb") as bim:
        bed.write(b"\x6c\x1b\x01")
        for batch in batches:
            bed.write((batch.genotypes.view(np.uint8) & used_bits).data)
            for chromosome, position, name, effect, other in _variant_rows(batch):
                bim.write(f"{chromosome}\t{name}\t0\t{position}\t{effect}\t{other}\n".encode())


def write_vcf(
    path: str | PathLike,
    sample_ids: Sequence[str],
    batches: Iterable[Batch],
    header: Sequence[str] = (),
) -> None:
    """Write a .vcf, or an indexed .vcf.gz or .bcf, with further ``##`` lines from `header`.

    Dosages become DS, to four decimals, beside the nearest call.
    """
    import pysam.bcftools

    path = Path(path)
    if path.suffix == ".bcf":
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            # The index of the text supplies the contig lines that BCF needs.
            text = f"{folder}/text.vcf.gz"
            write_vcf(text, sample_ids, batches, header)
            pysam.bcftools.view("--no-version", "-Ob", "-o", str(path), text, catch_stdout=False)
        pysam.bcftools.index("--force", str(path))
        return
    compressed = path.suffix == ".gz"
    with pysam.BGZFile(str(path), "wb", None) if compressed else path.open("wb") as file:
        for line in _vcf_lines(sample_ids, batches, header):
            file.write(line)
    if compressed:
        pysam.tabix_index(str(path), preset="vcf", force=True)


def _variant_rows(batch: Batch) -> Iterator[tuple]:
    return zip(*(batch.variants[name].to_pylist() for name in VARIANT_SCHEMA.names), strict=True)


def _vcf_lines(
    sample_ids: Sequence[str], batches: Iterable[Batch], header: Sequence[str]
) -> Iterator[bytes]:
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
    for line in (
        "##fileformat=VCFv4.2",
        *header,
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage of ALT">',
        "\t".join([*columns, *sample_ids]),
    ):
        yield f"{line}\n".encode()
    for batch in batches:
        for variant, row in zip(_variant_rows(batch), batch.genotypes, strict=True):
            chromosome, position, name, effect, other = variant
            if row.dtype == np.uint8:
                fields = b"GT" + _call_texts()[row].tobytes()[: 4 * len(sample_ids)]
            else:
                steps = np.nan_to_num(np.rint(row * _DOSAGE_STEPS), nan=-1).astype(int)
                fields = b"GT:DS" + _dosage_texts()[steps].tobytes().replace(b"\0", b"")
            site = f"{chromosome}\t{position}\t{name}\t{other}\t{effect}\t.\tPASS\t.\t"
            yield site.encode() + fields + b"\n"


@cache
def _call_texts() -> NDArray[np.bytes_]:
    """The four genotype columns of each packed byte."""
    shifts = (0, 2, 4, 6)
    return np.array(
        ["".join(f"\t{_GT[byte >> s & 3]}" for s in shifts) for byte in range(256)], "S"
    )


@cache
def _dosage_texts() -> NDArray[np.bytes_]:
    """The genotype column of each step from 0 to 2, then that of a missing dosage."""
    calls = [_GT[HOM_OTHER], _GT[HET], _GT[HOM_EFFECT]]
    dosages = (step / _DOSAGE_STEPS for step in range(2 * _DOSAGE_STEPS + 1))
    return np.array([*(f"\t{calls[round(d)]}:{d:g}" for d in dosages), "\t./.:."], "S")
