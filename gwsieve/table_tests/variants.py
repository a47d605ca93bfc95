"""Variants as columns of a table (--snp)."""

import logging
from collections.abc import Collection, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Bools
from gwsieve.cohort.ids import Ids, find_id_column
from gwsieve.cohort.records import read_records
from gwsieve.errors import InputError
from gwsieve.genotypes.fetch import Source, fetch
from gwsieve.genotypes.genome import copies_scale
from gwsieve.genotypes.karyotype import settle_genome
from gwsieve.genotypes.packing import unpack
from gwsieve.genotypes.sources import open_genotypes, requested_regions
from gwsieve.genotypes.variants import has_listed_id
from gwsieve.settings import Settings
from gwsieve.tables.column import Column
from gwsieve.tables.names import listing
from gwsieve.tables.table import Table

logger = logging.getLogger(__name__)

_SITE = ("chromosome", "position", "other_allele", "effect_allele")


def variant_columns(
    table: Table, taken: Collection[int], names: Sequence[str], settings: Settings
) -> list[Column]:
    """Each variant's copies of the effect allele in each row; missing without a call.

    A name is a variant's ID or its ``chrom:pos:ref:alt``. The `taken` columns hold no sample IDs.
    """
    files = open_genotypes(settings)
    regions = requested_regions(settings, files)
    genotyped = [Ids.of(file.samples) for file in files]
    records = read_records(table, find_id_column(table, settings.id_column, taken, genotyped), [])
    for ids in genotyped:
        ids.require_unique()
    rows_in = [records.rows_of(ids) for ids in genotyped]
    sexes = [
        records.fill_sex(file.samples.sex, rows) for file, rows in zip(files, rows_in, strict=True)
    ]
    sources = [Source(block, k) for k, file in enumerate(files) for block in file.plan(regions)]
    if sources:
        genome, sources = settle_genome(settings, files, sources, sexes)
    found: dict[str, tuple[str, Column]] = {}
    for number, batch in fetch(sources, regions, select=partial(_is_named, names)):
        rows, variants = rows_in[number], batch.variants
        scales = np.array([copies_scale(kind) for kind in genome.kinds(variants)])
        copies = unpack(batch.genotypes, len(rows)) / scales[:, None]
        for variant_id, site, dosages in zip(
            variants["variant_id"].to_pylist(), _sites(variants).to_pylist(), copies, strict=True
        ):
            values = np.full(len(records.ids.iid), np.nan)
            values[rows[rows >= 0]] = dosages[rows >= 0]
            for name in {variant_id, *variant_id.split(";"), site}.intersection(names):
                if name in found:
                    raise InputError(
                        f"--snp {name} matches several variants: {found[name][0]} and {site}. "
                        "Name one of them in that form, or remove the duplicate."
                    )
                logger.info("%s counts copies of ALT at %s", name, site)
                cells = pa.array(values, from_pandas=True)
                found[name] = site, Column(name, cells, table.header.source, table.locate)
    if absent := [name for name in names if name not in found]:
        raise InputError(
            f"There is no variant {listing(absent)} in {listing(f.paths[0] for f in files)}"
            f"{' within --region' if regions else ''}. Give its ID as the file spells it, "
            "or chrom:pos:ref:alt."
        )
    return [found[name][1] for name in names]


def _is_named(names: Sequence[str], variants: pa.Table) -> Bools:
    wanted = pa.array(names, pa.string())
    named = has_listed_id(variants, wanted)
    if any(":" in name for name in names):
        named |= pc.is_in(_sites(variants), wanted).to_numpy(zero_copy_only=False)
    return named


def _sites(variants: pa.Table) -> pa.Array:
    return pc.binary_join_element_wise(*(variants[part].cast(pa.string()) for part in _SITE), ":")
