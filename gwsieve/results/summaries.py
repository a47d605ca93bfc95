"""summaries.json: what the report needs from the inputs, with no person's data in it."""

from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.atomic import atomic_write
from gwsieve.genotypes.regions import Region
from gwsieve.results.record import read_json
from gwsieve.results.schema import SUMMARIES_FILE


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


class Neighbourhood(msgspec.Struct, frozen=True):
    """What the regional plot of a locus adds to the results. Rows count from the trait's first.

    Attributes
    ----------
    anchors : list of int
        The rows of the locus's signals or, if it has none, of its best variant.
    rows, closest, r2 : lists
        The variants examined, the anchor that each is most linked to, and their r².
    credible : list of int
        The rows in any of the signals' credible sets.
    """

    anchors: list[int]
    rows: list[int]
    closest: list[int]
    r2: list[float]
    credible: list[int]
    genes: list[Gene]


class TraitSummaries(msgspec.Struct, frozen=True):
    """The summaries of one trait's leading loci.

    Attributes
    ----------
    loci : dict
        For a locus without signals, by its best variant's rank among the top hits.
    signals, neighbourhoods : dict
        By the label of the signal, and of the locus.
    is_region, genes
        Whether all the run's variants fit one regional plot, and the genes there.
    ld : list or None
        Only in a region's folder from before 0.3.0: each variant's r² with the best one.
    """

    loci: dict[int, LocusSummary]
    genes: list[Gene]
    signals: dict[str, LocusSummary] = {}
    neighbourhoods: dict[str, Neighbourhood] = {}
    is_region: bool = False
    ld: list[float | None] | None = None


def write_summaries(folder: Path, summaries: dict[str, TraitSummaries]) -> None:
    with atomic_write(folder / SUMMARIES_FILE) as temporary:
        temporary.write_bytes(msgspec.json.encode(summaries) + b"\n")


def read_summaries(folder: Path) -> dict[str, TraitSummaries]:
    return read_json(folder / SUMMARIES_FILE, dict[str, TraitSummaries])


def genes_in(region: Region | None, genes: pa.Table | None) -> list[Gene]:
    if region is None or genes is None:
        return []
    inside = pc.and_(
        pc.equal(genes["chromosome"], region.chromosome),
        pc.and_(
            pc.less_equal(genes["start"], region.end), pc.greater_equal(genes["end"], region.start)
        ),
    )
    return msgspec.convert(genes.filter(inside).sort_by("start").to_pylist(), list[Gene])
