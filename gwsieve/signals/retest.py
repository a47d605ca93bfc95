"""The scan's own test, with more columns in its null model."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from gwsieve.arrays import Bools, Bytes, Floats, Singles
from gwsieve.association.alleles import Filters
from gwsieve.association.crossfit import Crossfit
from gwsieve.association.method import Subjects
from gwsieve.association.null_model import NullModel
from gwsieve.association.scanner import Scanner
from gwsieve.association.trait_test import TraitTest
from gwsieve.genotypes.protocol import Batch

EFFECT_COLUMNS = ("beta", "standard_error", "ci_lower", "ci_upper")
_NO_FILTERS = Filters(mac=0, geno=1)
_NOISE = 1e-6  # Of the scan's residual: under it, the added columns explain the trait completely.


@dataclass(frozen=True)
class Estimate:
    """A term's coefficient with its 95% interval, and its p-value."""

    beta: float
    standard_error: float
    ci_lower: float
    ci_upper: float
    log_p: float


@dataclass(frozen=True)
class Retest:
    """`null` is fitted to those of the scan's `subjects` that are `kept`.

    Terms come as rows over all the subjects, with NaN where a call is missing.
    """

    subjects: Subjects
    null: NullModel
    kept: Bools
    exhausted: bool = False

    @classmethod
    def of(cls, test: TraitTest) -> "Retest":
        assert isinstance(test.method, Crossfit)
        return cls(test.subjects, test.method.null, np.ones(len(test.columns), bool))

    def given(self, terms: Floats) -> "Retest":
        """Samples without a call are left out. In them a signal would stay, and echo in others."""
        kept = self.kept & ~np.isnan(terms).any(axis=0)
        null = self.null.take(kept[self.kept]).given(terms[:, kept])
        exhausted = np.abs(null.residual).max() <= _NOISE * np.abs(self.null.residual).max()
        return Retest(self.subjects, null, kept, self.exhausted or bool(exhausted))

    def test(self, genotypes: Bytes | Singles, *names: str, interactions: bool = False) -> Floats:
        """A row for each of the scan's statistics `names`; NaN where nothing is left to test."""
        found: dict[str, Floats] = {}
        if not self.exhausted:
            scanner = self._whole if interactions else self._main_effects
            found = scanner.test(Batch(pa.table({}), genotypes))[0].columns
        return np.array([found.get(name, np.full(len(genotypes), np.nan)) for name in names])

    def estimates(self, terms: Floats) -> list[Estimate]:
        """Test each term alone, as the scan would a dosage that is proportional to it."""
        least = np.nanmin(terms, axis=1, keepdims=True)
        reach = np.nanmax(terms, axis=1, keepdims=True) - least
        scales = 2 / np.where(reach > 0, reach, 1)
        dosages = np.zeros((len(terms), self.subjects.n_samples), np.float32)
        dosages[:, self.subjects.columns] = (terms - least) * scales
        found = self.test(dosages, *EFFECT_COLUMNS, "log_p_additive")
        found[:-1] *= scales.T
        return [Estimate(*each) for each in found.T.tolist()]

    @cached_property
    def _whole(self) -> Scanner:
        return self._scanner(self.null)

    @cached_property
    def _main_effects(self) -> Scanner:
        """Several times quicker to set up."""
        return self._scanner(replace(self.null, directions=()))

    def _scanner(self, null: NullModel) -> Scanner:
        whole, kept = self.subjects, self.kept
        subjects = replace(
            whole, trait=null.trait, columns=whole.columns[kept], haploid=whole.haploid[kept]
        )
        method = Crossfit(null, subjects.columns, subjects.n_samples, subjects.hidden_sex)
        return Scanner({0: TraitTest(subjects, method, _NO_FILTERS)})
