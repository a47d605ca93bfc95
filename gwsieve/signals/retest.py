"""The scan's own test, with more columns in its null model."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from gwsieve.arrays import Bools, Bytes, Floats, Singles
from gwsieve.association.alleles import Filters
from gwsieve.association.crossfit import Crossfit
from gwsieve.association.genotype_rows import fill_missing
from gwsieve.association.method import Subjects
from gwsieve.association.null_model import NullModel
from gwsieve.association.scanner import Scanner
from gwsieve.association.trait_test import TraitTest
from gwsieve.genotypes.protocol import Batch
from gwsieve.signals.relatives import left_out_given
from gwsieve.stats.regressions import project_off
from gwsieve.stats.tails import normal_log_p, normal_score
from gwsieve.variables import standardise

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

    def widened(self, inflation: float) -> Estimate:
        """With its variance multiplied, as the rest of the genome asks."""
        if inflation == 1:
            return self
        factor, beta = math.sqrt(inflation), self.beta
        lower, upper = (beta + factor * (end - beta) for end in (self.ci_lower, self.ci_upper))
        log_p = normal_log_p(normal_score(np.array([self.log_p])) / factor)[0]
        return Estimate(beta, factor * self.standard_error, lower, upper, float(log_p))


@dataclass(frozen=True)
class Retest:
    """`null` is fitted to those of the scan's `subjects` that are `kept`, with `n_added` new rows.

    Terms come as rows over all the subjects, with NaN where a call is missing.
    """

    subjects: Subjects
    null: NullModel
    kept: Bools
    n_added: int = 0
    exhausted: bool = False

    @classmethod
    def of(cls, test: TraitTest) -> Retest:
        assert isinstance(test.method, Crossfit)
        return cls(test.subjects, test.method.null, np.ones(len(test.columns), bool))

    def given(self, terms: Floats) -> Retest:
        """Samples without a call are left out. In them a signal would stay, and echo in others."""
        kept = self.kept & ~np.isnan(terms).any(axis=0)
        null, terms = self.null.take(kept[self.kept]), terms[:, kept]
        n_before, null = len(null.basis), null.under(left_out_given(null, terms)).given(terms)
        exhausted = np.abs(null.residual).max() <= _NOISE * np.abs(self.null.residual).max()
        return Retest(
            self.subjects, null, kept, len(null.basis) - n_before, self.exhausted or bool(exhausted)
        )

    def test(self, genotypes: Bytes | Singles, *names: str, interactions: bool = False) -> Floats:
        """A row for each of the scan's statistics `names`; NaN where nothing is left to test."""
        found: dict[str, Floats] = {}
        if not self.exhausted:
            scanner = self._whole if interactions else self._main_effects
            found = scanner.test(Batch(pa.table({}), genotypes))[0].columns
        return np.array([found.get(name, np.full(len(genotypes), np.nan)) for name in names])

    def estimate(self, term: Floats, ratio: float = 1.0, widening: float = 1.0) -> Estimate:
        """Test a term as the scan would a dosage that is proportional to it.

        The mixed model's `ratio` and `widening` are 1 for a term that relatives do not share.
        """
        least, greatest = np.nanmin(term), np.nanmax(term)
        scale, retest = 2 / (greatest - least or 1), self
        dosages = np.zeros((1, self.subjects.n_samples), np.float32)
        dosages[0, self.subjects.columns] = (term - least) * scale
        if left_out := self.null.left_out:
            none = left_out.features[:0]
            left_out = replace(left_out, usual_ratio=ratio, widening=widening, features=none)
            retest = replace(self, null=self.null.under(left_out))
        found = retest.test(dosages, *EFFECT_COLUMNS, "log_p_additive")[:, 0]
        found[:-1] *= scale
        return Estimate(*found.tolist())

    def coding(self, term: Floats, copies: Floats) -> Estimate:
        """Test a coding of a variant: a mixture of its allele count and its dominance."""
        filled = fill_missing(np.array([term, copies])[:, self.kept])
        additive = np.mean(standardise(project_off(self.null.basis, filled).T).prod(axis=1)) ** 2
        factors = self.null.ratios(filled[1:])[0], self.null.widening
        estimate = self.estimate(term, *(1 + additive * (factor - 1) for factor in factors))
        return estimate.widened(1 + (1 - additive) * (self.null.calibration.dominance - 1))

    def interaction(self, term: Floats, covariate: str) -> Estimate:
        """Test the product of an allele count and a function of this covariate."""
        return self.estimate(term).widened(self.null.calibration.of_interactions([covariate])[0])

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
