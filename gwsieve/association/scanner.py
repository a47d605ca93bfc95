"""Testing a batch of variants for several traits, with as few passes over it as they allow."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from gwsieve.arrays import Ints
from gwsieve.association.census import CensusTaker, Views
from gwsieve.association.trait_test import Tested, TraitTest
from gwsieve.genotypes.genome import Ploidy
from gwsieve.genotypes.protocol import Batch
from gwsieve.sums.feature_rows import SharedRows


class Scanner:
    """Tests every trait. Those with the same samples share a pass, and their covariates' sums."""

    def __init__(self, tests: Mapping[int, TraitTest]) -> None:
        groups = by_samples({trait: test.columns for trait, test in tests.items()})
        self._passes = [_Pass({trait: tests[trait] for trait in group}) for group in groups]

    def test(self, batch: Batch, ploidy: Ploidy = Ploidy.BY_SEX) -> dict[int, Tested]:
        found, views = {}, Views(batch, ploidy)
        for each in self._passes:
            sums = each.rows.class_sums(batch.genotypes)
            census = each.census_taker.count(next(sums), views)
            for (trait, test), own in zip(each.tests.items(), sums, strict=True):
                found[trait] = test.test(census, each.cases.get(trait), own, batch)
        return found


def by_samples(columns: Mapping[int, Ints]) -> Iterable[list[int]]:
    """Group the traits whose samples are the same."""
    groups = defaultdict(list)
    for trait, own in columns.items():
        groups[own.tobytes()].append(trait)
    return groups.values()


class _Pass:
    """The features of a census, then those of each trait."""

    def __init__(self, tests: Mapping[int, TraitTest]) -> None:
        self.tests, subjects = tests, next(iter(tests.values())).subjects
        traits = {number: test.subjects.trait for number, test in tests.items()}
        cases = {number: trait.values for number, trait in traits.items() if trait.kind == "binary"}
        self.cases = {number: group for group, number in enumerate(cases, 1)}
        self.census_taker = CensusTaker(subjects, list(cases.values()))
        features = [self.census_taker.features(), *(t.method.features() for t in tests.values())]
        self.rows = SharedRows(features, subjects.columns, subjects.n_samples)
