"""A task's variants, read once and kept as the carriers that each trait's test needs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gwsieve.arrays import Bools, Ints
from gwsieve.genotypes.fetch import Source, fetch
from gwsieve.genotypes.genome import SINGLE_COPY, copies_scale
from gwsieve.genotypes.vcf.block import VcfBlock
from gwsieve.keeping import Recent
from gwsieve.sets.carriers import CarrierFinder, RareVariants
from gwsieve.sets.corrections import Corrections
from gwsieve.sets.set_test import SetTest
from gwsieve.settings import Settings
from gwsieve.stages.null_models import Analysis
from gwsieve.stages.sets_plan import SetTask


class Home(NamedTuple):
    """What decides a variant's null model. Chromosomes with one mixed model have one `group`."""

    sample_set: int
    kind: int
    group: int


class SetAnalysis:
    """What every worker is sent. It prepares a trait's test when a chromosome first needs it."""

    def __init__(self, analysis: Analysis, settings: Settings) -> None:
        self.analysis, self.least_count = analysis, settings.mac
        self._max_maf, self._filters = settings.max_maf, (settings.geno, settings.min_info)
        self.names = [cohort.trait.name for cohort in analysis.models[0].cohorts]
        # Threads may be on two chromosomes at once.
        self._prepared: Recent[tuple[CarrierFinder, SetTest]] = Recent(2 * len(self.names))

    def on(self, home: Home, trait: int) -> tuple[CarrierFinder, SetTest] | None:
        """None where the trait has no model, as on Y without males."""
        if trait not in self.analysis.models[home.sample_set].fitted(home.kind):
            return None
        return self._prepared.get((home, trait), partial(self._prepare, home, trait))

    def _prepare(self, home: Home, trait: int) -> tuple[CarrierFinder, SetTest]:
        stratum = self.analysis.models[home.sample_set].stratum(trait, home.kind, home.group)
        subjects, null = stratum.test.subjects, stratum.null
        haploid = subjects.haploid | (home.kind in SINGLE_COPY)
        finder = CarrierFinder(
            subjects.columns, subjects.n_samples, haploid, self._max_maf, *self._filters
        )
        return finder, SetTest(null, self._max_maf, subjects.hidden_sex, copies_scale(home.kind))


@dataclass(frozen=True)
class Gathered:
    """One trait's view of the sets of one home.

    Attributes
    ----------
    table : table
        The home's variants, of which `variants` and `corrections` tell.
    sets, members : int arrays
        Each pair of a set of the task and one of those variants, in order.
    """

    home: Home
    trait: int
    test: SetTest | None
    table: pa.Table
    variants: RareVariants | None
    corrections: Corrections | None
    sets: Ints
    members: Ints


def gather(state: SetAnalysis, task: SetTask, traits: Sequence[int]) -> Iterator[Gathered]:
    """A set belongs to the home of most of its variants, and loses any others."""
    tables: dict[Home, list[pa.Table]] = defaultdict(list)
    found: dict[tuple[Home, int], list[tuple[RareVariants, Corrections]]] = defaultdict(list)
    tests: dict[tuple[Home, int], SetTest] = {}

    def select(variants: pa.Table) -> Bools:
        marked = np.zeros(len(variants), bool)
        marked[task.sets.members(variants)[1]] = True
        return marked & state.analysis.wanted(variants)

    for sample_set, batch in fetch(map(_with_phases, task.sources), select=select):
        for home, rows in _homes(batch.variants, sample_set, state.analysis):
            piece, by_samples = batch[rows], {}
            tables[home].append(piece.variants)
            for trait in traits:
                if prepared := state.on(home, trait):
                    finder, test = prepared
                    if finder.samples not in by_samples:
                        by_samples[finder.samples] = finder.find(piece.genotypes, piece.phases)
                    variants, missing = by_samples[finder.samples]
                    found[home, trait].append(
                        (variants, test.scorer.corrections(variants, missing))
                    )
                    tests[home, trait] = test

    joined = {home: pa.concat_tables(pieces) for home, pieces in tables.items()}
    pairs = [task.sets.members(table) for table in joined.values()]
    sizes = np.array([np.bincount(sets, minlength=len(task.sets)) for sets, _ in pairs])
    for number, (home, (sets, members)) in enumerate(zip(joined, pairs, strict=True)):
        at_home = sizes.argmax(axis=0)[sets] == number
        for trait in traits:
            pieces = found.pop((home, trait), [])
            yield Gathered(
                home,
                trait,
                tests.get((home, trait)),
                joined[home],
                RareVariants.stack([variants for variants, _ in pieces]) if pieces else None,
                Corrections.stack([corrections for _, corrections in pieces]) if pieces else None,
                sets[at_home],
                members[at_home],
            )


def _with_phases(source: Source) -> Source:
    if isinstance(source.block, VcfBlock):
        return replace(source, block=replace(source.block, with_phases=True))
    return source


def _homes(variants: pa.Table, sample_set: int, analysis: Analysis) -> Iterator[tuple[Home, slice]]:
    kinds, names = analysis.genome.kinds(variants), variants["chromosome"]
    codes = names.combine_chunks().dictionary_encode().indices.to_numpy()
    cuts = np.flatnonzero(np.diff(kinds) | np.diff(codes)) + 1
    for start, stop in pairwise([0, *cuts.tolist(), len(variants)]):
        group = analysis.group(names[start].as_py())
        yield Home(sample_set, int(kinds[start]), group), slice(start, stop)
