"""Each trait's best variants, and the figures that describe its scan."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Ints
from gwsieve.genotypes.genes import nearest_genes
from gwsieve.genotypes.regions import Region, canonical_chromosome
from gwsieve.results.inflation import part_inflation
from gwsieve.results.ranking import Ranking
from gwsieve.results.reader import ResultsReader, count_values
from gwsieve.results.schema import COLUMN_TYPES, STATUSES, TOP_HITS_FILE
from gwsieve.results.tsv import write_tsv

GENOME_WIDE = 5e-8
LOCUS_REACH = 500_000
MAX_REGION_BASES = 5_000_000
MAX_REGION_ROWS = 50_000
_FROM_GENOTYPES = ("p_beyond_additive", "locus", "signal", "pip", "flags")
_MAX_ROWS_HELD = 1_000_000  # A longer column is read again for each pass.


@dataclass(frozen=True)
class TraitOverview:
    """What one trait's scan found.

    Attributes
    ----------
    lambda_gc : float, or None if no variant was tested
    hits : table
        Best first: the columns of top_hits.tsv, and `row`, counted from the trait's first.
    region : Region or None
        The stretch that holds every variant, if it is short enough for one regional plot.
    """

    name: str
    status_counts: dict[str, int]
    threshold: float
    lambda_gc: float | None
    inflation: dict[str, float]
    hits: pa.Table
    region: Region | None

    @property
    def n_significant(self) -> int:
        return int(self.hits["significant"].to_numpy().sum())

    @property
    def n_loci(self) -> int:
        """The number of loci with a significant variant."""
        return len(self.hits["locus"][: self.n_significant].unique())

    def filled(self, **columns: Sequence | np.ndarray | pa.Array) -> TraitOverview:
        """Fill in some of the columns that need genotypes. None and NaN are null."""
        hits = self.hits
        for name, values in columns.items():
            column = pa.array(values, COLUMN_TYPES[name], from_pandas=True)
            hits = hits.set_column(hits.schema.get_field_index(name), name, column)
        return replace(self, hits=hits)


def find_top_hits(
    parquet: Path, top: int, threshold: float | None, genes: pa.Table | None
) -> list[TraitOverview]:
    """For each trait, find every variant under `threshold` and at least the best `top`."""
    reader = ResultsReader(parquet)
    return [_overview(reader, trait, top, threshold, genes) for trait in reader.traits]


def write_top_hits(folder: Path, overviews: Sequence[TraitOverview]) -> None:
    hits = pa.concat_tables(each.hits for each in overviews).drop_columns("row")
    write_tsv(folder / TOP_HITS_FILE, [hits.combine_chunks()])


def rank_column(reader: ResultsReader, trait: str, column: str) -> Ranking:
    n_rows = len(reader.traits[trait])
    if n_rows > _MAX_ROWS_HELD:
        return Ranking(partial(reader.numbers, trait, column), n_rows)
    held = list(reader.numbers(trait, column))
    return Ranking(partial(iter, held), n_rows)


def nearby_leads(hits: pa.Table) -> Ints:
    """For variants given best first, the index of the best lead within reach of each.

    A variant with no lead within reach becomes one. This groups the hits that are not significant,
    and all those of a folder from before 0.3.0.
    """
    chromosomes, positions = places(hits)
    # Leads are over a reach apart, so a window that wide holds at most one.
    lead_in: dict[tuple[str, int], int] = {}
    leads = np.empty(len(positions), np.int64)
    for index, (chromosome, position) in enumerate(zip(chromosomes, positions, strict=True)):
        window = position // LOCUS_REACH
        near = [lead_in.get((chromosome, window + step), index) for step in (-1, 0, 1)]
        leads[index] = min(
            (lead for lead in near if abs(positions[lead] - position) <= LOCUS_REACH), default=index
        )
        if leads[index] == index:
            lead_in[chromosome, window] = index
    return leads


def _overview(
    reader: ResultsReader, trait: str, top: int, threshold: float | None, genes: pa.Table | None
) -> TraitOverview:
    counts = Counter(dict.fromkeys(STATUSES, 0))
    for table in reader.tables(trait, ["status"]):
        counts.update(count_values(table[0]))
    overall = rank_column(reader, trait, "neg_log10_p")
    threshold = threshold or max(GENOME_WIDE, 0.05 / max(overall.n, 1))
    rows, q_values = overall.best(top, -math.log10(threshold))

    hits = reader.take(trait, rows)
    significant = hits["neg_log10_p"].to_numpy() > -math.log10(threshold)
    added = {
        "rank": np.arange(1, len(rows) + 1),
        "q_value": q_values,
        "significant": significant,
        **dict.fromkeys(_FROM_GENOTYPES, [None] * len(rows)),
    }
    if genes is not None:
        added["nearest_gene"] = nearest_genes(genes, *places(hits))
    for name, values in added.items():
        hits = hits.append_column(name, pa.array(values, COLUMN_TYPES[name]))
    hits = hits.append_column("row", pa.array(rows))

    additive = "neg_log10_p_additive"
    calibrated = rank_column(reader, trait, additive) if additive in hits.column_names else overall
    return TraitOverview(
        name=trait,
        status_counts=dict(counts),
        threshold=threshold,
        lambda_gc=calibrated.lambda_gc(),
        inflation=part_inflation(reader, trait),
        hits=hits,
        region=_region(reader, trait) if len(rows) else None,
    )


def places(hits: pa.Table) -> tuple[list[str], list[int]]:
    """Each variant's canonical chromosome, and its position."""
    spelled = hits["chromosome"].to_pylist()
    canonical = {name: canonical_chromosome(name) for name in set(spelled)}
    return [canonical[name] for name in spelled], hits["position"].to_pylist()


def _region(reader: ResultsReader, trait: str) -> Region | None:
    if len(reader.traits[trait]) > MAX_REGION_ROWS:
        return None
    table = pa.concat_tables(reader.tables(trait, ["chromosome", "position"]))
    names = {canonical_chromosome(name) for name in count_values(table["chromosome"])}
    start, end = pc.min_max(table["position"]).as_py().values()
    if len(names) > 1 or end - start > MAX_REGION_BASES:
        return None
    return Region(names.pop(), start, end)
