"""The level and power of the test of a set of rare variants."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from gwsieve.arrays import Bytes, Floats, Ints
from gwsieve.association.adjustment import Adjustment
from gwsieve.association.null_model import NullModel, fit_null_model
from gwsieve.association.strata import WHOLE_GENOME
from gwsieve.genotypes.packing import pack, unpack
from gwsieve.genotypes.protocol import MISSING
from gwsieve.mixed.fit import WorkingTrait, fit_mixed_models
from gwsieve.mixed.markers import Markers
from gwsieve.mixed.panel import Panel
from gwsieve.sets.carriers import CarrierFinder, RareVariants
from gwsieve.sets.set_test import PARTS, SetTest
from gwsieve.sets.sparse import Rows, starts_of
from gwsieve.stats.combining import combine_log_p
from gwsieve.stats.tails import normal_log_p
from gwsieve.variables import Trait, Variable, standardise
from validation.genes import Population
from validation.study import Check, Run, Study, rate_bounds

Rng = np.random.Generator
DrawTrait = Callable[[Rng, Floats], Trait]

N = 10_000
PEOPLE = Population(N, (8_000, 9_500, N))
FAMILIES = Population(N, PEOPLE.group_stops, sibs=4)
GROUPS = np.searchsorted(PEOPLE.group_stops, np.arange(N), "right")
MAX_MAF = 0.01
N_VARIANTS, GENES_AT_ONCE = 40, 500
MOST, LEAST = 1.3, 0.5


@dataclass(frozen=True)
class Genes:
    variants: RareVariants
    missing: Rows
    starts: Ints
    members: Ints

    @classmethod
    def of(cls, calls: Bytes, n_variants: int) -> Genes:
        variants, missing = CarrierFinder(np.arange(N), N, np.zeros(N, bool), MAX_MAF).find(calls)
        rare = variants.count > 0
        return cls(
            variants, missing, starts_of(rare.reshape(-1, n_variants).sum(1)), np.flatnonzero(rare)
        )

    def test(self, test: SetTest) -> dict[str, Floats]:
        return test.test(
            self.variants,
            test.scorer.corrections(self.variants, self.missing),
            self.starts,
            self.members,
            effects=False,
        )


def draw_covariates(rng: Rng, sex_share: float = 0.5) -> tuple[list[Variable], Floats]:
    """Age, sex and ancestry, and what they add to a trait."""
    age, sex = rng.normal(size=N), (rng.random(N) < sex_share) * 1.0
    ancestry = Variable.categorical("ancestry", GROUPS, "ABC")
    shift = 0.4 * age + 0.3 * sex + 0.3 * GROUPS
    return [Variable("age", age), Variable("sex", sex), ancestry], shift


def fit(rng: Rng, trait: Trait, covariates: list[Variable]) -> NullModel:
    return fit_null_model(trait, Adjustment(covariates, trait), rng.permutation(N) < N // 2, 0)


def normal(rng: Rng, shift: Floats) -> Trait:
    return Trait("y", "quantitative", shift + rng.normal(size=N))


def skewed(rng: Rng, shift: Floats) -> Trait:
    return Trait("y", "quantitative", shift + rng.lognormal(size=N))


def unequal(rng: Rng, shift: Floats) -> Trait:
    return Trait("y", "quantitative", shift + rng.normal(size=N) * (1 + GROUPS / 2))


def cases(rng: Rng, shift: Floats, share: float = 0.01) -> Trait:
    liability = shift + rng.normal(size=N)
    return Trait("case", "binary", (liability > np.quantile(liability, 1 - share)) * 1.0)


def survival(rng: Rng, shift: Floats) -> Trait:
    onset, exit = rng.exponential(np.exp(-shift)), rng.uniform(0, 0.15, N)
    return Trait("onset", "survival", np.minimum(onset, exit), onset < exit)


def lose_calls(rng: Rng, calls: Bytes, samples: Ints, share: float) -> Bytes:
    """Make `share` of these samples' calls missing, in patterns that recur across variants."""
    lost = np.zeros((997, 4 * calls.shape[1]), np.uint8)
    lost[:, samples] = rng.random((len(lost), len(samples))) < share
    bits = (lost.reshape(len(lost), -1, 4) << np.array([0, 2, 4, 6], np.uint8)).sum(2, np.uint8)
    bits = bits[rng.integers(len(lost), size=len(calls))]
    return calls & ~(3 * bits) | MISSING * bits


def unrelated(draw_trait: DrawTrait, rng: Rng, n_traits: int) -> list[NullModel]:
    drawn = [draw_covariates(rng) for _ in range(n_traits)]
    return [fit(rng, draw_trait(rng, shift), covariates) for covariates, shift in drawn]


def in_sibships(draw_trait: DrawTrait, rng: Rng, n_traits: int, quick: bool) -> list[NullModel]:
    """Mixed models of traits that owe 30% to markers, and 20% to what sibs share besides."""
    n_markers, families = 1_600 if quick else 8_000, np.arange(N) // FAMILIES.sibs
    calls = np.vstack([_common_calls(rng, families, 400) for _ in range(n_markers // 400)])
    markers = Markers.of_calls(calls, N, np.arange(n_markers) * 2 // n_markers)
    panel = Panel(markers, np.arange(N))
    causal, nulls = unpack(calls[:: n_markers // 800], N), []
    for _ in range(n_traits):
        covariates, shift = draw_covariates(rng)
        shift += np.sqrt(0.6) * standardise(rng.normal(size=len(causal)) @ causal)
        shift += np.sqrt(0.4) * rng.normal(size=N)[families]
        nulls.append(fit(rng, draw_trait(rng, shift), covariates))
    working = [WorkingTrait(panel, m.basis, m.residual, m.expected_variance) for m in nulls]
    models = [model for _, model in fit_mixed_models(working)]
    pairs = zip(nulls, models, strict=True)
    return [null.under(model and model.left_out(WHOLE_GENOME)) for null, model in pairs]


def _common_calls(rng: Rng, families: Ints, count: int) -> Bytes:
    parents = rng.integers(2, size=(2, 2, count, families.max() + 1), dtype=bool)[..., families]
    passed_on = np.where(rng.integers(2, size=(2, count, N), dtype=bool), *parents)
    return pack(passed_on.sum(axis=0, dtype=np.uint8))


def level(
    run: Run,
    draw_trait: DrawTrait,
    n_sets: int = 1_000_000,
    people: Population = PEOPLE,
    missing_in: int | None = None,
) -> Iterator[Check]:
    """Each null gene meets every trait; `missing_in` is the status that loses 9% of its calls."""
    rng, n_traits, found = run.rng(), run.size(25, 2), defaultdict(list)
    if people.sibs > 1:
        nulls = in_sibships(draw_trait, rng, n_traits, run.quick)
    else:
        nulls = unrelated(draw_trait, rng, n_traits)
    tests = [SetTest(null, MAX_MAF) for null in nulls]
    for _ in range(run.size(n_sets // n_traits // GENES_AT_ONCE, 1)):
        calls = people.genes(rng, GENES_AT_ONCE, N_VARIANTS)
        genes = Genes.of(calls, N_VARIANTS)
        for test in tests:
            if missing_in is not None:
                samples = np.flatnonzero(test.null.trait.values == missing_in)
                genes = Genes.of(lose_calls(rng, calls, samples, 0.09), N_VARIANTS)
            for name, values in genes.test(test).items():
                found[name].append(values)
    yield from _level_checks(run, found)


def _level_checks(run: Run, found: dict[str, list[Floats]]) -> Iterator[Check]:
    names = {"p_value": "log_p"} | {part: f"log_p_{part}" for part in PARTS}
    pvalues = {label: np.exp(np.concatenate(found[name])) for label, name in names.items()}
    run.qq_plot(pvalues)
    for label, p in pvalues.items():
        p = p[~np.isnan(p)]
        for alpha in [0.02] if run.quick else [1e-3, 1e-4]:
            low = rate_bounds(LEAST * alpha, len(p))[0] / alpha * (label == "p_value")
            high = max(MOST, rate_bounds(alpha, len(p))[1] / alpha)
            rate = np.mean(p < alpha) / alpha
            yield Check(f"{label}, {len(p):,} sets: rate over {alpha:g}", rate, low, high)


def genes_of_a_scan(run: Run) -> Iterator[Check]:
    """A gene's p-value over its variants' own, from no LD to nearly complete LD."""
    rng, n_genes = run.rng(), run.size(200_000, 4_000)
    for correlation in 0, 0.9, 0.99:
        z = rng.normal(size=(50, n_genes))
        for row in range(1, len(z)):
            z[row] = correlation * z[row - 1] + np.sqrt(1 - correlation**2) * z[row]
        p = np.exp(combine_log_p(normal_log_p(z), np.ones(len(z))))
        for alpha in [0.05] if run.quick else [0.05, 1e-3]:
            label = f"neighbours' r = {correlation}: rate over {alpha:g}"
            yield Check(label, np.mean(p < alpha) / alpha, 0.6, MOST)


_WITH_MISSING = partial(level, n_sets=50_000)
STUDIES: dict[str, Study] = {
    "sets-genes-of-a-scan": genes_of_a_scan,
    "sets-normal": partial(level, draw_trait=normal, n_sets=200_000),
    "sets-skewed": partial(level, draw_trait=skewed),
    "sets-unequal-variances": partial(level, draw_trait=unequal, n_sets=200_000),
    "sets-rare-cases": partial(level, draw_trait=cases),
    "sets-survival": partial(level, draw_trait=survival),
    "sets-relatives": partial(level, draw_trait=normal, people=FAMILIES),
    "sets-related-cases": partial(level, draw_trait=partial(cases, share=0.05), people=FAMILIES),
    "sets-related-survival": partial(level, draw_trait=survival, n_sets=500_000, people=FAMILIES),
    "sets-missing-in-cases": partial(
        _WITH_MISSING, draw_trait=partial(cases, share=0.2), missing_in=1
    ),
    "sets-missing-in-controls": partial(
        _WITH_MISSING, draw_trait=partial(cases, share=0.1), missing_in=0
    ),
}
