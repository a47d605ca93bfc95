"""The crossfit test of significance: features of the tested columns, scored and combined."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from gwsieve.arrays import Floats
from gwsieve.association.directions import SMALLEST_GROUP, only_adjusts
from gwsieve.errors import InputError
from gwsieve.stats.combining import combine_log_p
from gwsieve.stats.ranks import normal_scores
from gwsieve.stats.regressions import extend_basis, project_off
from gwsieve.stats.tails import normal_log_p
from gwsieve.table_tests.statistics.checks import check_width
from gwsieve.table_tests.statistics.features import Ranks
from gwsieve.table_tests.statistics.residual_scores import COLLINEAR, ResidualScores
from gwsieve.variables import Trait, Variable, standardise

_MAX_FEATURES = 500
_MAX_PAIRED = 12
_MOST_LEVELS = 4  # A number with no more values, such as a genotype, is tested by level too.
_CLIP = 4  # Standard deviations, so that one outlier cannot carry a product.

# The prior weights of the forms of effect, by how often each is the right one.
_MAIN_WEIGHT = 0.4
_LEVELS_WEIGHT = 0.3  # Shared by the levels that are no main feature.
_PAIRS_WEIGHT = 0.2
_CURVE_WEIGHT, _STEP_WEIGHT, _PEAK_WEIGHT = 0.15, 0.1, 0.05
_INTERACTION_WEIGHT = 0.75  # Of a main feature's own.


class Feature(NamedTuple):
    """A standardised function of the tested columns. A main one is tried in interactions too."""

    column: str
    form: str
    weight: float
    values: Floats
    main: bool = False


def covariance_test(
    response: Trait, tested: Sequence[Variable], adjust: Sequence[Variable], seed: int
) -> tuple[float, str, str]:
    """Return the log p-value, and the column and form of effect that weigh most in it."""
    width = sum(len(v.levels) if v.levels else _MOST_LEVELS for v in tested)
    check_width(width, _MAX_FEATURES, tested)
    scorer = ResidualScores(response, adjust, seed)
    labels, weights, scores = [], [], []
    for feature in _features(tested, scorer.null.basis):
        directions = scorer.null.directions if feature.main else ()
        total = sum(direction.weight for direction in directions)
        labels.append((feature.column, feature.form))
        weights.append(feature.weight)
        for direction in directions:
            labels.append((feature.column, f"interaction with {direction.covariate or 'the fit'}"))
            weights.append(feature.weight * _INTERACTION_WEIGHT * direction.weight / total)
        scores.append(scorer.scores(feature.values, directions))

    parts = normal_log_p(np.concatenate(scores) if scores else np.empty(0))
    if np.isnan(parts).all():
        names = ", ".join(repr(variable.name) for variable in tested)
        raise InputError(
            f"Nothing is left to test in {names}: the adjusting columns determine it or "
            f"{response.name!r}, or no category has {SMALLEST_GROUP} rows. Adjust for fewer "
            "columns, or merge categories."
        )
    combined = combine_log_p(parts[:, None], np.array(weights))[0]
    return float(combined), *labels[np.nanargmin(parts - np.log(weights))]


def _features(tested: Sequence[Variable], basis: Floats) -> list[Feature]:
    """Each column's shapes and the columns' products, less those that `basis` explains."""

    def is_free(values: Floats) -> bool:
        return bool(project_off(basis, values).var() > COLLINEAR)

    free = [v for v in tested if v.levels or is_free(standardise(v.values))]
    features = [feature for variable in free for feature in _shapes(variable)]
    mains = [feature for feature in features if feature.main]
    if len(mains) <= _MAX_PAIRED:
        pairs = [(a, b) for a, b in itertools.combinations(mains, 2) if a.column != b.column]
        for a, b in pairs:
            product = standardise(a.values.clip(-_CLIP, _CLIP) * b.values.clip(-_CLIP, _CLIP))
            weight = _PAIRS_WEIGHT * len(free) / len(pairs)
            features.append(Feature(a.column, f"interaction with {b.column}", weight, product))
    return [feature for feature in features if is_free(feature.values)]


def _shapes(variable: Variable) -> Iterator[Feature]:
    name, ranks = variable.name, Ranks(variable)
    n_values, z = len(ranks.shares), standardise(variable.values)
    if n_values == 2 or not variable.levels:
        yield Feature(name, "linear" if n_values > 2 else "difference", _MAIN_WEIGHT, z, main=True)
    if n_values == 2:
        return
    if variable.levels or n_values <= _MOST_LEVELS:
        labels = variable.levels or [f"{value:g}" for value in np.unique(variable.values)]
        main = bool(variable.levels) and not only_adjusts(variable)
        for code, label in enumerate(labels):
            if (group := ranks.codes == code).sum() >= SMALLEST_GROUP:
                weight = (_MAIN_WEIGHT if main else _LEVELS_WEIGHT) / n_values
                yield Feature(name, f"level {label}", weight, standardise(1.0 * group), main)
        return
    u = normal_scores(variable.values)
    basis = np.array([np.ones(len(z)), z])
    for form, weight, shape in (
        ("curve", _CURVE_WEIGHT, expit(u) * expit(-u)),
        ("step or wave", _STEP_WEIGHT, expit(4 * u)),
        ("peak or wave", _PEAK_WEIGHT, expit(4 * u) * expit(-4 * u)),
    ):
        known, basis = len(basis), extend_basis(basis, shape[None])
        yield from (Feature(name, form, weight, values) for values in basis[known:])
