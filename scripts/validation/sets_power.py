"""The set test's power at the exome-wide level, beside the burden test and SKAT-O."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.special import chdtrc

from gwsieve.arrays import Floats
from gwsieve.genotypes.packing import unpack
from gwsieve.sets.set_test import SetTest
from gwsieve.stats.quadratic import chi_square_mixture_tail, spectrum
from gwsieve.stats.regressions import extend_basis, project_off
from gwsieve.variables import Trait, design_matrix, standardise
from validation.sets import MAX_MAF, PEOPLE, Genes, N, Rng, draw_covariates, fit
from validation.study import Check, Run, Study

ALPHA = 2.5e-6
N_VARIANTS, GENES_PER_TRAIT = 100, 20
RHOS = (0, 0.01, 0.04, 0.09, 0.16, 0.25, 0.5, 1)
SKAT_O_PENALTY = 3  # Its p over the least of its tests', as R's SKAT gives it near ALPHA.
BY_SEX = "a burden test in each sex"

Effect = Callable[[Rng, Floats, Floats], Floats]


def peers(dosages: Floats, basis: Floats, residual: Floats, sex: Floats) -> dict[str, float]:
    """The burden test and SKAT-O as published: Beta(1, 25) weights, and nothing collapsed."""
    weighted = dosages * (1 - dosages.mean(axis=1, keepdims=True) / 2) ** 24
    carriers, fits = weighted[:, weighted.any(axis=0)], weighted @ basis.T
    covariance = (carriers @ carriers.T - fits @ fits.T / N) * residual.var()
    scores, tails = weighted @ residual, []
    for rho in RHOS:
        m = len(scores)
        root = np.sqrt(1 - rho) * np.eye(m) + (np.sqrt(1 - rho + m * rho) - np.sqrt(1 - rho)) / m
        mixed = root @ scores
        tails.append(chi_square_mixture_tail(mixed @ mixed, spectrum(root @ covariance @ root)))
    burden = chdtrc(1, scores.sum() ** 2 / covariance.sum())
    within = project_off(basis, weighted.sum(axis=0) * np.array([sex, 1 - sex]))
    by_sex = chdtrc(1, (within @ residual) ** 2 / np.vecdot(within, within) / residual.var())
    return {"burden": burden, "SKAT-O": SKAT_O_PENALTY * min(tails), BY_SEX: 2 * by_sex.min()}


def additive(rng: Rng, dosages: Floats, sex: Floats, causal: float, negative: float) -> Floats:
    """Effects grow with |log10 frequency|, as in the papers on SKAT."""
    sizes = -np.log10(dosages.mean(axis=1) / 2) * (rng.random(len(dosages)) < causal)
    return (sizes * np.where(rng.random(len(dosages)) < negative, -1, 1)) @ dosages


def by_sex(rng: Rng, dosages: Floats, sex: Floats) -> Floats:
    """Rare alleles act in one sex only."""
    return dosages.sum(axis=0) * sex


def opposed_by_sex(rng: Rng, dosages: Floats, sex: Floats) -> Floats:
    return dosages.sum(axis=0) * (sex - 0.5)


def two_hits(rng: Rng, dosages: Floats, sex: Floats) -> Floats:
    """Rare alleles on both haplotypes. Variants that share most carriers share a haplotype."""
    carriers = (dosages > 0).astype(float)
    counts, shared = carriers.sum(axis=1), carriers @ carriers.T
    nested = np.tril(shared == counts[:, None], -1).any(axis=1)
    return 1.0 * (dosages[~nested].sum(axis=0) > 1)


def rejections(run: Run, effect: Effect, size: float, sex_share: float = 0.5) -> dict[str, float]:
    """Each test's power where a gene explains `size` over N times the noise's variance."""
    rng, found = run.rng(), defaultdict(list)
    for _ in range(run.size(50, 2)):
        calls = PEOPLE.genes(rng, GENES_PER_TRAIT, N_VARIANTS)
        genes, (covariates, shift) = Genes.of(calls, N_VARIANTS), draw_covariates(rng, sex_share)
        rows = np.split(genes.members, genes.starts[1:-1])
        dosages = [unpack(calls[some], N).astype(float) for some in rows]
        effects = np.array([effect(rng, each, covariates[1].values) for each in dosages])
        y = shift + rng.normal(size=N) + np.sqrt(size / N) * standardise(effects.T).sum(axis=1)
        test = SetTest(fit(rng, Trait("y", "quantitative", y), covariates), MAX_MAF)
        found["gwsieve"] += list(np.exp(genes.test(test)["log_p"]))
        basis = extend_basis(np.ones((1, N)), design_matrix(covariates, N).matrix.T)
        for each in dosages:
            for name, p in peers(each, basis, project_off(basis, y), covariates[1].values).items():
                found[name].append(p)
    return {name: float(np.mean(np.array(values) < ALPHA)) for name, values in found.items()}


def near_the_best(run: Run, causal: float, negative: float, size: float) -> Iterator[Check]:
    power = rejections(run, partial(additive, causal=causal, negative=negative), size)
    yield from (Check(f"power of {name}", value) for name, value in power.items())
    gap = power["gwsieve"] - max(power["burden"], power["SKAT-O"])
    yield Check("gwsieve less the better peer", gap, -0.15 if run.quick else -0.05)


def beyond_skat_o(run: Run, effect: Effect, size: float, sex_share: float = 0.5) -> Iterator[Check]:
    power = rejections(run, effect, size, sex_share)
    yield Check("power of gwsieve", power["gwsieve"], 0.5 - 0.15 * run.quick)
    yield Check("power of SKAT-O", power["SKAT-O"], high=0.25 if run.quick else 0.1)


def in_half_of_the_samples(run: Run) -> Iterator[Check]:
    """Half of such an effect is plain burden, so no test gets as far beyond SKAT-O as elsewhere.

    The most that can be had is from spending the whole level on the two sexes' burdens.
    """
    power = rejections(run, by_sex, 27)
    yield Check(f"power of {BY_SEX}", power[BY_SEX])
    yield Check("power of SKAT-O", power["SKAT-O"], high=0.25 if run.quick else 0.1)
    yield Check("power of gwsieve", power["gwsieve"], (1 if run.quick else 2.5) * power["SKAT-O"])


STUDIES: dict[str, Study] = {
    "sets-power-all-alike": partial(near_the_best, causal=1, negative=0, size=28),
    "sets-power-same-sign": partial(near_the_best, causal=0.2, negative=0, size=80),
    "sets-power-mixed-signs": partial(near_the_best, causal=0.5, negative=0.5, size=110),
    "sets-power-two-hits": partial(beyond_skat_o, effect=two_hits, size=48),
    "sets-power-one-sex": in_half_of_the_samples,
    "sets-power-smaller-sex": partial(beyond_skat_o, effect=by_sex, size=47, sex_share=0.25),
    "sets-power-opposed-sexes": partial(beyond_skat_o, effect=opposed_by_sex, size=44),
}
