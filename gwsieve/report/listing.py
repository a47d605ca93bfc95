"""Which of a trait's hits get a row in the page."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gwsieve.report.wording import format_p
from gwsieve.results.finished import FinishedRun, Hit
from gwsieve.results.record import TraitRecord

IDENTITY = ["variant_id", "chromosome", "position", "neg_log10_p"]
_NAMED_PER_ROW = 8  # A name and a place take about this much less room than a row.


@dataclass(frozen=True)
class ListedLocus:
    """The hits of a locus that have a row, best first, out of `size`."""

    hits: list[Hit]
    size: int


@dataclass(frozen=True)
class Listing:
    """`unlisted` holds the ID, place and p of the next best hits, for the search to find."""

    loci: list[ListedLocus]
    unlisted: list[tuple[str, str, str]]

    @property
    def n_listed(self) -> int:
        return sum(len(locus.hits) for locus in self.loci)


def list_hits(run: FinishedRun, trait: TraitRecord, budget: int) -> Listing:
    """The best `budget` hits by locus. Leads get half the rows first, so no locus buries others."""
    loci, hits = run.loci_of(trait), run.hits_of(trait)
    leads = [locus[0] for locus in loci[: budget // 2]]
    rows = list(dict.fromkeys([*leads, *range(min(budget, len(hits)))]))[:budget]
    listed = dict(zip(rows, hits.take(pa.array(rows, pa.int64())).to_pylist(), strict=True))
    others = hits.take(np.setdiff1d(np.arange(len(hits)), rows)[: budget * _NAMED_PER_ROW])
    return Listing(
        [
            ListedLocus([listed[row] for row in locus if row in listed], len(locus))
            for locus in loci
            if locus[0] in listed
        ],
        [
            (hit["variant_id"], place(hit), format_p(hit["neg_log10_p"]))
            for hit in identities(others)
        ],
    )


def identities(variants: pa.Table) -> list[Hit]:
    return variants.select(IDENTITY).to_pylist()


def place(variant: Hit) -> str:
    return f"{variant['chromosome']}:{variant['position']:,}"
