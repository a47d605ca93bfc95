"""Testing a batch of variants for several traits, with as few passes over it as they allow."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from gwsieve.arrays import Ints
from gwsieve.association.trait_test import Tested, TraitTest
from gwsieve.genotypes.protocol import Batch
from gwsieve.sums.class_sums import FeatureRows

_TRAITS_PER_PASS = 16  # More would only take memory.


class Scanner:
    """Tests every trait. Those with the same samples share a pass, and their covariates' sums."""

    def __init__(self, tests: Mapping[int, TraitTest]) -> None:
        by_samples = defaultdict(list)
        for trait, test in tests.items():
            by_samples[test.columns.tobytes()].append((trait, test))
        self._passes = [
            _Pass(dict(group[start : start + _TRAITS_PER_PASS]))
            for group in by_samples.values()
            for start in range(0, len(group), _TRAITS_PER_PASS)
        ]

    def test(self, batch: Batch) -> dict[int, Tested]:
        found = {}
        for each in self._passes:
            sums = each.rows.class_sums(batch.genotypes)
            for trait, test in each.tests.items():
                tallies, own = map(sums.of_features, each.places[trait])
                found[trait] = test.test(tallies, own, batch)
        return found


class _Pass:
    """The distinct features of some traits, and where each trait finds its own."""

    def __init__(self, tests: Mapping[int, TraitTest]) -> None:
        distinct: dict[bytes, int] = {}

        def place(features: Sequence[np.ndarray]) -> Ints:
            contents = (feature.astype(np.float32).tobytes() for feature in features)
            return np.array([distinct.setdefault(content, len(distinct)) for content in contents])

        self.tests = tests
        self.places = {trait: list(map(place, test.features())) for trait, test in tests.items()}
        shared, any_test = (
            [np.frombuffer(c, np.float32) for c in distinct],
            next(iter(tests.values())),
        )
        self.rows = FeatureRows(shared, any_test.columns, any_test.n_samples)
