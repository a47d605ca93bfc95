"""Whole processes, and what they cost."""

import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

THREADS = 2
GWSIEVE = (sys.executable, "-m", "gwsieve")
PLINK2 = ("plink2", "--threads", THREADS)
MAX_RUNS, ENOUGH_SECONDS = 3, 25.0

# pip compiles what it installs, so a user's run does not.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

Words = tuple[object, ...]


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float  # Peak resident memory of the largest process.


@dataclass(frozen=True)
class Command:
    """A process that runs in an empty folder, with the file `reads` in the page cache."""

    label: str
    words: Words
    reads: Path | None = None

    def cost(self) -> Cost:
        return _median_cost(self.words, self.reads)


@dataclass(frozen=True)
class Extrapolated:
    """A job too long to wait for: `startup` once, and the rest of `part` `factor` times."""

    label: str
    part: Command
    factor: float
    startup: Command | None = None

    def cost(self) -> Cost:
        part = self.part.cost()
        startup = self.startup.cost().seconds if self.startup else 0
        return Cost(startup + (part.seconds - startup) * self.factor, part.gigabytes)


def run(words: Words) -> Cost:
    """Run a command once. Stop with its output if it fails."""
    arguments = [str(word) for word in words]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(arguments, cwd=folder, stdout=output, stderr=output)
        # A child's peak starts from its parent's, so this process imports no numerical library.
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if process.returncode:
            output.seek(0)
            raise SystemExit(f"{output.read()}\nFailed: {shlex.join(arguments)}")
    return Cost(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9)


def plink_build() -> str:
    """PLINK 2's version and, where the GNU loader tells, the BLAS library that it loads."""
    traced = os.environ | {"LD_DEBUG": "libs"}
    done = subprocess.run(["plink2", "--version"], env=traced, capture_output=True, text=True)
    libraries = re.findall(r"calling init: (\S*libblas\S*)", done.stderr)
    return " with ".join([done.stdout.strip(), *(str(Path(path).resolve()) for path in libraries)])


def read_file(path: Path) -> Words:
    return ("dd", f"if={path}", f"of={os.devnull}", "bs=1048576")


@lru_cache(maxsize=2)  # Only from the row before, since the speed of a machine drifts.
def _median_cost(words: Words, reads: Path | None) -> Cost:
    if reads:
        run(read_file(reads))
    costs: list[Cost] = []
    while len(costs) < MAX_RUNS and sum(cost.seconds for cost in costs) < ENOUGH_SECONDS:
        costs.append(run(words))
    return Cost(
        statistics.median(cost.seconds for cost in costs), max(cost.gigabytes for cost in costs)
    )
