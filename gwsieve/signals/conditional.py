"""A locus's variants, tested again given some of them."""

from collections.abc import Mapping, Sequence

import numpy as np

from gwsieve.arrays import Bools, Floats, Ints
from gwsieve.association.beyond_additive import AddedTerms
from gwsieve.association.crossfit import MODEL_WEIGHTS
from gwsieve.association.directions import SMALLEST_GROUP
from gwsieve.association.score_columns import TIME
from gwsieve.genetic_models import MODELS
from gwsieve.signals.linkage import Linkage, genotype_columns
from gwsieve.signals.retest import EFFECT_COLUMNS, Estimate, Retest
from gwsieve.stats.combining import combine_log_p
from gwsieve.stats.tails import normal_log_p, normal_score

PLAINLY_ADDED = np.log(1e-3)
UNREMARKABLE = np.log(0.005)
_COULD_MATTER = np.log(1e-3)
_SMALL_SHIFT, _SMALL_OVERLAP = 0.2, 0.02
_INTERACTION = MODELS.index("interaction")
_UNEVEN_MISSINGNESS = np.log(1e-4)
_WORTH_TESTING = 4  # A rough chi-square.


class Locus:
    """The variants of `linkage`. `scan` has their `log_p`, `log_p_interaction` and effects."""

    def __init__(self, linkage: Linkage, retest: Retest, scan: Mapping[str, Floats]) -> None:
        self.linkage, self._retest = linkage, retest
        self.log_p, self.log_p_interaction = scan["log_p"], scan["log_p_interaction"]
        self._effects = np.array([scan[name] for name in EFFECT_COLUMNS])
        scanned = np.vstack([self._effects, self.log_p]), np.ones(len(linkage), bool)
        self._known = {frozenset[int](): scanned}
        self._interactions: dict[int, list[str | None]] = {}
        self._last: tuple[frozenset[int], Retest] = frozenset(), retest

    def given(self, variants: Sequence[int]) -> Retest:
        """The test given these variants' whole genotypes, and any plain interaction of theirs."""
        if (key := frozenset(variants)) != self._last[0]:
            terms = [term for variant in sorted(key) for term in self._terms(variant)]
            self._last = key, self._retest.given(np.array(terms)) if terms else self._retest
        return self._last[1]

    def log_p_given(self, variants: Sequence[int], rows: Ints) -> Floats:
        """The overall log p of `rows`; NaN for one that `variants` leave nothing of."""
        return self._statistics(variants, rows)[-1]

    def additive_effect(self, variant: int, others: Sequence[int]) -> Estimate:
        return Estimate(*self._statistics(others, np.array([variant]))[:, 0].tolist())

    def missingness_follows_trait(self, variant: int) -> bool:
        """Whether having no call is itself associated with the trait, by the scan's test."""
        count, total = self.linkage.missing[variant]
        if count < SMALLEST_GROUP or total**2 < _WORTH_TESTING * count:
            return False
        missing = np.isnan(self.linkage.dosages(variant))
        return self._retest.estimate(missing * 1.0).log_p < _UNEVEN_MISSINGNESS

    def _statistics(self, variants: Sequence[int], rows: Ints) -> Floats:
        """The rows of `EFFECT_COLUMNS` and the overall log p, given `variants`."""
        if (key := frozenset(variants)) not in self._known:
            self._known[key] = self._barely_moved(variants)
        statistics, known = self._known[key]
        if len(new := rows[~known[rows]]):
            statistics[:, new], known[new] = self._test(variants, new), True
        return statistics[:, rows]

    def _barely_moved(self, variants: Sequence[int]) -> tuple[Floats, Bools]:
        """The scan's statistics, moved as least squares' are, and where the move is small.

        Least squares may misjudge a move by a tenth, and a tenth of a small one changes nothing.
        """
        linkage = self.linkage
        (given, left), (alone, _) = linkage.screen(variants), linkage.screen([])
        shifts = np.sqrt(given) - np.sqrt(alone)
        small = (np.abs(shifts) <= _SMALL_SHIFT) & (left >= 1 - _SMALL_OVERLAP)
        small &= ~(self.log_p_interaction < _COULD_MATTER)
        beta, error, lower, upper = self._effects
        step = error * (linkage.additive_z(variants) - linkage.additive_z([]))
        log_p = normal_log_p((normal_score(self.log_p) + shifts).clip(0))
        return np.array([beta + step, error, lower + step, upper + step, log_p]), small

    def _test(self, variants: Sequence[int], rows: Ints) -> Floats:
        scanned = self.log_p_interaction[rows]
        # An unremarkable interaction adds nothing to a small p-value, so the scan's can stand.
        interactions = bool(np.any(scanned < _COULD_MATTER))
        names = [*EFFECT_COLUMNS, *(f"log_p_{model}" for model in MODELS)]
        genotypes = self.linkage.genotypes[rows]
        found = self.given(variants).test(genotypes, *names, interactions=interactions)
        effects, parts = np.split(found, [len(EFFECT_COLUMNS)])
        if not interactions:
            parts[_INTERACTION] = np.where(np.isnan(parts[0]), np.nan, scanned)
        # An effect that changes with time is no column of the basis, so its echo would remain.
        if any(TIME in self._interacting(variant) for variant in variants):
            parts[_INTERACTION] = np.nan
        return np.vstack([effects, combine_log_p(parts, MODEL_WEIGHTS)])

    def _terms(self, variant: int) -> list[Floats]:
        copies, heterozygous = genotype_columns(self.linkage.dosages(variant))
        directions = self._retest.null.directions
        along = [d.values for d in directions if d.covariate in self._interacting(variant)]
        return [copies, heterozygous, *(copies * values for values in along)]

    def _interacting(self, variant: int) -> list[str | None]:
        if variant not in self._interactions:
            added = {}
            if self.log_p_interaction[variant] < UNREMARKABLE:
                added = AddedTerms(self._retest.null, self.linkage.dosages(variant)).interactions()
            plain = [name for name, (log_p, _) in added.items() if log_p < PLAINLY_ADDED]
            self._interactions[variant] = plain
        return self._interactions[variant]
