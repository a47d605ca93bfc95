"""Testing a batch of variants for several traits, with as few passes over it as they allow."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence

import numpy as np

from gwsieve.arrays import Ints
from gwsieve.association.census import CensusTaker, Views
from gwsieve.association.trait_test import Tested, TraitTest
from gwsieve.genotypes.genome import Ploidy
from gwsieve.genotypes.protocol import Batch
from gwsieve.sums.feature_rows import FeatureRows

TRAITS_PER_PASS = 16  # More would only take memory.


class Scanner:
    """Tests every trait. Those with the same samples share a pass, and their covariates' sums."""

    def __init__(self, tests: Mapping[int, TraitTest]) -> None:
        by_samples = defaultdict(list)
        for trait, test in tests.items():
            by_samples[test.columns.tobytes()].append((trait, test))
        self._passes = [
            _Pass(dict(group[start : start + TRAITS_PER_PASS]))
            for group in by_samples.values()
            for start in range(0, len(group), TRAITS_PER_PASS)
        ]

    def test(
        self, batch: Batch, ploidy: Ploidy = Ploidy.BY_SEX, traits: Container[int] | None = None
    ) -> dict[int, Tested]:
        """Test these `traits`, or all."""
        found, views = {}, Views(batch, ploidy)
        for each in self._passes:
            tests = {t: test for t, test in each.tests.items() if traits is None or t in traits}
            if not tests:
                continue
            subsets = [each.census_places, *(each.places[trait] for trait in tests)]
            sums = each.rows.class_sums_of(batch.genotypes, subsets)
            census = each.census_taker.count(next(sums), views)
            for (trait, test), own in zip(tests.items(), sums, strict=True):
                found[trait] = test.test(census, each.cases.get(trait), own, batch)
        return found


class _Pass:
    """The distinct features of some traits, and where each trait finds its own."""

    def __init__(self, tests: Mapping[int, TraitTest]) -> None:
        distinct: dict[bytes, int] = {}

        def place(features: Sequence[np.ndarray]) -> Ints:
            contents = (feature.astype(np.float32).tobytes() for feature in features)
            return np.array([distinct.setdefault(content, len(distinct)) for content in contents])

        self.tests, subjects = tests, next(iter(tests.values())).subjects
        traits = {number: test.subjects.trait for number, test in tests.items()}
        cases = {number: trait.values for number, trait in traits.items() if trait.kind == "binary"}
        self.cases = {number: group for group, number in enumerate(cases, 1)}
        self.census_taker = CensusTaker(subjects, list(cases.values()))
        self.census_places = place(self.census_taker.features())
        self.places = {trait: place(test.method.features()) for trait, test in tests.items()}
        shared = [np.frombuffer(content, np.float32) for content in distinct]
        self.rows = FeatureRows(shared, subjects.columns, subjects.n_samples)
