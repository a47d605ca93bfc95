"""Tables of variants."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Bools, Ints


def fill_missing_ids(variants: pa.Table) -> pa.Table:
    """Replace each ID that is ``.`` or empty with ``chrom:pos:ref:alt``."""
    ids = variants["variant_id"]
    missing = pc.or_(pc.equal(ids, "."), pc.equal(ids, ""))
    if not pc.any(missing).as_py():
        return variants
    made = pc.binary_join_element_wise(
        variants["chromosome"],
        variants["position"].cast(pa.string()),
        variants["other_allele"],
        variants["effect_allele"],
        ":",
    )
    column = variants.schema.get_field_index("variant_id")
    return variants.set_column(column, "variant_id", pc.if_else(missing, made, ids))


def has_listed_id(variants: pa.Table, listed: pa.Array) -> Bools:
    """Mark the variants whose ID is listed, or any part of an ID like ``rs1;rs2``."""
    ids = variants["variant_id"].combine_chunks()
    found = pc.is_in(ids, listed).to_numpy(zero_copy_only=False)
    if pc.any(pc.match_substring(ids, ";")).as_py():
        parts = pc.split_pattern(ids, ";")
        found[pc.list_parent_indices(parts).filter(pc.is_in(parts.flatten(), listed))] = True
    return found


def rows_of_sites(n_rows: Ints) -> tuple[Ints, Ints]:
    """For sites that take `n_rows` rows each: every row's site, and its number there from 0."""
    sites = np.repeat(np.arange(len(n_rows)), n_rows)
    return sites, np.arange(len(sites)) - (np.cumsum(n_rows) - n_rows)[sites]
