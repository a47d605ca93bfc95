"""The p-values of a scan's named genes, in a sentence."""

import pyarrow.compute as pc

from gwsieve.report.chart import shorten
from gwsieve.report.wording import counted, format_p
from gwsieve.results.finished import FinishedRun, Hit
from gwsieve.results.genes import read_gene_tests
from gwsieve.results.record import TraitRecord

_MOST_NAMED = 5


def gene_finding(run: FinishedRun, trait: TraitRecord) -> str | None:
    genes = read_gene_tests(run.folder).filter(pc.field("phenotype") == trait.name)
    if not len(genes):
        return None
    best = genes.sort_by([("neg_log10_p", "descending")])[:_MOST_NAMED].to_pylist()
    more = [f"{len(genes) - len(best):,} more in genes.tsv"] * (len(genes) > len(best))
    subject = "The gene as a whole" if len(genes) == 1 else "Each gene as a whole"
    return f"{subject}, for {trait.name}: {'; '.join([*map(_result, best), *more])}."


def _result(gene: Hit) -> str:
    name = shorten(gene["gene"], 40)
    if not gene["n_variants"]:
        return f"{name} has no tested variant"
    variants = counted(gene["n_variants"], "variant")
    return f"{name} has p = {format_p(gene['neg_log10_p'])} over {variants}"
