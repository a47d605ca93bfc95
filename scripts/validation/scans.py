"""What the studies of scans share: simulated cohorts, and the tests run on arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy.special import stdtr

from gwsieve.arrays import Bools, Floats
from gwsieve.association.adjusted import adjust
from gwsieve.association.adjustment import Adjustment
from gwsieve.association.alleles import Filters
from gwsieve.association.calibration import calibrate
from gwsieve.association.effects import Slopes
from gwsieve.association.marker_scores import score_markers
from gwsieve.association.method import Subjects
from gwsieve.association.scanner import Scanner
from gwsieve.association.trait_test import METHODS, Tested, TraitTest
from gwsieve.genotypes.protocol import Batch
from gwsieve.stats.regressions import project_off
from gwsieve.sums.class_sums import ADDITIVE
from gwsieve.sums.feature_rows import FeatureRows
from gwsieve.variables import Trait, Variable


@dataclass(frozen=True)
class Scenario:
    """A cohort, and a way to draw a number of null variants for it."""

    trait: Trait
    covariates: Sequence[Variable]
    draw: Callable[[int], np.ndarray]
    haploid: Bools | None = None
    hidden_sex: bool = False


class OneTrait:
    """A scan of one trait, in samples that are in the genotypes' order."""

    def __init__(
        self,
        trait: Trait,
        covariates: Sequence[Variable],
        rng: np.random.Generator,
        haploid: Bools | None = None,
        hidden_sex: bool = False,
        method: str = "crossfit",
        filters: Filters = Filters(),  # noqa: B008 (frozen)
        seed: int = 0,
        effects: bool = True,
    ) -> None:
        n = len(trait.values)
        first_half = rng.permutation(n) < n // 2
        haploid = np.zeros(n, bool) if haploid is None else haploid
        subjects = Subjects(trait, np.arange(n), n, first_half, haploid, hidden_sex)
        self.method = METHODS[method].fit(subjects, Adjustment(covariates, trait), seed)
        if not effects:  # Least squares is quicker than odds and hazard ratios that nobody reads.
            self.method.estimator = Slopes(self.method.null, self.method.null.residual.std())
        self._test = TraitTest(subjects, self.method, filters)
        self._scanner = Scanner({0: self._test})

    def calibrate(self, markers: np.ndarray) -> None:
        """Calibrate at these variants, taken to lie on 20 chromosomes in turn."""
        test, stretches = self._test, np.arange(len(markers)) * 20 // len(markers)
        (scores,) = score_markers([self.method], test.columns, test.n_samples, [markers])
        calibration = calibrate(scores, self.method.owners, stretches)
        self.method = self.method.refitted(replace(self.method.null, calibration=calibration))
        self._scanner = Scanner({0: test.using(self.method)})

    def test(self, genotypes: np.ndarray, first_position: int = 1) -> Tested:
        """`split` draws each variant's halves from its position."""
        same = {"chromosome": "1", "effect_allele": "A", "other_allele": "G"}
        variants = {name: pa.repeat(value, len(genotypes)) for name, value in same.items()}
        variants["position"] = first_position + np.arange(len(genotypes))
        return self._scanner.test(Batch(pa.table(variants), genotypes))[0]


def least_squares(trait: Trait, covariates: Sequence[Variable]) -> Callable[[np.ndarray], Floats]:
    """The t-test of the additive coding that a linear scan makes; for survival, on the events."""
    n = len(trait.values)
    basis = Adjustment(covariates, trait).basis
    residual = project_off(basis, trait.values if trait.event is None else trait.event * 1.0)
    rows = FeatureRows([*basis, residual / np.linalg.norm(residual)], np.arange(n), n)
    freedom = n - len(basis) - 1

    def test(genotypes: np.ndarray) -> Floats:
        sums = rows.class_sums(genotypes)
        fit = adjust(sums, ADDITIVE, len(basis))
        share = sums.centred(ADDITIVE, len(basis)) ** 2 / np.where(fit.collinear, np.nan, fit.left)
        return 2 * stdtr(freedom, -np.sqrt(freedom * share / (1 - share)))

    return test
