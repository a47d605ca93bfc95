"""genes.tsv: one p-value for each gene that a scan names."""

from pathlib import Path

import pyarrow as pa

from gwsieve.results.reader import unreadable
from gwsieve.results.schema import GENES_FILE
from gwsieve.results.tsv import read_tsv

GENE_TEST_SCHEMA = pa.schema(
    {
        "phenotype": pa.string(),
        "gene": pa.string(),
        "chromosome": pa.string(),
        "start": pa.int64(),
        "end": pa.int64(),
        "n_variants": pa.int32(),
        "p_value": pa.float64(),
        "neg_log10_p": pa.float64(),
        "best_variant": pa.string(),
    }
)


def read_gene_tests(folder: Path) -> pa.Table:
    """Empty for a scan that named no gene, or that is from before 0.3.0."""
    if not (path := folder / GENES_FILE).exists():
        return GENE_TEST_SCHEMA.empty_table()
    try:
        types = {field.name: field.type for field in GENE_TEST_SCHEMA}
        return read_tsv(path, types).select(GENE_TEST_SCHEMA.names)
    except (OSError, KeyError, pa.ArrowInvalid) as error:
        raise unreadable(path, error) from error
