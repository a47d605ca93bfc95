"""Which variants the search for signals examines around each locus."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gwsieve.arrays import Floats, Ints
from gwsieve.association.strata import Stratum
from gwsieve.genotypes.genome import Genome
from gwsieve.genotypes.regions import canonical_chromosome
from gwsieve.results.reader import ResultsReader
from gwsieve.results.top_hits import TraitOverview
from gwsieve.stages.null_models import Analysis
from gwsieve.stages.variants import Scanned

FLANK = 500_000
_FLANKING_VARIANTS = 20  # A sparse panel's flanks reach further.
_NEAREST = 2_000
_NEAREST_WITHOUT_SIGNAL = 1_000  # Only for a plot.
_SUGGESTIVE = 3.0  # −log10 p.
_GENOTYPES_AT_ONCE = 2**28
_PLACES = pa.schema({"chromosome": pa.string(), "position": pa.int32()})


class Stretch(NamedTuple):
    """Variants that are tested in the same samples with the same model."""

    chromosome: str
    kind: int
    sample_set: int

    def stratum(self, analysis: Analysis, trait: int) -> Stratum:
        group = analysis.group(self.chromosome)
        return analysis.models[self.sample_set].stratum(trait, self.kind, group)


@dataclass(frozen=True)
class Window:
    """A locus: its `hits` as in `Loci`, and the results' `rows` to examine, by position."""

    stretch: Stretch
    hits: Ints
    rows: Ints


type Loci = dict[
    Stretch, list[Ints]
]  # Each locus as places among the trait's top hits, best first.


def stretches(
    variants: pa.Table, rows: Ints, scanned: Scanned, genome: Genome
) -> dict[Stretch, Ints]:
    """The places in `variants`, which are these `rows` of the scan, of each stretch's variants."""
    if not len(variants):
        return {}
    coded = variants["chromosome"].combine_chunks().dictionary_encode()
    spelled = [canonical_chromosome(name) for name in coded.dictionary.to_pylist()]
    names, codes = np.unique(spelled, return_inverse=True)
    sample_sets = np.array([source.sample_set for source in scanned.sources])
    keys = (
        codes[coded.indices.to_numpy()],
        genome.kinds(variants),
        sample_sets[scanned.blocks_of(rows)],
    )
    order = np.lexsort(keys)
    cuts = np.flatnonzero(np.diff(np.array(keys)[:, order]).any(axis=0)) + 1
    return {
        Stretch(str(names[keys[0][run[0]]]), int(keys[1][run[0]]), int(keys[2][run[0]])): run
        for run in np.split(order, cuts)
    }


def variants_at_once(n_samples: int) -> int:
    """How many variants a task may hold: a gigabyte of dosages, unless that is very few."""
    return max(_GENOTYPES_AT_ONCE // n_samples, 1_000)


class ScanMap:
    """Where the scan's variants lie, which is the same for every trait. Read on first use."""

    def __init__(self, reader: ResultsReader, scanned: Scanned, genome: Genome) -> None:
        self._reader, self._scanned, self._genome = reader, scanned, genome

    def windows(self, overview: TraitOverview, loci: Loci, most: int) -> Iterator[Window]:
        """Disjoint windows around `loci`, of up to `most` tested variants.

        In a scan of one region, the flanks have no end but the next locus.
        """
        significant, whole = overview.n_significant > 0, overview.region is not None
        if not (significant or whole):
            best = overview.hits["row"][:1].to_numpy()
            yield from (Window(stretch, members[0], best) for stretch, members in loci.items())
            return
        scores = np.concatenate(list(self._reader.numbers(overview.name, "neg_log10_p")))
        places = overview.hits["position"].to_numpy()
        for stretch, members in loci.items():
            rows, positions = self._stretches[stretch]
            tested = ~np.isnan(scores[rows])
            rows, positions = rows[tested], positions[tested]
            members = sorted(members, key=lambda locus: places[locus].min())
            spans = [(int(places[locus].min()), int(places[locus].max())) for locus in members]
            for locus, inside in zip(members, _flanked(positions, spans, whole), strict=True):
                distances = np.abs(positions[inside] - places[locus[0]])
                chosen = _choose(scores[rows[inside]], distances, most, significant)
                yield Window(stretch, locus, rows[inside][chosen])

    @cached_property
    def _stretches(self) -> dict[Stretch, tuple[Ints, Ints]]:
        """Each stretch's rows and their positions, in order of position."""
        tables = self._reader.tables(next(iter(self._reader.traits)), ["chromosome", "position"])
        variants = pa.concat_tables(tables).cast(_PLACES)
        positions, found = variants["position"].to_numpy().astype(np.int64), {}
        by_stretch = stretches(variants, np.arange(len(positions)), self._scanned, self._genome)
        for stretch, rows in by_stretch.items():
            rows = rows[np.argsort(positions[rows], kind="stable")]
            found[stretch] = rows, positions[rows]
        return found


def _flanked(positions: Ints, spans: Sequence[tuple[int, int]], whole: bool) -> Iterator[slice]:
    """Widen each span of the sorted `positions`, at most halfway to the next."""
    starts, ends = np.transpose(spans)
    flank = np.inf if whole else FLANK
    lows = np.minimum(
        np.searchsorted(positions, starts - flank),
        np.searchsorted(positions, starts) - _FLANKING_VARIANTS,
    )
    highs = np.maximum(
        np.searchsorted(positions, ends + flank, "right"),
        np.searchsorted(positions, ends, "right") + _FLANKING_VARIANTS,
    )
    borders = np.searchsorted(positions, (ends[:-1] + starts[1:]) / 2)
    lows, highs = np.maximum(lows, [0, *borders]), np.minimum(highs, [*borders, len(positions)])
    return map(slice, lows.tolist(), highs.tolist(), strict=True)


def _choose(scores: Floats, distances: Ints, most: int, significant: bool) -> Ints:
    """The best variants and the nearest: a signal may be hidden until the lead is allowed for."""
    nearest = np.argsort(distances, kind="stable")
    best = np.argsort(-scores, kind="stable")
    if not significant:
        return np.union1d(best[:1], nearest[:_NEAREST_WITHOUT_SIGNAL])
    nearest = nearest[: min(_NEAREST, most // 2)]
    return np.union1d(best[: max(np.sum(scores > _SUGGESTIVE), 1)][: most - len(nearest)], nearest)
