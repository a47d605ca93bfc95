"""Time the survival and additivity tests against R's, and at 500,000 rows.

Times are CPU seconds on one core, after a first call that loads and compiles. R needs the packages
energy, mgcv and gss.
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from validation.additivity import example_one, example_two
from validation.survival import follow_up

from gwsieve.table_tests.statistics.additivity import additivity
from gwsieve.table_tests.statistics.survival import survival
from gwsieve.variables import Trait, Variable

RESAMPLES = 999
GSS_REFITS = 10
MEMORY_LIMIT_GB = 2

# Our method, the speed-up required, R's package, its call, and the calls that make one test.
RIVALS = (
    ("bdc1", 20, "energy", f"dcov.test(d$time, d$a, R = {RESAMPLES})", 1),
    ("interaction", 10, "mgcv", "summary(gam(y ~ s(a) + s(b) + ti(a, b), data = d))", 1),
    ("hsic", 500, "gss", "ssanova(y ~ a + b, data = transform(d, y = y + rnorm(y)))", RESAMPLES),
)


def make_data(n: int, n_terms: int) -> tuple[Trait, Trait, list[Variable]]:
    rng = np.random.default_rng(0)
    y, x = (example_one if n_terms == 2 else example_two)(rng, n, interact=True)
    terms = [Variable(name, values) for name, values in zip("abcd", x, strict=False)]
    return Trait("y", "quantitative", y), follow_up(rng, x[0], 1.0), terms


def seconds(call: Callable[[], object], repeats: int) -> float:
    times = []
    with threadpool_limits(1):
        for _ in range(repeats + 1):
            start = time.process_time()
            call()
            times.append(time.process_time() - start)
    return statistics.median(times[1:])


def seconds_in_r(table: Path, package: str, call: str, repeats: int) -> float:
    script = (
        f"suppressMessages(library({package})); d <- read.csv(commandArgs(TRUE));"
        f"cat(median(replicate({repeats}, sum(system.time({call})[1:2]))))"
    )
    return float(subprocess.check_output(["Rscript", "-e", script, str(table)]))


def compare_with_r(folder: Path) -> bool:
    response, trait, terms = make_data(2_000, n_terms=2)
    table = folder / "table.csv"
    columns = np.column_stack([each.values for each in (response, trait, *terms)])
    np.savetxt(table, columns, delimiter=",", header="y,time,a,b", comments="")
    met = True
    for method, target, package, call, calls in RIVALS:
        if method == "bdc1":
            test = partial(survival, trait, terms[:1], (), method, RESAMPLES)
        else:
            test = partial(additivity, response, terms, (), method, RESAMPLES)
        ours = seconds(test, repeats=5)
        theirs = calls * seconds_in_r(table, package, call, GSS_REFITS if calls > 1 else 3)
        print(
            f"n = 2,000  {method:<12}{ours:8.4f} s   {package:<7}{theirs:8.2f} s   "
            f"{theirs / ours:6.0f}x (target {target}x)"
        )
        met &= theirs / ours >= target
    return met


def time_and_memory(method: str, n: int) -> tuple[float, float]:
    """With four covariates. Run in a fresh process, whose peak memory is then the test's."""
    response, trait, terms = make_data(n, n_terms=4)
    test = partial(survival, trait) if method == "kernel" else partial(additivity, response)
    elapsed = seconds(partial(test, terms), repeats=1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return elapsed, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def check_growth() -> bool:
    met = True
    for method in ("kernel", "interaction"):
        for n in (50_000, 500_000):
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                elapsed, peak = pool.submit(time_and_memory, method, n).result()
            print(f"n = {n:<7,}  {method:<12}{elapsed:6.2f} s   {peak:.2f} GB")
            met &= peak < MEMORY_LIMIT_GB
    return met


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not (compare_with_r(Path(scratch)) & check_growth()))
