"""Faults that give every variant too few or too many heterozygotes where the trait is high."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.special import expit, logit

from gwsieve.arrays import Bools, Floats
from gwsieve.association.beyond_additive import beyond_additive_log_p
from gwsieve.genetic_models import MODELS
from gwsieve.genotypes.packing import unpack
from gwsieve.simulate.genotypes import random_calls
from gwsieve.variables import Trait, Variable
from validation.cohorts import Rng
from validation.scans import OneTrait
from validation.study import Check, Run, Study, rate_bounds

Fault = Callable[[Rng, Floats, Bools], np.ndarray]  # Genotypes, from frequencies and who is high.

N, BATCH = 2_000, 2_000


def lost_heterozygotes(rng: Rng, frequencies: Floats, high: Bools) -> np.ndarray:
    """In the high samples, a tenth of the calls repeat one allele: as inbreeding does."""
    calls = random_calls(rng, frequencies, N)
    rates = np.tile([0, 1 - np.sqrt(0.9)], (len(calls), 1))
    lost = ~random_calls(rng, rates, N, groups=high * 1) & 0x55
    homozygous = random_calls(rng, 1 - np.sqrt(1 - frequencies), N) & lost
    return calls & ~(lost * 3) | homozygous * 3


def imputed(rng: Rng, frequencies: Floats, high: Bools) -> np.ndarray:
    """The high samples have exact posterior means, of a quality that differs between variants."""
    dosages = unpack(random_calls(rng, frequencies, N), N)
    clarity = rng.uniform(1.5, 3.5, (len(dosages), 1)).astype("f4")
    prior = (logit(frequencies)[:, None] - clarity**2 / 2).astype("f4")
    noise = rng.standard_normal((2, len(dosages), high.sum()), "f4")
    alleles = np.array([dosages[:, high] > 0, dosages[:, high] > 1])
    dosages[:, high] = expit(prior + clarity * (clarity * alleles + noise)).sum(axis=0)
    return dosages


def fault(make: Fault, kind: str, rarest: float, run: Run) -> Iterator[Check]:
    """Null variants of frequency `rarest` and up, and a true heterozygote effect in each cohort."""
    rng, found, planted, beyond = run.rng(), defaultdict(list), [], []
    for _ in range(run.size(10, 1)):
        true, age = rng.binomial(2, 0.4, N).astype("f4"), rng.normal(size=N)
        liability = 0.3 * age + 0.5 * (true == 1) + rng.normal(size=N)
        high = liability > np.median(liability)
        trait = Trait("y", kind, high * 1.0 if kind == "binary" else liability)
        scanner = OneTrait(trait, [Variable("age", age)], rng)
        scanner.calibrate(make(rng, rng.uniform(0.05, 0.5, 4_000), high))
        planted.append(scanner.test(true[None]).columns["log_p"][0] < np.log(5e-8))
        for _ in range(run.size(25, 3)):
            genotypes = make(rng, np.exp(rng.uniform(np.log(rarest), np.log(0.5), BATCH)), high)
            columns = scanner.test(genotypes).columns
            for model in MODELS:
                found[f"p_{model}"].append(columns[f"log_p_{model}"])
        for dosage in unpack(make(rng, rng.uniform(0.2, 0.5, 60), high), N):
            beyond.append(beyond_additive_log_p(scanner.method.null, dosage, "additive", None))
    level = 1e-3 if run.quick else 1e-4
    for name, pieces in found.items():
        log_p = np.concatenate(pieces)
        log_p = log_p[~np.isnan(log_p)]
        most = rate_bounds(1.3 * level, len(log_p))[1] / level
        yield Check(f"{name} at {level:.0e}", np.mean(log_p < np.log(level)) / level, 0, most)
    most = rate_bounds(1.3 * 0.05, len(beyond))[1]
    yield Check("p_beyond_additive under 0.05", np.mean(np.less(beyond, np.log(0.05))), 0, most)
    yield Check("true effects found at 5e-8", np.mean(planted), 0.8)


STUDIES: dict[str, Study] = {
    "fault-lost-heterozygotes": partial(fault, lost_heterozygotes, "binary", 0.005),
    "fault-inbreeding": partial(fault, lost_heterozygotes, "quantitative", 0.005),
    # Rarer variants, called in one group and imputed in the other, mislead the additive test too.
    "fault-imputed-cases": partial(fault, imputed, "binary", 0.05),
}
