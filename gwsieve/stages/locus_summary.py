"""Reducing a lead variant's dosages to summaries that say nothing about any one person.

Every figure describes at least MIN_GROUP samples. A smaller group is merged with its neighbour,
not left out, since the totals would give it away. No extreme, quantile or event time is kept.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from gwsieve.arrays import Bools, Floats, Ints, Singles
from gwsieve.cohort.cohort import Cohort
from gwsieve.results.rounding import round_steps
from gwsieve.results.summaries import Across, Curve, Estimate, LocusSummary
from gwsieve.stats.cox import CoxModel, RiskSets
from gwsieve.stats.logistic import fit_logistic
from gwsieve.variables import Trait, Variable, design_matrix

MIN_GROUP = 5
_Z = 1.959964
_MAX_BINS = 5
_SAMPLES_PER_BIN = 40


@dataclass(frozen=True)
class _Subgroup:
    label: str
    rows: Bools
    trait: Trait
    centre: float | None = None


def summarise_locus(
    cohort: Cohort, dosages: Floats | Singles, best_covariate: str | None
) -> LocusSummary:
    """The trait by genotype and, for an interaction, the effect across `best_covariate`.

    `dosages` are in the cohort's order, NaN where missing. `best_covariate` is the name of a
    covariate or, for a survival trait, ``time``.
    """
    called = ~np.isnan(dosages)
    cohort, copies = cohort.take(called), dosages[called].astype(float)
    groups = [(label, cohort.trait.take(rows)) for label, rows in _genotype_groups(copies)]
    across = None if best_covariate is None else _across(cohort, copies, best_covariate)
    if cohort.trait.kind != "survival":
        return LocusSummary([_mean(*group) for group in groups], [], across)
    times = round_steps(0, float(np.quantile(cohort.trait.values, 0.95)), 30)
    return LocusSummary([], [_curve(*group, times[times > 0]) for group in groups], across)


def _genotype_groups(copies: Floats) -> Iterator[tuple[str, Bools]]:
    """Samples by their nearest whole number of copies, as in ``0`` and ``1–2``."""
    calls = np.rint(copies)
    groups = [[int(call)] for call in np.unique(calls)]
    while groups and min(sizes := [np.isin(calls, group).sum() for group in groups]) < MIN_GROUP:
        small = groups.pop(place := int(np.argmin(sizes)))
        if groups:
            groups[min(place, len(groups) - 1)] += small
    for group in groups:
        yield "–".join(map(str, sorted({min(group), max(group)}))), np.isin(calls, group)


def _mean(label: str, trait: Trait) -> Estimate:
    n, mean = len(trait.values), float(trait.values.mean())
    if trait.kind == "binary":  # Wilson's interval, which stays between 0 and 1.
        centre = (n * mean + _Z**2 / 2) / (n + _Z**2)
        margin = _Z * np.sqrt(n * mean * (1 - mean) + _Z**2 / 4) / (n + _Z**2)
    else:
        from scipy.special import stdtrit

        centre, margin = mean, stdtrit(n - 1, 0.975) * trait.values.std(ddof=1) / np.sqrt(n)
    return Estimate(label, n, mean, float(centre - margin), float(centre + margin))


def _curve(label: str, trait: Trait, times: Floats) -> Curve:
    """Kaplan-Meier, at those `times` that leave MIN_GROUP at risk and as many events between."""
    assert trait.event is not None
    risk = RiskSets(trait.values, trait.event, entry=trait.entry)
    survival, entry = risk.kaplan_meier(), -np.inf if trait.entry is None else trait.entry
    kept_times, kept_survival, events_shown = [0.0], [1.0], 0
    for time in times.tolist():
        passed = np.searchsorted(risk.event_times, time, side="right")
        events = risk.event_counts[:passed].sum()
        enough = events == 0 or events - events_shown >= MIN_GROUP
        if enough and np.sum((entry < time) & (trait.values > time)) >= MIN_GROUP:
            kept_times.append(time)
            kept_survival.append(round(float(survival[passed]), 3))
            events_shown = events
    return Curve(label, len(trait.values), kept_times, kept_survival)


def _across(cohort: Cohort, copies: Floats, name: str) -> Across | None:
    trait = cohort.trait
    # A subgroup may be too small for every covariate, so it is adjusted for their linear
    # predictions of the dosage and the trait. Over all samples, least squares gives the same.
    design = design_matrix(cohort.covariates, len(copies)).matrix
    outcome = trait.values
    if trait.event is not None:
        outcome = _cox(trait, design[:, :0]).martingale_residuals()
    targets = np.column_stack([outcome, copies])
    scores = design @ np.linalg.solve(design.T @ design, design.T @ targets)

    covariate = next((each for each in cohort.covariates if each.name == name), None)
    subgroups = _periods(trait) if covariate is None else _subgroups(covariate, trait)
    fits = [(each, _effect(each, copies[each.rows], scores[each.rows])) for each in subgroups]
    effects = [effect for _, effect in fits if effect]
    centres = [each.centre for each, effect in fits if effect and each.centre is not None]
    if len(effects) < 2:
        return None
    return Across(name if covariate else f"Follow-up ({trait.name})", effects, centres or None)


def _subgroups(covariate: Variable, trait: Trait) -> Iterator[_Subgroup]:
    values, distinct = covariate.values, np.unique(covariate.values)
    if covariate.levels is not None or len(distinct) <= _MAX_BINS:
        labels = covariate.levels or [f"{value:g}" for value in distinct]
        for label, value in zip(labels, distinct, strict=True):
            yield _Subgroup(label, values == value, trait.take(values == value))
        return
    bins = _quantile_bins(values)
    for index in np.unique(bins):
        rows = bins == index
        centre = float(values[rows].mean())
        yield _Subgroup(f"{centre:.3g}", rows, trait.take(rows), centre)


def _periods(trait: Trait) -> Iterator[_Subgroup]:
    """Follow-up in periods with about as many events each, among those at risk at their start."""
    assert trait.event is not None
    times = trait.values[trait.event]
    bins = _quantile_bins(times)
    ends = [times[bins == index].max() for index in np.unique(bins)]
    for start, end in pairwise([-np.inf, *ends]):
        rows, event = trait.values > start, trait.event & (trait.values <= end)
        centre = float(trait.values[rows & event].mean())
        yield _Subgroup(f"{centre:.3g}", rows, replace(trait, event=event).take(rows), centre)


def _quantile_bins(values: Floats) -> Ints:
    count = np.clip(len(values) // _SAMPLES_PER_BIN, 2, _MAX_BINS)
    edges = np.quantile(values, np.arange(1, count) / count)
    # Ties at the top must not swallow the values under them.
    return np.searchsorted(edges, values) + (values == values.max()) * (edges[-1] == values.max())


def _effect(subgroup: _Subgroup, copies: Floats, scores: Floats) -> Estimate | None:
    """The additive effect in a subgroup, or None where it would rest on too few samples."""
    trait, n = subgroup.trait, len(copies)
    sizes: list[float | np.number] = [
        n - np.bincount(np.rint(copies).astype(int), minlength=1).max()
    ]
    if trait.kind == "binary":
        sizes += [trait.values.sum(), n - trait.values.sum()]
    if trait.event is not None:
        sizes.append(trait.event.sum())
    if min(sizes) < MIN_GROUP:
        return None
    design = design_matrix([Variable("", column) for column in (*scores.T, copies)], n)
    if design.owners[-1] != scores.shape[1]:
        return None
    beta, error = _last_coefficient(trait, design.matrix) / copies.std()
    if not error > 0 or (trait.kind != "quantitative" and error > 10):  # No finite estimate.
        return None
    low, high = beta - _Z * error, beta + _Z * error
    return Estimate(subgroup.label, n, float(beta), float(low), float(high))


def _cox(trait: Trait, x: Floats) -> CoxModel:
    assert trait.event is not None
    return CoxModel(trait.values, trait.event, x, entry=trait.entry, strata=trait.strata)


def _last_coefficient(trait: Trait, x: Floats) -> Floats:
    """The coefficient of the last column of `x` and its standard error."""
    if trait.event is not None:
        model = _cox(trait, x)
        return np.array([model.coefficients[-1], model.standard_errors[-1]])
    x = np.column_stack([np.ones(len(x)), x])
    if trait.kind == "binary":
        fit = fit_logistic(x.T, trait.values, firth=True)
        covariance = np.linalg.pinv(x.T * fit.variance @ x)
        return np.array([fit.coefficients[-1], np.sqrt(covariance[-1, -1])])
    covariance = np.linalg.inv(x.T @ x)
    coefficients = covariance @ (x.T @ trait.values)
    variance = np.sum((trait.values - x @ coefficients) ** 2) / (len(x) - x.shape[1])
    return np.array([coefficients[-1], np.sqrt(variance * covariance[-1, -1])])
