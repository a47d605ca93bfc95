"""What the studies of scans share: simulated cohorts, and the tests run on arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from gwsieve.arrays import Bools, Floats
from gwsieve.association.adjusted import adjust
from gwsieve.association.null_model import covariate_basis
from gwsieve.association.scanner import Scanner
from gwsieve.association.trait_test import Keys, Tested, TraitTest
from gwsieve.stats.regressions import project_off
from gwsieve.sums.class_sums import ADDITIVE, FeatureRows
from gwsieve.variables import Trait, Variable, design_matrix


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
        **options: object,
    ) -> None:
        n = len(trait.values)
        options["first_half"] = rng.permutation(n) < n // 2
        options["haploid"] = np.zeros(n, bool) if haploid is None else haploid
        test = TraitTest(trait, covariates, np.arange(n), n, **options)
        self.method, self._scanner = test.method, Scanner({0: test})

    def test(self, genotypes: np.ndarray, keys: Keys | None = None) -> Tested:
        return self._scanner.test(genotypes, keys)[0]


def least_squares(trait: Trait, covariates: Sequence[Variable]) -> Callable[[np.ndarray], Floats]:
    """The t-test of the additive coding that a linear scan makes; for survival, on the events."""
    n = len(trait.values)
    basis = covariate_basis(trait, design_matrix(covariates, n))
    residual = project_off(basis, trait.values if trait.event is None else trait.event * 1.0)
    rows = FeatureRows([*basis, residual / np.linalg.norm(residual)], np.arange(n), n)
    freedom = n - len(basis) - 1

    def test(genotypes: np.ndarray) -> Floats:
        sums = rows.class_sums(genotypes)
        fit = adjust(sums, ADDITIVE, len(basis))
        share = sums.centred(ADDITIVE, len(basis)) ** 2 / np.where(fit.collinear, np.nan, fit.left)
        return 2 * stdtr(freedom, -np.sqrt(freedom * share / (1 - share)))

    return test
