"""Time gwsieve beside PLINK 2 and print a Markdown table. Needs plink2 and tabix.

Every figure is of a whole process with two threads, its kernels compiled and its genotypes in the
page cache. A command runs three times, or for 25 seconds; the median counts. Unless a row says
otherwise, a scan is of one quantitative trait with 12 covariates, on the array-like bed, with
--unrelated and no report. Ratio is the peer's time over gwsieve's. GB is the peak resident
memory of the largest process. At full size the data take about 30 GB.

Give PLINK 2 a tuned BLAS (on Debian, libopenblas0-pthread). The reference one slows it severalfold
on missing calls, interactions and binary traits, which flatters gwsieve.
"""

import sys
from pathlib import Path

import click
from benchmarks.cases import CASES, Case
from benchmarks.commands import plink_build, run
from benchmarks.data import Data

COLUMNS = ("Case", "gwsieve", "Seconds", "GB", "Peer", "Seconds", "GB", "Ratio")


def table_row(name: str, case: Case) -> tuple[str, ...]:
    ours, peer = case.ours.cost(), case.peer.cost()
    ratio = peer.seconds / ours.seconds
    return (
        *(f"`{name}`", case.about, f"{ours.seconds:,.1f}", f"{ours.gigabytes:.2f}"),
        *(case.peer.label, f"{peer.seconds:,.1f}", f"{peer.gigabytes:.2f}"),
        f"{ratio:,.{2 if ratio < 10 else 0}f}x",
    )


def print_row(cells: tuple[str, ...]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


@click.command(help=__doc__, epilog=f"Cases (default: all): {', '.join(CASES)}.")
@click.argument("names", nargs=-1, type=click.Choice(list(CASES)), metavar="[CASE]...")
@click.option("--data", "folder", required=True, type=Path, help="Where the data are kept.")
@click.option("--scale", default=1.0, help="Multiply the numbers of samples and variants.")
@click.option("--data-only", is_flag=True, help="Make the data and time nothing.")
def main(names: tuple[str, ...], folder: Path, scale: float, data_only: bool) -> None:
    folder = folder.resolve()
    cases = {name: CASES[name](Data(folder, scale)) for name in names or CASES}
    if data_only:
        return
    print("Compiling, by running each case on the smallest data", file=sys.stderr)
    for words in {CASES[name](Data(folder, scale=0)).ours.words for name in cases}:
        run(words)
    print(f"{plink_build()}\n")
    print_row(COLUMNS)
    print_row(("---",) * len(COLUMNS))
    for name, case in cases.items():
        print_row(table_row(name, case))


if __name__ == "__main__":
    main()
