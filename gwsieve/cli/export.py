"""`gwsieve export`."""

from pathlib import Path

import click

from gwsieve.cli.terminal import logging_to_terminal


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--format",
    "form",
    type=click.Choice(["gwas-ssf", "plink2", "tsv"], case_sensitive=False),
    default="tsv",
    help="gwas-ssf and plink2 hold one trait's additive test; tsv, the default, holds everything.",
)
@click.option(
    "--out",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="The file to write. A name that ends in .gz is compressed and indexed, for tabix.",
)
@click.option("--pheno-name", metavar="NAME", help="The trait, where the scan had several.")
@click.option("--build", metavar="BUILD", help="Genome build for gwas-ssf, if the scan had none.")
def export(folder: Path, form: str, out: Path, pheno_name: str | None, build: str | None) -> None:
    """Write a finished scan's results for other tools.

    Example: gwsieve export apoe --format gwas-ssf --out apoe.tsv.gz
    """
    from gwsieve.results.export import export_results

    with logging_to_terminal(quiet=False):
        for path in export_results(folder, form, out, pheno_name, build):
            click.echo(path)
