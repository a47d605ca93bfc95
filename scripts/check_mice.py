"""Check the mixed model on the heterogeneous stock mice of Valdar and others (2006).

FOLDER holds mice.bed, .bim and .fam, and pheno.tsv. The comparison with GEMMA needs `gemma`.
"""

import logging
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from validation.families import Genomes
from validation.relatives import NON_ADDITIVE, SHARED_HOME, Scenario, null_rates
from validation.study import Check, Run

import gwsieve
from gwsieve.genotypes.packing import unpack
from gwsieve.stages.model_file import load_model
from gwsieve.stats.tails import normal_score

HDL, HDL_LEAD = "Biochem.HDL", "rs13476237"
TYR = {"rs6180537", "rs6181499", "rs13479389", "rs13479390"}  # They have the same genotypes.
LINKED, ROUNDS = 20, 12
LEVELS = {"additive": {}, "shared-cages": SHARED_HOME, "dominance-and-sex": NON_ADDITIVE}


def read_mice(folder: Path) -> Genomes:
    people = pd.read_csv(folder / "pheno.tsv", sep="\t")
    chromosomes = pd.read_csv(folder / "mice.bim", sep=r"\s+", header=None)[0].to_numpy()
    packed = np.fromfile(folder / "mice.bed", np.uint8, offset=3).reshape(len(chromosomes), -1)
    calls, even = unpack(packed, len(people)), chromosomes % 2 == 0
    sex, cages = people["sex"].to_numpy(), pd.factorize(people["cage"])[0]
    return Genomes(calls, chromosomes, calls[even], chromosomes[even], sex, cages, sex * 0.0)


def real_traits(folder: Path) -> Iterator[Check]:
    scan = partial(gwsieve.scan, bfile=folder / "mice", pheno=folder / "pheno.tsv", threads=1)
    with TemporaryDirectory() as scratch:
        hdl = scan(pheno_name=HDL, covar_name="sex", model=(path := Path(scratch, "model")))
        (fit,) = load_model(path).fits.values()
    albino = scan(pheno_name="albino", covar_name="sex")
    yield Check("HDL's heritability", hdl.record.traits[0].heritability or 0)
    yield Check("chromosomes with HDL hits", hdl.signals["chromosome"].nunique(), 1, 3)
    yield Check(f"HDL leads with {HDL_LEAD}", hdl.top_hits["variant_id"][0] == HDL_LEAD, 1, 1)
    yield Check("albino leads at Tyr", albino.top_hits["variant_id"][0] in TYR, 1, 1)
    table = hdl.table.merge(gemma(folder), on="variant_id")
    z = np.sign(table["beta"]) * normal_score(np.log(table["p_additive"]))
    exact = table["gemma_beta"] / table["gemma_se"]
    yield Check("correlation of HDL's z with GEMMA's", np.corrcoef(z, exact)[0, 1], 0.99)
    # Cage mates are often sibs, and GEMMA does not allow for what they share besides markers.
    widening = float(np.mean(fit.model.widenings))
    yield Check("HDL's widening by close relatives", widening)
    slope = np.polyfit(exact, z, 1)[0] * np.sqrt(widening)
    yield Check("slope of z, without that, on GEMMA's", slope, 0.95, 1.05)
    slope = np.polyfit(table["gemma_beta"], table["beta"], 1)[0]
    yield Check("slope of beta on GEMMA's", slope, 0.95, 1.05)


def gemma(folder: Path) -> pd.DataFrame:
    """GEMMA's Wald tests, each with the standardised markers of the other chromosomes."""
    mice, found = read_mice(folder), []
    people = pd.read_csv(folder / "pheno.tsv", sep="\t")
    names = pd.read_csv(folder / "mice.bim", sep=r"\s+", header=None)[1]
    markers = np.nan_to_num(mice.background - np.nanmean(mice.background, axis=1, keepdims=True))
    markers /= markers.std(axis=1, keepdims=True)
    with TemporaryDirectory() as scratch:
        write = partial(pd.DataFrame.to_csv, sep=" ", header=False, index=False, na_rep="NA")
        write(people[[HDL]], f"{scratch}/trait")
        write(people.assign(one=1)[["one", "sex"]], f"{scratch}/covariates")
        for chromosome in np.unique(mice.chromosomes):
            own = mice.chromosomes == chromosome
            np.savetxt(f"{scratch}/k", markers[~own].T @ markers[~own] / np.sum(~own), "%.5f")
            write(names[own].to_frame(), f"{scratch}/snps")
            flags = "-p trait -c covariates -k k -snps snps -lmm 1 -outdir . -o out"
            command = ["gemma", "-bfile", str(folder.absolute() / "mice"), *flags.split()]
            subprocess.run(command, cwd=scratch, check=True, capture_output=True)
            found.append(pd.read_csv(f"{scratch}/out.assoc.txt", sep="\t")[["rs", "beta", "se"]])
    return pd.concat(found).set_axis(["variant_id", "gemma_beta", "gemma_se"], axis=1)


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.argument("parts", nargs=-1, type=click.Choice(["real", *LEVELS]))
@click.option("--seed", default=0, show_default=True)
def main(folder: Path, parts: tuple[str, ...], seed: int) -> None:
    logging.disable(logging.WARNING)
    mice, failures = read_mice(folder), 0
    with threadpool_limits(1):
        for name in parts or ("real", *LEVELS):
            print(name)
            shares = LEVELS.get(name, {})
            scenario = Scenario(lambda rng, density: mice, shares, linked=LINKED, n_cohorts=ROUNDS)
            run = Run(name, seed=seed)
            for check in real_traits(folder) if name == "real" else null_rates(scenario, run):
                print(f"  {check}", flush=True)
                failures += not check.passed
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
