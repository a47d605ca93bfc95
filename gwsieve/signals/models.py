"""How a signal acts, from what each term adds to the additive one, and its effect in that model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.association.beyond_additive import AddedTerms
from gwsieve.signals.conditional import PLAINLY_ADDED, UNREMARKABLE, Locus
from gwsieve.signals.linkage import CODINGS, genotype_columns
from gwsieve.signals.retest import Estimate, Retest
from gwsieve.stats.combining import combine_log_p
from gwsieve.stats.tails import normal_log_p
from gwsieve.variables import Variable

# An all-or-none trait also fits an enormous odds ratio per allele, but its coding fits far better.
_ALL_OR_NONE = np.log(1e-10)
_CURVED = 20  # A chi-square for dominance on the scale of the trait itself.
# What `beta` compares. {0} is the effect allele.
_CONTRASTS = {
    "additive": "per {0} allele",
    "dominant": "for carriers of {0}",
    "recessive": "for two copies of {0}",
    "heterozygote": "for heterozygotes",
}


@dataclass(frozen=True)
class Model:
    """A signal's model.

    Attributes
    ----------
    log_p_dominance, log_p_interaction : float
        For what those terms add to the allele count; NaN where they can add nothing.
    per_allele, estimate : Estimate
        The additive effect, and that under the model.
    across : str or None
        For an interaction, what the estimated effect per allele changes with.
    """

    name: str
    log_p_dominance: float
    log_p_interaction: float
    per_allele: Estimate
    estimate: Estimate
    covariate: str | None = None
    across: str | None = None

    @property
    def is_per_allele(self) -> bool:
        return self.name in ("additive", "interaction")

    def contrast(self, allele: str) -> str:
        """What the estimate compares, in words."""
        wording = _CONTRASTS.get(self.name, _CONTRASTS["additive"]).format(allele)
        return f"{wording}, {self.across}" if self.across else wording


def suggestive_log_p(n_loci: int) -> float:
    """The level of dominance from which a coding that fits better may name a signal.

    It is lenient for a few loci, but of hundreds it would misname several.
    """
    return float(np.clip(np.log(0.05 / n_loci), PLAINLY_ADDED, np.log(0.01)))


def plainly_additive(
    locus: Locus, variant: int, others: Sequence[int], suggestive: float
) -> Model | None:
    """A signal's model, if sums alone show that no term adds anything."""
    statistic = locus.linkage.dominance(variant, others)
    dominance = normal_log_p(np.sqrt([statistic]))[0] if statistic else np.nan
    interaction = locus.log_p_interaction[variant]
    if dominance < suggestive or np.fmin(dominance, interaction) < UNREMARKABLE:
        return None
    estimate = locus.additive_effect(variant, others)
    return Model("additive", float(dominance), float(interaction), estimate, estimate)


def fit_model(
    locus: Locus,
    variant: int,
    others: Sequence[int],
    covariates: Sequence[Variable],
    suggestive: float,
) -> Model:
    """A signal is additive unless dominance or an interaction plainly adds to that."""
    retest, dosage = locus.given(others), locus.linkage.dosages(variant)
    added = AddedTerms(retest.null, dosage[retest.kept], retest.n_added)
    dominance, interactions = added.dominance(), added.interactions()
    log_p, weights = np.array([*interactions.values()]).reshape(-1, 2).T
    interaction = combine_log_p(log_p[:, None], weights)[0]
    columns = genotype_columns(dosage)
    additive = locus.additive_effect(variant, others)
    model = Model("additive", float(dominance), float(interaction), additive, additive)

    named = {name: found for name, found in interactions.items() if name and found[0] < 0}
    if named and interaction < np.fmin(dominance, PLAINLY_ADDED):
        name = min(named, key=lambda name: named[name][0] - np.log(named[name][1]))
        model = replace(model, name="interaction", covariate=name)
        covariate = next((each for each in covariates if each.name == name), None)
        if covariate and (found := _interaction(retest, columns[0], covariate)):
            return replace(model, across=found[0], estimate=found[1])
        return model
    doubtful = dominance < suggestive or locus.linkage.dominance(variant, others) > _CURVED
    if doubtful and (coded := _coding(retest, columns, dominance, suggestive)):
        return replace(model, name=coded[0], estimate=coded[1])
    return model


def _coding(
    retest: Retest, columns: Floats, log_p_dominance: float, suggestive: float
) -> tuple[str, Estimate] | None:
    """The best of the non-additive codings, if the evidence is enough to name the signal by it.

    Short of plain dominance, it must fit better than the allele count, and leave that nothing.
    """
    codings = np.array([*CODINGS.values()]) @ columns
    estimates = [retest.coding(coding, codings[0]) for coding in codings]
    log_p = np.nan_to_num([each.log_p for each in estimates])
    best = 1 + int(log_p[1:].argmin())
    if not log_p_dominance < PLAINLY_ADDED:
        if log_p[best] >= log_p[0] + (0 if log_p_dominance < suggestive else _ALL_OR_NONE):
            return None
        if retest.given(codings[[best]]).estimate(codings[0]).log_p < PLAINLY_ADDED:
            return None
    return list(CODINGS)[best], estimates[best]


def _interaction(
    retest: Retest, copies: Floats, covariate: Variable
) -> tuple[str, Estimate] | None:
    """The clearest way to say how the effect per allele changes with a covariate."""
    contrasts = _contrasts(covariate)
    shapes = np.array([*contrasts.values()], float)
    given = retest.given(np.array([copies, *shapes]))
    estimates = [given.interaction(shape * copies, covariate.name) for shape in shapes]
    tested = [found for found in zip(contrasts, estimates, strict=True) if found[1].log_p < 0]
    return min(tested, key=lambda found: found[1].log_p, default=None)


def _contrasts(covariate: Variable) -> dict[str, np.ndarray]:
    name, values, levels = covariate.name, covariate.values, covariate.levels
    if levels and len(levels) == 2:
        first, second = sorted(levels)
        return {f"in {name} {second} against {first}": values == levels.index(second)}
    if levels:
        return {f"in {name} {x} against the rest": values == i for i, x in enumerate(levels)}
    if len(distinct := np.unique(values)) == 2:
        return {f"in {name} {distinct[1]:g} against {distinct[0]:g}": values == distinct[1]}
    low, high = np.quantile(values, [0.25, 0.75])
    return {
        f"per unit of {name}": values,
        f"in the middle half of {name} against the rest": (low <= values) & (values <= high),
    }
