"""Time the split test per variant, with six covariates, beside its peers on the same halves.

The peers are two fits by R's nnet at its defaults, and two by the paper's subgradient solver
in NumPy. Times are CPU time on one thread. A loss is the mean squared error of both fits.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
from threadpoolctl import threadpool_limits
from validation.paper import simulate
from validation.subgradient import subgradient_losses

from gwsieve.arrays import Floats
from gwsieve.association.split import SplitTest
from gwsieve.sieve.network import sieve_bound, sieve_units
from gwsieve.variables import standardise

Fit = tuple[Floats, Floats]

NNET = """
args <- commandArgs(TRUE)
set.seed(0)
library(nnet)
tables <- lapply(args[-1], function(path) as.matrix(read.table(path)))
fit <- function(table) {
  nnet(table[, -1], table[, 1], size = as.integer(args[1]), linout = TRUE, trace = FALSE)$value /
    nrow(table)
}
seconds <- system.time(losses <- sapply(tables, fit))
cat(seconds[["user.self"]] + seconds[["sys.self"]], mean(losses))
"""


def nnet(fits: list[Fit]) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "fit.R")
        script.write_text(NNET)
        paths = [Path(folder, f"{index}.txt") for index in range(len(fits))]
        for path, (x, y) in zip(paths, fits, strict=True):
            np.savetxt(path, np.column_stack([y, x]))
        command = ["Rscript", script, str(sieve_units(len(fits[0][1]))), *paths]
        seconds, loss = subprocess.check_output(command, text=True).split()
    return float(seconds), float(loss)


def subgradient(fits: list[Fit]) -> tuple[float, float]:
    rng = np.random.default_rng(0)
    start = time.process_time()
    losses = [
        subgradient_losses(x[None], y[None], sieve_units(len(y)), sieve_bound(len(y)), rng)
        for x, y in fits
    ]
    return time.process_time() - start, float(np.mean(losses))


# Peer, samples, variants, and the speed ratio to reach.
CASES = ((nnet, 780, 200, 5), (nnet, 10_000, 20, 5), (subgradient, 780, 3, 500))


@click.command(help=__doc__)
@click.option("--seed", default=0, show_default=True)
def main(seed: int) -> None:
    rng = np.random.default_rng(seed)
    misses = 0
    print("peer         samples   our ms  peer ms   ratio  target  our loss  peer loss")
    for peer, n_samples, n_variants, target in CASES:
        if peer is nnet and not shutil.which("Rscript"):
            print("nnet skipped: Rscript is not installed")
            continue
        y, covariates = simulate(rng, n_samples, n_covariates=6)
        dosages = rng.binomial(2, 0.3, (n_variants, n_samples)).astype(float)
        keys = np.arange(n_variants, dtype=np.uint64)
        test = SplitTest(y, covariates, seed)
        test.test(dosages[:1], keys[:1])  # Load the kernels.
        start = time.process_time()
        parts = test.test(dosages, keys)
        seconds = time.process_time() - start
        loss = (parts["mse_null"].mean() + parts["mse_full"].mean()) / 2

        fits = []
        for key, dosage in enumerate(dosages):
            first, second = test.halves(key)
            full = np.column_stack([covariates, standardise(dosage)])
            fits += [(covariates[first], y[first]), (full[second], y[second])]
        peer_seconds, peer_loss = peer(fits)
        ratio = peer_seconds / seconds
        misses += ratio < target or loss > peer_loss
        print(
            f"{peer.__name__:<12}{n_samples:>8,}{1e3 * seconds / n_variants:>9.2f}"
            f"{1e3 * peer_seconds / n_variants:>9.1f}{ratio:>8.1f}{target:>8}"
            f"{loss:>10.4f}{peer_loss:>11.4f}"
        )
    sys.exit(bool(misses))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
