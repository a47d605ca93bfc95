"""Testing a batch of variants for several traits, with as few passes over it as they allow."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from gwsieve.arrays import Bytes, Singles
from gwsieve.association.trait_test import Keys, Tested, TraitTest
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

    def test(self, genotypes: Bytes | Singles, keys: Keys | None = None) -> dict[int, Tested]:
        """Test each row of packed calls or dosages. `split` needs `keys` to draw its splits."""
        found = {}
        for each in self._passes:
            sums = each.rows.class_sums(genotypes)
            for trait, test in each.tests.items():
                found[trait] = test.test(sums.of_features(each.places[trait]), genotypes, keys)
        return found


class _Pass:
    """The distinct features of some traits, and where each trait finds its own."""

    def __init__(self, tests: Mapping[int, TraitTest]) -> None:
        self.tests, self.places = tests, {}
        distinct: dict[bytes, int] = {}
        for trait, test in tests.items():
            features, test.features = test.features, []
            contents = (feature.astype(np.float32).tobytes() for feature in features)
            self.places[trait] = np.array([distinct.setdefault(c, len(distinct)) for c in contents])
        shared = [np.frombuffer(content, np.float32) for content in distinct]
        self.rows = FeatureRows(shared, test.columns, test.n_samples)
