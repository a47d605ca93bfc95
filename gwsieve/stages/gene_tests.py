"""One p-value for each gene that a scan names, from those of its variants.

Their harmonic mean needs no estimate of LD: it is the variants' own p-value where they all agree,
and close to Bonferroni's where one stands out from independent others.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.engine.run import Run
from gwsieve.genotypes.genes import named_genes
from gwsieve.results.genes import GENE_TEST_SCHEMA
from gwsieve.results.reader import ResultsReader
from gwsieve.results.schema import GENES_FILE, RESULTS_FILE
from gwsieve.results.tsv import write_tsv
from gwsieve.sets.definitions import VariantSets
from gwsieve.settings import Settings
from gwsieve.stages.scan_task import p_value
from gwsieve.stats.combining import combine_log_p

_COLUMNS = ["chromosome", "position", "variant_id", "neg_log10_p"]


def join_by_gene(run: Run, settings: Settings) -> None:
    """Write genes.tsv from results.parquet."""
    if not settings.gene:
        return
    named = named_genes(settings.gene, settings.build, settings.genes)
    genes = VariantSets.of_genes(named, settings.flank)
    reader, rows = ResultsReader(run.folder.path / RESULTS_FILE), []
    for trait in reader.traits:
        variants = pa.concat_tables(
            _in_genes(table, genes) for table in reader.tables(trait, _COLUMNS)
        )
        owners, members = genes.members(variants)
        for number, gene in enumerate(genes.table.to_pylist()):
            place = {"phenotype": trait, "gene": gene["set_id"], "start": gene["position"]}
            rows.append(gene | place | _joined(variants.take(members[owners == number])))
    write_tsv(run.folder.path / GENES_FILE, [pa.Table.from_pylist(rows, GENE_TEST_SCHEMA)])


def _in_genes(table: pa.Table, genes: VariantSets) -> pa.Table:
    tested = table.filter(pc.is_valid(table["neg_log10_p"]))
    tested = tested.set_column(0, "chromosome", tested["chromosome"].cast(pa.string()))
    return tested.take(np.unique(genes.members(tested)[1]))


def _joined(variants: pa.Table) -> dict[str, Any]:
    if not len(variants):
        return {"n_variants": 0}
    each = -np.log(10) * variants["neg_log10_p"].to_numpy()
    log_p = combine_log_p(each[:, None], np.ones(len(each)))
    return {
        "n_variants": len(each),
        "p_value": p_value(log_p)[0],
        "neg_log10_p": abs(log_p[0]) / np.log(10),
        "best_variant": variants["variant_id"][each.argmin()].as_py(),
    }
