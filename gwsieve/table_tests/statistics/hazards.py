"""What a Cox model says of the tested columns: hazard ratios, and where one ratio is too simple."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from gwsieve.arrays import Floats
from gwsieve.stats.cox import CoxModel
from gwsieve.stats.quadratic import SMALLEST_P, whitener
from gwsieve.stats.risk_sets import RiskSets
from gwsieve.table_tests import LEVEL
from gwsieve.table_tests.statistics.groups import sorted_levels
from gwsieve.table_tests.statistics.numbered import as_categories
from gwsieve.table_tests.statistics.result import Z_95, Band, quantile_rows
from gwsieve.table_tests.statistics.splines import spline_bends
from gwsieve.variables import Trait, Variable, design_matrix, independent_columns, standardise

_FOLLOW_UP_DRAWN = 0.97  # Of the event times. The last few would stretch the axis for nothing.
# Where the likelihood has no maximum, the standard error dwarfs both the estimate and any real
# effect over the column's range. An outlier can cause the second alone.
_FLAT_Z, _FLAT_ERROR = 0.05, 100.0


@dataclass(frozen=True)
class HazardRatio:
    """A term's effect in a Cox model of all tested and adjusting columns, with Efron's ties.

    Attributes
    ----------
    term : str
        A number's name, with the ratio per unit, or ``column=level``, against `reference`.
    ci_lower, ci_upper : float
        Wald's 95% interval.
    direction : {"higher", "lower"}
        The hazard at a larger value, or in the level.
    penalised : bool
        The likelihood has no maximum, as for a level without events. The estimate then adds half
        an event, and the interval is the profile likelihood's.
    """

    term: str
    column: str
    reference: str | None
    hazard_ratio: float
    ci_lower: float
    ci_upper: float
    direction: str
    log_hazard_ratio: float
    standard_error: float
    penalised: bool


@dataclass(frozen=True)
class ShapeTests:
    """Whether a column's hazard ratios tell its whole effect. None where it cannot be tested.

    Attributes
    ----------
    p_proportional : float or None
        Small if they change over time: the score test of R's `cox.zph`.
    p_curve : float or None
        For a number, small if a spline fits better than a straight line in the log hazard.
    """

    column: str
    p_proportional: float | None
    p_curve: float | None


class _Term(NamedTuple):
    name: str
    variable: Variable
    reference: str | None
    values: Floats


class HazardModel:
    """The plain model that a paper reports: a slope for each number, and a ratio for each level."""

    def __init__(self, trait: Trait, tested: Sequence[Variable], adjust: Sequence[Variable]):
        self._trait, self._tested = trait, tested
        terms = [term for variable in tested for term in _terms(variable, trait)]
        adjusters = design_matrix(as_categories(adjust), len(trait.values)).matrix
        x = standardise(np.column_stack([adjusters, *(term.values for term in terms)]))
        kept = independent_columns(x.T @ x / len(x))
        places = (np.cumsum(kept) - 1).tolist()
        first = adjusters.shape[1]
        self._terms = {places[i]: term for i, term in enumerate(terms, first) if kept[i]}
        self._x = x[:, kept]
        self._model = self._fit(self._x)
        self._predictor = self._x @ self._model.coefficients
        errors = self._model.standard_errors
        self._is_finite = errors * np.ptp(self._x, axis=0) < _FLAT_ERROR
        self._is_finite |= np.abs(self._model.coefficients) > _FLAT_Z * errors

    def ratios(self) -> Iterator[HazardRatio]:
        for place, term in self._terms.items():
            beta, error = self._model.coefficients[place], self._model.standard_errors[place]
            logs, unit = beta + np.array([0, -Z_95, Z_95]) * error, term.values.std()
            penalised = not self._is_finite[place]
            if penalised:
                others = self._fit(self._x[:, :0], self._predictor - beta * self._x[:, place])
                unit = np.ptp(term.values)
                refit = others.refit_with(term.values / unit)
                if not refit.penalised:  # The strata or the other columns explain it.
                    continue
                logs, error = np.array([refit.estimate, *refit.interval()]), refit.standard_error
            with np.errstate(over="ignore"):
                ratio, lower, upper = np.exp(logs / unit).tolist()
            direction = "higher" if logs[0] > 0 else "lower"
            yield HazardRatio(
                *(term.name, term.variable.name, term.reference, ratio, lower, upper, direction),
                *(float(logs[0] / unit), float(error / unit), penalised),
            )

    def shape_tests(self) -> Iterator[ShapeTests]:
        for variable in self._tested:
            places, p_proportional, p_curve = self._places(variable), None, None
            if places:
                p_proportional = _score_test(*self._timed_scores(places, degree=1)[:2])
            if places and variable.levels is None:
                p_curve = self._curve_test(variable)
            yield ShapeTests(variable.name, p_proportional, p_curve)

    def curve(self, variable: Variable) -> tuple[float, Band]:
        """A number's median, and its log hazard ratio against that along a spline."""
        bends, (place,) = spline_bends(variable.values), self._places(variable)
        model = self._fit(np.hstack([self._x, bends]), self._predictor)
        used = [place, *range(self._x.shape[1], len(model.coefficients))]
        coefficients = model.coefficients[used]
        coefficients[0] += self._model.coefficients[place]
        rows = quantile_rows(variable.values)
        middle = np.argsort(variable.values)[len(variable.values) // 2]
        columns = np.column_stack([self._x[:, place], bends])
        contrasts, covariance = columns[rows] - columns[middle], model.covariance[used][:, used]
        band = Band.of(variable.values[rows], contrasts, coefficients, covariance)
        return float(variable.values[middle]), band

    def over_time(self, variable: Variable) -> tuple[str, str | None, Band]:
        """The term that changes most, its reference, and its log hazard ratio at each time.

        The curve is quadratic in the share who have had an event, and one Newton step from the
        constant ratio, as a smooth of Schoenfeld's residuals is.
        """
        places = self._places(variable)
        scores, information, _ = self._timed_scores(places, degree=1)
        most = np.argmax(scores**2 / np.maximum(information.diagonal(), SMALLEST_P))
        place, term = places[most], self._terms[places[most]]
        scores, information, explained = self._timed_scores([place], degree=2)
        root = whitener(information)
        # Each power of time moves the constant's coefficient too, by what that explains of it.
        moves = np.vstack([-explained[place], np.eye(2)]) @ root
        coefficients, covariance = moves @ (scores @ root), moves @ moves.T
        coefficients[0] += self._model.coefficients[place]
        covariance[0, 0] += self._model.covariance[place, place]
        times = self._model.risk_sets.event_times
        rows = quantile_rows(times)
        rows = rows[: max(int(len(rows) * _FOLLOW_UP_DRAWN), 2)]
        powers = self._elapsed[rows, None] ** np.arange(3) / term.values.std()
        return term.name, term.reference, Band.of(times[rows], powers, coefficients, covariance)

    def _places(self, variable: Variable) -> list[int]:
        terms = self._terms.items()
        return [place for place, t in terms if t.variable is variable and self._is_finite[place]]

    def _fit(self, x: Floats, offset: Floats | None = None) -> CoxModel:
        trait = self._trait
        assert trait.event is not None
        return CoxModel(trait.values, trait.event, x, "efron", trait.entry, trait.strata, offset)

    def _curve_test(self, variable: Variable) -> float | None:
        """The score test. It is liberal for a long tail, so the likelihood ratio must agree."""
        bends = spline_bends(variable.values)
        if not bends.size:
            return None
        curved = np.array([self._model.curvature(bend) for bend in bends.T])
        border = curved @ self._x
        information = curved @ bends - border @ self._model.covariance @ border.T
        pvalue = _score_test(self._model.martingale_residuals() @ bends, information)
        if pvalue is None or pvalue > LEVEL:
            return pvalue
        wider = self._fit(np.hstack([self._x, bends]), self._predictor)
        gain = wider.log_likelihood - self._model.log_likelihood
        return max(pvalue, float(chdtrc(bends.shape[1], 2 * gain)))

    @cached_property
    def _elapsed(self) -> Floats:
        """At each event time, the share who had an event before it, by Kaplan and Meier."""
        assert self._trait.event is not None
        pooled = RiskSets(self._trait.values, self._trait.event, entry=self._trait.entry)
        surviving = pooled.kaplan_meier()[:-1]
        if surviving[-1] == 0:  # All who had entered failed, so the curve ends before the data.
            return self._model.risk_sets.event_share()
        return 1 - surviving[np.searchsorted(pooled.event_times, self._model.risk_sets.event_times)]

    def _timed_scores(self, places: list[int], degree: int) -> tuple[Floats, Floats, Floats]:
        """The scores of some columns times each power of `_elapsed`, and their information.

        That is net of the fitted coefficients; third is each one's regression on them.
        """
        model, columns, powers = self._model, self._x[:, places], range(1, degree + 1)
        scores = np.hstack([model.martingale_residuals(self._elapsed**k) @ columns for k in powers])
        products = {
            k: np.array([model.curvature(c, self._elapsed**k) for c in columns.T]) @ self._x
            for k in range(1, 2 * degree + 1)
        }
        border = np.vstack([products[k] for k in powers])
        own = np.block([[products[j + k][:, places] for j in powers] for k in powers])
        explained = model.covariance @ border.T
        return scores, own - border @ explained, explained


def _terms(variable: Variable, trait: Trait) -> Iterator[_Term]:
    """A number as it is, or each level against the first that has an event."""
    if variable.levels is None:
        yield _Term(variable.name, variable, None, variable.values)
        return
    codes, with_events = sorted_levels(variable), set(variable.values[trait.event].tolist())
    reference = next(code for code in codes if code in with_events)
    for code in codes:
        if code != reference:
            name = f"{variable.name}={variable.levels[code]}"
            yield _Term(name, variable, variable.levels[reference], 1.0 * (variable.values == code))


def _score_test(scores: Floats, information: Floats) -> float | None:
    """For standardised columns. None if they hold no information, as with one event time."""
    if not information.trace() > 1e-6:
        return None
    whitened = scores @ whitener(information)
    return max(float(chdtrc(len(whitened), whitened @ whitened)), SMALLEST_P)
