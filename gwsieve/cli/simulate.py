"""`gwsieve simulate`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from gwsieve.cli.options import setting_options
from gwsieve.genetic_models import MODELS
from gwsieve.simulate.design import CAUSAL_PLACES, FORMATS, SPECTRA, Effect, StudyDesign

_COUNT = click.IntRange(0, 10_000)


def _option(name: str, kind: click.ParamType, text: str) -> Callable[[Callable], Callable]:
    return click.option(
        "--" + name.replace("_", "-"),
        type=kind,
        default=getattr(StudyDesign, name),
        show_default=True,
        metavar="N" if isinstance(kind, click.IntRange) else None,
        help=text,
    )


def _effect(text: str) -> Effect:
    model, equals, share = text.partition("=")
    if model not in MODELS or not equals:
        raise ValueError(f"{text!r} is not MODEL=SHARE with a model among {', '.join(MODELS)}.")
    return Effect(model, float(share))


@click.command()
@click.option("--out", required=True, type=Path, metavar="DIR", help="Where the files go.")
@_option("samples", click.IntRange(2, 10_000_000), "People.")
@_option("variants", click.IntRange(1, 2**31 - 1), "SNPs, spread over the chromosomes.")
@_option("chromosomes", click.IntRange(1, 22), "Autosomes.")
@_option("format", click.Choice(FORMATS), "Genotype format. The last two get an index.")
@_option(
    "frequencies",
    click.Choice(SPECTRA),
    "array: uniform on 0.01-0.5. sequencing: log-uniform on 0.0002-0.5.",
)
@_option("missing_rate", click.FLOAT, "Share of missing calls.")
@_option("ld", click.FLOAT, "D' between neighbouring SNPs.")
@_option("populations", click.IntRange(1, 1_000), "Populations of equal size.")
@_option("fst", click.FLOAT, "How far the populations have drifted apart.")
@_option("siblings", click.FLOAT, "Share of people who are in sibships.")
@_option("family_size", click.IntRange(2, 10_000), "People in each sibship.")
@_option("heritability", click.FLOAT, "Polygenic share of what age, sex and --effect leave.")
@_option("causal", click.IntRange(1), "SNPs behind each trait's polygenic share.")
@_option("causal_on", click.Choice(CAUSAL_PLACES), "Their chromosomes. odd leaves the even null.")
@_option("pcs", _COUNT, "Covariates PC1, PC2, ... beside age and sex. They have no effect.")
@_option("quantitative", _COUNT, "Quantitative traits y1, y2, ...")
@_option("binary", _COUNT, "Binary traits case1, case2, ...")
@_option("survival", _COUNT, "Survival traits time1 and event1, ...")
@_option("case_rate", click.FLOAT, "Share of people who are cases, or have the event.")
@click.option(
    "--effect",
    "effects",
    type=_effect,
    multiple=True,
    metavar="MODEL=SHARE",
    help="Give each trait a variant that explains this share of its variance, as in "
    f"recessive=0.02. May be repeated. Models: {', '.join(MODELS)} (with age).",
)
@_option("seed", click.IntRange(0), "The same flags give the same study, in every format.")
@click.option("--overwrite", is_flag=True, help="Replace a study in the folder.")
@setting_options("quiet")
def simulate(out: Path, overwrite: bool, quiet: bool | None, **flags: Any) -> None:
    """Simulate genotypes and traits with planted effects.

    Writes the genotypes, traits.tsv and truth.tsv, which lists the planted variants.
    """
    from gwsieve.cli.terminal import progress_bar
    from gwsieve.simulate.study import simulate_study

    design = StudyDesign(**flags)
    with progress_bar("variants", bool(quiet)) as advance:
        paths = simulate_study(design, out, overwrite, lambda n: advance(n, design.variants, n))
    for path in paths:
        click.echo(path)
