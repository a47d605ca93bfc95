"""Small studies with planted causes, scanned as a user would."""

import numpy as np
import pandas as pd

import gwsieve
from gwsieve.genotypes.packing import pack
from gwsieve.genotypes.protocol import Batch
from gwsieve.simulate.genotypes import random_snps
from gwsieve.simulate.writers import write_bed


def proxy(rng, calls, r):
    """Calls whose correlation with these is about r."""
    return np.where(rng.uniform(size=len(calls)) < r, calls, rng.permutation(calls))


def write_calls(folder, calls, positions=None, chromosomes=None, names=None, samples=None):
    n_variants, n_samples = calls.shape
    variants = random_snps(
        np.random.default_rng(0),
        np.ones(n_variants, int) if chromosomes is None else np.array(chromosomes),
        1_000 * np.arange(1, n_variants + 1) if positions is None else np.array(positions),
        names or [f"v{i}" for i in range(n_variants)],
    )
    folder.mkdir(exist_ok=True)
    ids = [f"s{i}" for i in (range(n_samples) if samples is None else samples)]
    write_bed(folder / "g", ids, [Batch(variants, pack(calls))], np.zeros(n_samples, int))
    return str(folder / "g")


def scan(prefix, traits, covariates=None, **settings):
    settings.setdefault("threshold", 1e-5)
    columns = traits | (covariates or {})
    ids = [f"s{i}" for i in range(len(next(iter(traits.values()))))]
    if "time" not in settings:
        settings["pheno_name"] = list(traits)
    table = pd.DataFrame({"IID": ids, **columns})
    return gwsieve.scan(bfile=prefix, pheno=table, covar_name=list(covariates or {}), **settings)
