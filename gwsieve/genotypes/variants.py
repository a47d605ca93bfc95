"""Tables of variants."""

import pyarrow as pa
import pyarrow.compute as pc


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
