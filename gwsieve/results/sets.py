"""The tables of a run of set tests, and its top hits."""

import math
from collections import Counter
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.results.finished import FinishedRun, Hit
from gwsieve.results.reader import ResultsReader, count_values, unreadable
from gwsieve.results.record import TraitRecord
from gwsieve.results.schema import SET_VARIANTS_FILE, TOP_HITS_FILE
from gwsieve.results.top_hits import rank_column
from gwsieve.results.tsv import read_tsv

SET_STATUSES = ("ok", "no_variants", "no_rare_variants", "low_count", "collinear", "fit_failed")
SET_PARTS = ("burden", "skat", "rarest", "single", "two_hits", "by_covariate")
LEADING_SETS = 6

_FAMILY_ERROR = 0.05
_TEXT, _INTEGER, _NUMBER = pa.string(), pa.int32(), pa.float64()

SET_SCHEMA = pa.schema(
    {
        "phenotype": _TEXT,
        "set_id": _TEXT,
        "mask": _TEXT,
        "chromosome": _TEXT,
        "position": _INTEGER,
        "n": _INTEGER,
        "n_variants": _INTEGER,
        "n_collapsed": _INTEGER,
        "n_carriers": _INTEGER,
        "n_case_carriers": _INTEGER,
        "n_two_hits": _INTEGER,
        "p_value": _NUMBER,
        "neg_log10_p": _NUMBER,
        "status": _TEXT,
        **{f"p_{part}": _NUMBER for part in SET_PARTS},
        "neg_log10_p_burden": _NUMBER,
        "best_part": _TEXT,
        "best_covariate": _TEXT,
        **dict.fromkeys(["beta", "standard_error", "ci_lower", "ci_upper"], _NUMBER),
    }
)
SET_HIT_SCHEMA = pa.schema(
    [*SET_SCHEMA, ("rank", _INTEGER), ("q_value", _NUMBER), ("significant", pa.bool_())]
)
SET_VARIANT_SCHEMA = pa.schema(
    {
        "phenotype": _TEXT,
        "rank": _INTEGER,
        "set_id": _TEXT,
        "mask": _TEXT,
        "position": _INTEGER,
        "variant_id": _TEXT,
        "minor_allele": _TEXT,
        "n_variants": _INTEGER,
        "minor_allele_count": _NUMBER,
        "direction": _TEXT,
        "p_value": _NUMBER,
        "neg_log10_p": _NUMBER,
    }
)


class SetOverview:
    """What one trait's tests found. `rows` are those of `hits`, counted from the trait's first."""

    def __init__(self, reader: ResultsReader, name: str, top: int, threshold: float | None) -> None:
        counts = Counter(dict.fromkeys(SET_STATUSES, 0))
        for table in reader.tables(name, ["status"]):
            counts.update(count_values(table[0]))
        ranking = rank_column(reader, name, "neg_log10_p")
        self.name, self.status_counts = name, dict(counts)
        self.threshold = threshold or _FAMILY_ERROR / max(ranking.n, 1)
        self.lambda_gc = rank_column(reader, name, "neg_log10_p_burden").lambda_gc()
        self.inflation: dict[str, float] = {}  # `lambda_gc` is all that sets have.
        self.rows, q_values = ranking.best(top, -math.log10(self.threshold))
        hits = reader.take(name, self.rows)
        significant = hits["neg_log10_p"].to_numpy() > -math.log10(self.threshold)
        added = [np.arange(1, len(hits) + 1), q_values, significant]
        self.hits = pa.table([*hits.columns, *added], schema=SET_HIT_SCHEMA)
        self.n_significant = int(significant.sum())
        self.n_loci = len(best_of_each_set(self.hits[: self.n_significant]))

    @property
    def leading(self) -> list[int]:
        """The places in `hits` of the best significant sets or, with none, of the best of all."""
        return best_of_each_set(self.hits[: self.n_significant or 1])[:LEADING_SETS]


class FinishedSets(FinishedRun):
    """The files of a finished run of set tests. A locus is a set, with a hit for each mask."""

    @cached_property
    def hits(self) -> pa.Table:
        hits = self._read(TOP_HITS_FILE, SET_HIT_SCHEMA)
        if len(hits) != sum(trait.n_top_hits for trait in self.record.traits):
            raise unreadable(self.folder / TOP_HITS_FILE, "its rows have been changed")
        return hits

    @cached_property
    def terms(self) -> pa.Table:
        """set_variants.tsv as an Arrow table."""
        return self._read(SET_VARIANTS_FILE, SET_VARIANT_SCHEMA)

    def leads_of(self, trait: TraitRecord) -> pa.Table:
        hits = self.hits_of(trait)
        return hits.take(pa.array(best_of_each_set(hits), pa.int64()))

    def leading_sets(self, trait: TraitRecord) -> list[tuple[Hit, pa.Table]]:
        """The hits whose variants are described, each with those."""
        terms = self.terms.filter(pc.field("phenotype") == trait.name)
        return [
            (
                self.hits_of(trait)[rank - 1 : rank].to_pylist()[0],
                terms.filter(pc.field("rank") == rank),
            )
            for rank in pc.unique(terms["rank"]).to_pylist()
        ]

    def _read(self, name: str, schema: pa.Schema) -> pa.Table:
        try:
            types = {field.name: field.type for field in schema}
            return read_tsv(self.folder / name, types).select(schema.names)
        except (OSError, KeyError, pa.ArrowInvalid) as error:
            raise unreadable(self.folder / name, error) from error


def best_of_each_set(hits: pa.Table) -> list[int]:
    """For rows given best first, the place of each set's best mask."""
    firsts: dict[str, int] = {}
    for place, name in enumerate(hits["set_id"].to_pylist()):
        firsts.setdefault(name, place)
    return list(firsts.values())
