"""Check the tests' level and power by simulation: each figure beside its tolerance."""

import fnmatch
import logging
import sys
from importlib import import_module
from pathlib import Path

import click
from threadpoolctl import threadpool_limits
from validation.study import Run, Study

MODULES = (
    "paper",
    "significance",
    "calibration",
    "relatives",
    "leaks",
    "power",
    "signals",
    "sets",
    "sets_power",
    "effects",
    "genotyping",
    "survival",
    "additivity",
)
STUDIES: dict[str, Study] = {
    name: study
    for module in MODULES
    for name, study in import_module(f"validation.{module}").STUDIES.items()
}


@click.command(help=__doc__, epilog=f"Studies: {', '.join(STUDIES)}.")
@click.argument("patterns", nargs=-1)
@click.option("--quick", is_flag=True, help="Run the short versions, as the tests do.")
@click.option("--seed", default=0, show_default=True)
@click.option("--plots", type=Path, default="validation-plots", show_default=True)
def main(patterns: tuple[str, ...], quick: bool, seed: int, plots: Path) -> None:
    names = [name for pattern in patterns or ["*"] for name in fnmatch.filter(STUDIES, pattern)]
    if not names:
        raise click.UsageError("No study has that name; see --help.")
    logging.disable(logging.WARNING)  # Some tests would repeat a caveat in every replicate.
    failures = 0
    with threadpool_limits(1):
        for name in names:
            print(name)
            for check in STUDIES[name](Run(name, quick, plots, seed)):
                print(f"  {check}", flush=True)
                failures += not check.passed
    print(f"{failures} figures out of tolerance")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
