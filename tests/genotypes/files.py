"""Plain writers of each format, made from its specification, and a reader of whole files."""

import pickle
import sqlite3
import struct
import zlib
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pgenlib
import pyarrow as pa

from gwsieve.genotypes.packing import unpack
from gwsieve.genotypes.protocol import VARIANT_SCHEMA, Samples
from gwsieve.genotypes.regions import in_regions
from gwsieve.genotypes.sources import open_genotypes, requested_regions
from gwsieve.settings import make_settings


@dataclass
class Contents:
    samples: Samples
    variants: pa.Table
    dosages: np.ndarray
    forms: list[str]

    def column(self, name):
        return self.variants[name].to_pylist()


def load(keep=None, **values):
    """Read what the settings ask for as a scan would, and hold the reader to the protocol."""
    settings = make_settings(values)
    (file,) = open_genotypes(settings)
    regions, n_samples = requested_regions(settings, [file]), len(file.samples.iid)

    def select(variants):
        wanted = [keep is None or name in keep for name in variants["variant_id"].to_pylist()]
        return in_regions(variants, regions) & wanted

    tables, rows, forms = [VARIANT_SCHEMA.empty_table()], [np.empty((0, n_samples))], []
    for block in pickle.loads(pickle.dumps(file.plan(regions, settings.block_size))):
        assert block.size > 0
        for batch in block.read(select):
            assert len(batch.variants) == len(batch.genotypes) > 0
            assert batch.genotypes.flags.c_contiguous
            tables.append(batch.variants)
            rows.append(unpack(batch.genotypes, n_samples).copy())
            forms.append({"uint8": "calls", "float32": "dosages"}[batch.genotypes.dtype.name])
    return Contents(file.samples, pa.concat_tables(tables), np.concatenate(rows), forms)


def random_calls(n_variants, n_samples, seed=0):
    return np.random.default_rng(seed).choice(
        [0, 1, 2, np.nan], (n_variants, n_samples), p=[0.5, 0.25, 0.15, 0.1]
    )


def place(row):
    """Ten variants to a chromosome, at 100, 200 and so on."""
    return str(row // 10 + 1), 100 * (row % 10 + 1)


def edit(path, change):
    path = Path(path)
    path.write_bytes(change(path.read_bytes()))


def write_bed(prefix, calls, sample_major=False):
    body = bytearray([0x6C, 0x1B, not sample_major])
    for row in calls.T if sample_major else calls:
        codes = [{0: 3, 1: 2, 2: 0}.get(call, 1) for call in row]
        for first in range(0, len(codes), 4):
            body.append(sum(code << 2 * k for k, code in enumerate(codes[first : first + 4])))
    Path(f"{prefix}.bed").write_bytes(body)
    lines = ["{}\trs{row}\t0\t{}\tG\tA\n".format(*place(row), row=row) for row in range(len(calls))]
    Path(f"{prefix}.bim").write_text("".join(lines))
    lines = [f"f{i} s{i} 0 0 {i % 3} {i}.5\n" for i in range(calls.shape[1])]
    Path(f"{prefix}.fam").write_text("".join(lines))
    return prefix


def write_pvar_and_psam(prefix, alts, n_samples):
    lines = [
        "{}\t{}\trs{row}\tA\t{alt}\n".format(*place(row), row=row, alt=alt)
        for row, alt in enumerate(alts)
    ]
    Path(f"{prefix}.pvar").write_text("#CHROM\tPOS\tID\tREF\tALT\n" + "".join(lines))
    Path(f"{prefix}.psam").write_text("#IID\n" + "".join(f"s{i}\n" for i in range(n_samples)))
    return prefix


def write_pgen(prefix, dosages):
    n_variants, n_samples = dosages.shape
    values = np.nan_to_num(dosages, nan=-9).astype(np.float32)
    whole = (values % 1 == 0).all(axis=1)
    shape = f"{prefix}.pgen".encode(), n_samples, n_variants
    with pgenlib.PgenWriter(*shape, nonref_flags=False, dosage_present=not whole.all()) as out:
        for row, is_whole in zip(values, whole, strict=True):
            out.append_biallelic(row.astype(np.int8)) if is_whole else out.append_dosages(row)
    return write_pvar_and_psam(prefix, "G" * n_variants, n_samples)


def write_multi_allelic(prefix, alts):
    """Returns each ALT allele's copies."""
    rng, expected = np.random.default_rng(1), []
    path = f"{prefix}.pgen".encode()
    with pgenlib.PgenWriter(path, 40, len(alts), False, allele_ct_limit=5) as writer:
        for n_alleles in [alt.count(",") + 2 for alt in alts]:
            pairs = np.sort(rng.integers(n_alleles, size=(40, 2), dtype=np.int32))
            pairs[0] = -9
            writer.append_alleles(pairs.ravel(), allele_ct=n_alleles)
            expected += [[np.nan, *(pairs[1:] == k).sum(axis=1)] for k in range(1, n_alleles)]
    write_pvar_and_psam(prefix, alts, 40)
    return np.array(expected)


@dataclass
class Site:
    """`lists` has each sample's lists of probabilities: one, or if phased one per haplotype."""

    lists: list
    alleles: tuple = ("A", "G")
    ploidies: list | None = None
    missing: tuple = ()
    phased: bool = False
    rsid: str | None = None
    snp_id: str = ""


def called_sites(calls):
    return [
        Site(
            [[np.arange(3) == np.nan_to_num(call)] for call in row],
            missing=tuple(np.flatnonzero(np.isnan(row))),
        )
        for row in calls
    ]


def _string(text, width):
    return len(text.encode()).to_bytes(width, "little") + text.encode()


def _layout_1(site):
    values = np.array([lists[0] for lists in site.lists], float) * 32768
    values[list(site.missing)] = 0
    return values.round().astype("<u2").tobytes()


def _layout_2(site, bits):
    ploidies = site.ploidies or [2] * len(site.lists)
    values = [
        int(float(value) * (2**bits - 1)) * (sample not in site.missing)
        for sample, lists in enumerate(site.lists)
        for probabilities in lists
        for value in probabilities[:-1]
    ]
    packed = sum(value << bits * k for k, value in enumerate(values))
    return (
        struct.pack("<IHBB", len(ploidies), len(site.alleles), min(ploidies), max(ploidies))
        + bytes(ploidy + 128 * (i in site.missing) for i, ploidy in enumerate(ploidies))
        + bytes([site.phased, bits])
        + packed.to_bytes((bits * len(values) + 7) // 8, "little")
    )


def write_bgen(path, sites, *, bits=8, layout=2, compression=1, ids=True, index=False, named=True):
    n_samples = len(sites[0].lists)
    ids = [f"s{i}" for i in range(n_samples)] if ids is True else ids
    names = b"".join(_string(name, 2) for name in ids or [])
    id_block = struct.pack("<II", 8 + len(names), n_samples) + names if ids else b""
    flags = compression | layout << 2 | bool(ids) << 31
    body = struct.pack("<IIII4sI", 20 + len(id_block), 20, len(sites), n_samples, b"bgen", flags)
    body, rows = body + id_block, []
    for row, site in enumerate(sites):
        (chromosome, position), start = place(row), len(body)
        rsid = f"rs{row}" if site.rsid is None else site.rsid
        body += struct.pack("<I", n_samples) * (layout == 1)
        body += b"".join(_string(text, 2) for text in (site.snp_id, rsid, chromosome * named))
        body += struct.pack("<I", position) + struct.pack("<H", len(site.alleles)) * (layout == 2)
        body += b"".join(_string(allele, 4) for allele in site.alleles)
        data = _layout_1(site) if layout == 1 else _layout_2(site, bits)
        if compression:
            size = struct.pack("<I", len(data)) * (layout == 2)
            data = size + (zlib.compress(data) if compression == 1 else zstd(data))
        body += struct.pack("<I", len(data)) * (layout == 2 or compression > 0) + data
        rows.append((chromosome, position, start, len(body) - start))
    path.write_bytes(body)
    if index:
        with closing(sqlite3.connect(f"{path}.bgi")) as database, database:
            database.executescript(
                """CREATE TABLE Variant (chromosome, position, file_start_position, size_in_bytes);
                   CREATE TABLE Metadata (file_size, first_1000_bytes)"""
            )
            database.executemany("INSERT INTO Variant VALUES (?, ?, ?, ?)", rows)
            if index != "without metadata":
                database.execute("INSERT INTO Metadata VALUES (?, ?)", (len(body), body[:1000]))
    return path


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)
