"""Time the default scan beside other mixed-model tools, and count what each finds.

The cohort has two populations and sibships. Its traits come from the odd chromosomes, so the even
ones show each tool's level. Peers are found on the path as bolt, regenie and ldak; one that is
absent is skipped. Each runs once, as whole processes with two threads, and gwsieve around each.
"""

import shutil
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import click
from benchmarks.commands import GWSIEVE, THREADS, Cost, Words, run
from benchmarks.data import made

COVARIATES = ["age", "sex", *(f"PC{number}" for number in range(1, 11))]
COHORT = ("--chromosomes", 20, "--populations", 2, "--fst", 0.01, "--siblings", 0.3, "--ld", 0.7)
TRAITS = ("--heritability", 0.4, "--causal-on", "odd", "--pcs", 10)
GENOME_WIDE = 29.717  # The χ² of 5e-8.


@dataclass(frozen=True)
class Tool:
    """Its commands, and its first trait's table with the columns of chromosome and statistic."""

    steps: list[Words]
    table: Path
    chromosome: str
    statistic: str


def gwsieve(data: Path, out: Path, traits: list[str]) -> Tool:
    words = (*GWSIEVE, "scan", "--bfile", data / "genotypes", "--pheno", data / "traits.tsv")
    words += ("--pheno-name", ",".join(traits), "--covar-name", ",".join(COVARIATES))
    words += ("--threads", THREADS, "--no-report", "--overwrite", "--out", out)
    return Tool([words], out / "results.parquet", "chromosome", "p_additive")


def bolt(data: Path, out: Path, traits: list[str]) -> Tool:
    table = data / "traits.tsv"
    words = ("bolt", f"--bfile={data}/genotypes", f"--phenoFile={table}", f"--phenoCol={traits[0]}")
    words += (f"--covarFile={table}", *(f"--qCovarCol={name}" for name in COVARIATES))
    words += ("--lmmInfOnly", f"--numThreads={THREADS}", f"--statsFile={out}", "--verboseStats")
    return Tool([words], out, "CHR", "CHISQ_BOLT_LMM_INF")


def regenie(data: Path, out: Path, traits: list[str]) -> Tool:
    table = data / "traits.tsv"
    words = ("regenie", "--bed", data / "genotypes", "--phenoFile", table, "--covarFile", table)
    words += ("--phenoColList", ",".join(traits), "--covarColList", ",".join(COVARIATES))
    words += ("--bsize", 1000, "--threads", THREADS, "--out", out)
    steps = [(*words, "--step", 1), (*words, "--step", 2, "--pred", f"{out}_pred.list")]
    return Tool(steps, Path(f"{out}_{traits[0]}.regenie"), "CHROM", "CHISQ")


def ldak(data: Path, out: Path, traits: list[str]) -> Tool:
    table = data / "traits.tsv"
    rows = [line.split("\t") for line in table.read_text().splitlines()]
    files = {"--pheno": traits[:1], "--covar": COVARIATES}
    words: Words = ("--bfile", data / "genotypes", "--max-threads", THREADS)
    for flag, names in files.items():  # It takes every column of a file.
        places = [rows[0].index(name) for name in ("FID", "IID", *names)]
        path = out.with_name(flag.strip("-"))
        path.write_text("".join(" ".join(row[k] for k in places) + "\n" for row in rows))
        words += (flag, path)
    steps = [("ldak", f"--kvik-step{step}", out, *words) for step in (1, 2)]
    return Tool(steps, Path(f"{out}.step2.assoc"), "Chromosome", "Wald_P")


PEERS: dict[str, Callable[[Path, Path, list[str]], Tool]] = {
    "bolt": bolt,
    "regenie": regenie,
    "ldak": ldak,
}


def cost_of(tool: Tool) -> Cost:
    costs = [run(words) for words in tool.steps]
    return Cost(sum(cost.seconds for cost in costs), max(cost.gigabytes for cost in costs))


def findings(tool: Tool, trait: str) -> Iterator[str]:
    """The additive test's mean χ² on the even chromosomes, and its hits on the odd ones."""
    import pandas as pd  # Only now: a child's peak memory starts from its parent's.
    from scipy.stats import chi2

    if tool.table.suffix == ".parquet":
        table = pd.read_parquet(tool.table, filters=[("phenotype", "==", trait)])
    else:
        table = pd.read_csv(tool.table, sep=r"\s+")
    values, odd = table[tool.statistic], table[tool.chromosome].astype(int) % 2 == 1
    if not tool.statistic.startswith("CHISQ"):
        values = pd.Series(chi2.isf(values, 1))
    yield from (f"{values[~odd].mean():.2f}", f"{(values[odd] > GENOME_WIDE).sum()}")


@click.command(help=__doc__)
@click.argument("peers", nargs=-1, type=click.Choice(list(PEERS)))
@click.option("--data", "folder", required=True, type=Path, help="Where the data are kept.")
@click.option("--samples", default=20_000, show_default=True)
@click.option("--variants", default=50_000, show_default=True)
@click.option("--causal", default=1_000, show_default=True)
@click.option("--traits", "n_traits", default=1, help="Only REGENIE takes several at once.")
def main(
    peers: tuple[str, ...], folder: Path, samples: int, variants: int, causal: int, n_traits: int
) -> None:
    size = ("--samples", samples, "--variants", variants, "--causal", causal)
    size += ("--quantitative", n_made := max(n_traits, 10))
    data = made(
        folder.resolve() / f"relatives-{samples}x{variants}-{causal}-{n_made}",
        lambda out: run((*GWSIEVE, "simulate", *size, *COHORT, *TRAITS, "--out", out)),
    )
    traits = [f"y{number}" for number in range(1, n_traits + 1)]
    ours, found = gwsieve(data, data / "gwsieve", traits), {}
    cost_of(gwsieve(data, data / "gwsieve", traits[:1]))  # Compiles, and fills the page cache.
    our_costs = [cost_of(ours)]
    for name in filter(shutil.which, peers or PEERS):
        tool = PEERS[name](data, data / name, traits)
        found[name] = tool, cost_of(tool)
        our_costs.append(cost_of(ours))
    usual = Cost(statistics.median(c.seconds for c in our_costs), our_costs[0].gigabytes)
    print("| Tool | Seconds | GB | Ratio | Mean χ², null | Hits |\n|---|---|---|---|---|---|")
    for name, (tool, cost) in {"gwsieve": (ours, usual), **found}.items():
        figures = f"{cost.seconds:.1f}", f"{cost.gigabytes:.2f}"
        ratio = f"{cost.seconds / usual.seconds:.1f}x"
        print(f"| {' | '.join([name, *figures, ratio, *findings(tool, traits[0])])} |")


if __name__ == "__main__":
    main()
