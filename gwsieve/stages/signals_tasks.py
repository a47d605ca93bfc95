"""What workers do with the genotypes of hits: find loci, and explain each."""

from dataclasses import dataclass

import numpy as np

from gwsieve.arrays import Floats, Ints, Singles
from gwsieve.association.crossfit import Crossfit
from gwsieve.association.strata import Stratum
from gwsieve.genotypes.fetch import Picks, fetch_picks
from gwsieve.genotypes.packing import unpack
from gwsieve.results.summaries import LocusSummary
from gwsieve.signals.conditional import Locus
from gwsieve.signals.credible import chi_square, credible_set
from gwsieve.signals.linkage import Linkage, measure_linkage
from gwsieve.signals.loci import find_loci
from gwsieve.signals.models import Model, fit_model, plainly_additive, suggestive_log_p
from gwsieve.signals.retest import Retest
from gwsieve.signals.stepwise import find_signals
from gwsieve.stages.locus_summary import summarise_locus
from gwsieve.stages.null_models import Analysis
from gwsieve.stages.signals_plan import Stretch

SUMMARISED_SIGNALS = 4


@dataclass(frozen=True)
class Variants:
    """Some of a trait's variants, with what the scan found for each as arrays in `scan`."""

    trait: int
    stretch: Stretch
    picks: list[Picks]
    scan: dict[str, np.ndarray]
    log_threshold: float


@dataclass(frozen=True)
class LocusPlan:
    """The `variants` of a locus among those of its task. A `leading` one is shown in the report."""

    variants: slice
    n_loci: int  # The trait's significant ones.
    leading: bool


@dataclass(frozen=True)
class FoundSignal:
    """Variants count from the locus's first."""

    variant: int
    log_p: float
    credible: list[int]
    model: Model
    uneven_missingness: bool
    summary: LocusSummary | None


@dataclass(frozen=True)
class Explained:
    """A locus's signals or, if it has none, the `summary` of its best variant.

    Attributes
    ----------
    anchors : list of int
        The signals' variants, or that best one.
    closest, r2, pip : arrays with an entry per variant
        The anchor that it belongs to, their r², and its probability of causing any signal.
    """

    signals: list[FoundSignal]
    summary: LocusSummary | None
    anchors: list[int]
    closest: np.ndarray
    r2: np.ndarray
    pip: np.ndarray


def group_hits(analysis: Analysis, task: Variants) -> Ints:
    """For hits given best first, the index of the best hit of each one's locus."""
    linkage, scan = _linkage(analysis, task, as_calls=True), task.scan
    statistics, significant = chi_square(scan["log_p"]), chi_square(np.array(task.log_threshold))
    return find_loci(linkage, scan["position"], statistics, scan["best_model"], float(significant))


def explain_loci(analysis: Analysis, task: tuple[Variants, list[LocusPlan]]) -> list[Explained]:
    variants, plans = task
    stratum = variants.stretch.stratum(analysis, variants.trait)
    if len(variants.scan["log_p"]) == 1 and not plans[0].n_loci:  # There is no LD to measure.
        genotypes = fetch_picks(variants.picks, analysis.wanted, stratum.test.n_samples)
        dosages = unpack(genotypes[0], stratum.test.n_samples)[stratum.test.columns]
        return [_without_signals(stratum, plans[0], variants.scan, 0, dosages, np.ones(1))]

    linkage, found = _linkage(analysis, variants), []
    retest = Retest.of(stratum.test) if isinstance(stratum.test.method, Crossfit) else None
    for plan in plans:
        part = linkage.take(plan.variants)
        scan = {name: values[plan.variants] for name, values in variants.scan.items()}
        if retest and plan.n_loci:
            found.append(
                _with_signals(Locus(part, retest, scan), stratum, plan, variants.log_threshold)
            )
        else:
            best = int(np.argmin(scan["log_p"]))
            dosages, r2 = part.dosages(best), part.r2(best)
            found.append(_without_signals(stratum, plan, scan, best, dosages, r2))
    return found


def _without_signals(
    stratum: Stratum,
    plan: LocusPlan,
    scan: dict[str, np.ndarray],
    best: int,
    dosages: Singles,
    r2: Floats,
) -> Explained:
    covariate = scan["best_covariate"][best]
    summary = summarise_locus(stratum.cohort, dosages, covariate) if plan.leading else None
    return Explained([], summary, [best], np.zeros(len(r2), np.int64), r2, np.full(len(r2), np.nan))


def _with_signals(
    locus: Locus, stratum: Stratum, plan: LocusPlan, log_threshold: float
) -> Explained:
    signals, cohort, found = find_signals(locus, log_threshold), stratum.cohort, []
    anchors, suggestive = [signal.variant for signal in signals], suggestive_log_p(plan.n_loci)
    for place, signal in enumerate(signals):
        variant, others = signal.variant, anchors[:place] + anchors[place + 1 :]
        model = None if plan.leading else plainly_additive(locus, variant, others, suggestive)
        model = model or fit_model(locus, variant, others, cohort.covariates, suggestive)
        summary = None
        if plan.leading and place < SUMMARISED_SIGNALS:
            summary = summarise_locus(cohort, locus.linkage.dosages(variant), model.covariate)
        credible = credible_set(signal.probabilities).tolist()
        uneven = locus.missingness_follows_trait(variant)
        found.append(FoundSignal(variant, signal.log_p, credible, model, uneven, summary))

    r2 = np.array([locus.linkage.r2(variant) for variant in anchors])
    probabilities, closest = np.array([each.probabilities for each in signals]), r2.argmax(axis=0)
    credible = [variant for signal in found for variant in signal.credible]
    closest[credible] = probabilities[:, credible].argmax(axis=0)
    closest[anchors] = range(len(anchors))
    pip = -np.expm1(np.log1p(-probabilities.clip(max=1 - 1e-16)).sum(axis=0))
    return Explained(found, None, anchors, closest, r2[closest, np.arange(len(closest))], pip)


def _linkage(analysis: Analysis, task: Variants, as_calls: bool = False) -> Linkage:
    stratum = task.stretch.stratum(analysis, task.trait)
    test, method = stratum.test, stratum.test.method
    genotypes = fetch_picks(task.picks, analysis.wanted, test.n_samples, as_calls)
    residual, ratio = stratum.cohort.trait.values, 1.0
    if isinstance(method, Crossfit):
        residual, left_out = method.null.residual, method.null.left_out
        ratio = left_out.usual_variance if left_out else 1.0
    return measure_linkage(genotypes, method.basis, residual, test.columns, test.n_samples, ratio)
