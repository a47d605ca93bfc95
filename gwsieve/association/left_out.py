"""Each trait's test on one chromosome, under the mixed model that leaves that chromosome out."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.association.crossfit import Crossfit
from gwsieve.association.null_model import NullModel
from gwsieve.association.strata import Models, Strata, Stratum
from gwsieve.mixed.model import MixedModel

WHOLE_GENOME = -1  # The group of a chromosome that has no marker to leave out.

_KEPT_VALUES = 1_000_000  # Samples times traits times chromosomes: each takes some 500 bytes.
_LEAST_KEPT = 3
_KEEPING = threading.Lock()


@dataclass(frozen=True)
class TraitFit:
    """A trait's mixed model, which is None if it would change nothing.

    `trends` has a row for each axis of ancestry that joined the null model's basis.
    """

    trends: Floats
    heritability: float
    model: MixedModel | None


class LeftOutModels:
    """`Models` under their `fits`. A chromosome's tests are made when first met, and kept a while.

    `groups` numbers the model that leaves out each chromosome, by its standard name.
    """

    def __init__(self, plain: Models, fits: Sequence[TraitFit], groups: Mapping[str, int]) -> None:
        self._plain, self.fits, self.groups = plain, fits, groups
        n_values = sum(len(cohort.ids) for cohort in plain.cohorts)
        self._most_kept = max(_KEPT_VALUES // n_values, _LEAST_KEPT) * (len(fits) + 1)
        self._kept: dict[tuple, Any] = {}
        self._nulls: dict[tuple[int, int], NullModel] = {}

    def on(self, kind: int, group: int) -> Strata:
        def make() -> Strata:
            fitted = self._plain.on(kind).traits
            traits = range(len(self.fits))
            return Strata([self.stratum(kind, group, t) if t in fitted else None for t in traits])

        return self._recent((kind, group), make)

    def stratum(self, kind: int, group: int, trait: int) -> Stratum:
        return self._recent((kind, group, trait), lambda: self._stratum(kind, group, trait))

    def _stratum(self, kind: int, group: int, trait: int) -> Stratum:
        plain, null = self._plain.on(kind).traits[trait], self.null(kind, group, trait)
        method = plain.test.method
        assert isinstance(method, Crossfit)
        if null is method.null:
            return plain
        return replace(plain, test=plain.test.using(method.refitted(null)))

    def null(self, kind: int, group: int, trait: int) -> NullModel:
        plain, fit = self._plain.on(kind).traits[trait], self.fits[trait]
        method, subjects = plain.test.method, plain.test.subjects
        assert isinstance(method, Crossfit)
        rows = np.isin(self._plain.cohorts[trait].columns, subjects.columns)  # X may have fewer.
        if (kind, trait) not in self._nulls:
            null = method.null.given(fit.trends[:, rows]) if len(fit.trends) else method.null
            self._nulls[kind, trait] = null
        null = self._nulls[kind, trait]
        return null.under(fit.model.left_out(group).take(rows)) if fit.model else null

    def _recent(self, key: tuple, make: Callable[[], Any]) -> Any:
        """Two threads may make the same entry at once, which is better than one waiting."""
        found = self._kept.get(key) or make()
        with _KEEPING:
            self._kept.pop(key, None)
            self._kept[key] = found
            if len(self._kept) > self._most_kept:
                del self._kept[next(iter(self._kept))]
        return found
