"""summaries.json: what the report needs from the inputs, with no person's data in it."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Floats
from gwsieve.atomic import atomic_write
from gwsieve.genotypes.regions import Region
from gwsieve.results.record import read_json
from gwsieve.results.schema import SUMMARIES_FILE
from gwsieve.results.top_hits import TraitOverview


class Estimate(msgspec.Struct, frozen=True):
    """A figure for a group of `n` samples, with its 95% confidence interval."""

    label: str
    n: int
    value: float
    low: float
    high: float


class Curve(msgspec.Struct, frozen=True):
    """A group's Kaplan-Meier estimate at a few round times."""

    label: str
    n: int
    times: list[float]
    survival: list[float]


class Across(msgspec.Struct, frozen=True):
    """The effect per allele in each stratum of a covariate, or each period of follow-up.

    `centres` holds the strata's means where the covariate is continuous.
    """

    title: str
    effects: list[Estimate]
    centres: list[float] | None


class LocusSummary(msgspec.Struct, frozen=True):
    """A lead variant's summaries. A survival trait has `curves` in the place of `means`."""

    means: list[Estimate]
    curves: list[Curve]
    across: Across | None


class Gene(msgspec.Struct, frozen=True):
    name: str
    start: int
    end: int


class TraitSummaries(msgspec.Struct, frozen=True):
    """One trait's summaries.

    Attributes
    ----------
    loci : dict
        By the lead variant's rank among the top hits.
    ld : list, or None if the run is not a region
        Each variant's r² with the best one.
    """

    loci: dict[int, LocusSummary]
    ld: list[float | None] | None
    genes: list[Gene]


def write_summaries(
    folder: Path,
    overviews: Sequence[TraitOverview],
    loci: Sequence[Sequence[LocusSummary]],
    ld: Sequence[Floats | None],
    genes: pa.Table | None,
) -> None:
    """Store, for each trait, a summary for each of its overview's leads, and a region's LD."""
    content = {
        overview.name: TraitSummaries(
            loci={lead["rank"]: each for lead, each in zip(overview.leads, found, strict=True)},
            ld=None if r2 is None else np.round(r2.astype(float), 2).tolist(),
            genes=_genes_in(overview.region, genes),
        )
        for overview, found, r2 in zip(overviews, loci, ld, strict=True)
    }
    with atomic_write(folder / SUMMARIES_FILE) as temporary:
        temporary.write_bytes(msgspec.json.encode(content) + b"\n")


def read_summaries(folder: Path) -> dict[str, TraitSummaries]:
    return read_json(folder / SUMMARIES_FILE, dict[str, TraitSummaries])


def _genes_in(region: Region | None, genes: pa.Table | None) -> list[Gene]:
    if region is None or genes is None:
        return []
    inside = pc.and_(
        pc.equal(genes["chromosome"], region.chromosome),
        pc.and_(
            pc.less_equal(genes["start"], region.end), pc.greater_equal(genes["end"], region.start)
        ),
    )
    return msgspec.convert(genes.filter(inside).sort_by("start").to_pylist(), list[Gene])
