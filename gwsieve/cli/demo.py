"""`gwsieve demo`."""

from pathlib import Path

import click

from gwsieve.cli.options import setting_options
from gwsieve.settings import make_settings


@click.command()
@click.option(
    "--out",
    type=Path,
    default="gwsieve-demo",
    show_default=True,
    metavar="DIR",
    help="Where the results go. The simulated inputs go in its folder data.",
)
@setting_options("quiet", "overwrite")
def demo(out: Path, **flags: bool | None) -> None:
    """Simulate a small study, scan it and write the report."""
    from gwsieve.cli.scan import run_and_print
    from gwsieve.simulate.demo import NOTICE, write_demo_study

    data = out / "data"
    write_demo_study(data)
    click.echo(f"{NOTICE}A linear scan (p_additive) can see only the second.\n")
    settings = {
        "vcf": data / "genotypes.vcf.gz",
        "pheno": data / "traits.tsv",
        "pheno_name": "brain_volume",
        "transform": "log",
        "covar_name": "age,sex,site",
        "build": "GRCh37",
        "title": "Simulated study: no real person, and nothing about the real APOE gene",
        "out": out,
    }
    run_and_print(make_settings(settings | flags))
