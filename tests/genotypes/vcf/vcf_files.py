"""Write one VCF text in every container, and read a file back whole."""

import gzip
import struct
from dataclasses import dataclass

import deflate
import numpy as np
import pysam
import pysam.bcftools

from gwsieve.genotypes.packing import unpack
from gwsieve.genotypes.regions import in_regions
from gwsieve.genotypes.vcf import open_vcf

FORMS = ["text", "gzip", "bgzip", "bcf", "raw bcf"]
META = [
    "##fileformat=VCFv4.3",
    *(f"##contig=<ID={name}>" for name in ["1", "2", "chr3", "X"]),
    '##INFO=<ID=DP,Number=1,Type=Integer,Description="Depth, not ID=GT,IDX=0">',
    '##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Depth">',
    '##FORMAT=<ID=GP,Number=G,Type=Float,Description="Probabilities">',
    '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
    '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">',
    '##FORMAT=<ID=HDS,Number=.,Type=Float,Description="Haploid dosages">',
    '##FORMAT=<ID=FT,Number=1,Type=String,Description="Filter">',
]


def line(keys, columns, alt="C", chromosome="1", position=100, name="."):
    site = [chromosome, str(position), name, "A", alt, ".", ".", "DP=3", keys]
    return "\t".join([*site, *(columns.split() if isinstance(columns, str) else columns)])


def vcf_text(lines, meta=META, samples=None):
    samples = samples or [f"s{i}" for i in range(lines[0].count("\t") - 8)]
    columns = "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *samples])
    return "\n".join([*meta, columns, *lines, ""]).encode()


def bgzip_members(data, member_bytes=0xFF00):
    members = []
    for at in range(0, len(data), member_bytes):
        body = deflate.gzip_compress(data[at : at + member_bytes], 1)[10:]
        members.append(b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\6\0BC\2\0")
        members[-1] += struct.pack("<H", len(body) + 17) + body
    return [*members, b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\6\0BC\2\0\x1b\0\3" + bytes(9)]


def write(folder, text, form="text", member_bytes=0xFF00):
    """The file's name never tells its form."""
    path = folder / "genotypes"
    path.write_bytes(text)
    if form.endswith("bcf"):
        with (
            pysam.VariantFile(path) as source,
            pysam.VariantFile(folder / "bcf", "wb", header=source.header) as target,
        ):
            for record in source:
                target.write(record)
        text = gzip.decompress((folder / "bcf").read_bytes())
    if form in ("bgzip", "bcf"):
        text = b"".join(bgzip_members(text, member_bytes))
    path.write_bytes(gzip.compress(text) if form == "gzip" else text)
    return path


def index(path, kind="csi"):
    pysam.bcftools.index("--force", f"--{kind}", str(path))
    return path


@dataclass
class Content:
    variants: list[tuple]
    dosages: np.ndarray
    dtypes: set


def read(path, dosage="auto", block_size=None, regions=(), select=None):
    file = open_vcf(path, dosage)
    n_samples = len(file.samples.iid)
    variants, rows, dtypes = [], [np.empty((0, n_samples))], set()
    for block in file.plan(regions, block_size):
        for batch in block.read(select or (lambda table: in_regions(table, regions))):
            assert len(batch.variants) == len(batch.genotypes) > 0
            assert batch.genotypes.flags.c_contiguous
            variants += [tuple(row.values()) for row in batch.variants.to_pylist()]
            rows.append(unpack(batch.genotypes, n_samples).copy())
            dtypes.add(batch.genotypes.dtype.name)
    return Content(variants, np.concatenate(rows), dtypes)


def random_study(n_variants, n_samples, seed=0, chromosomes=("1", "2", "chr3")):
    """Sorted lines of plain calls, often with repeated positions, and their dosages."""
    rng = np.random.default_rng(seed)
    copies = rng.integers(0, 3, (n_variants, n_samples))
    positions = 1 + np.cumsum(rng.choice([0, 1, 900, 20_000], n_variants))
    calls = np.array(["0/0", "0|1", "1/1"])[copies]
    return [
        line("GT", calls[k], "C", chromosomes[k * len(chromosomes) // n_variants], at, f"v{k}")
        for k, at in enumerate(positions)
    ], copies
