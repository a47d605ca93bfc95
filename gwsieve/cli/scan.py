"""`gwsieve scan`."""

from typing import Any

import click

from gwsieve.cli.options import GroupedCommand, setting_options
from gwsieve.cli.terminal import running_in_terminal
from gwsieve.settings import Settings, make_settings, settings_of


@click.command(cls=GroupedCommand)
@setting_options(*settings_of("scan"))
@click.option("--config", metavar="FILE", help="The same settings from a TOML file; flags win.")
def scan(config: str | None, **flags: Any) -> None:
    """Test each variant for association with a trait.

    \b
    Example:
      gwsieve scan --vcf chr19.vcf.gz --pheno traits.tsv \\
        --pheno-name brain_volume --transform log --covar-name age,sex \\
        --gene APOE --build GRCh37 --out apoe

    The same command again continues an interrupted run.
    """
    run_and_print(make_settings(flags, config))


def run_and_print(settings: Settings) -> None:
    with running_in_terminal(settings.quiet, settings.cluster) as progress:
        from gwsieve.cli.summary import print_summary
        from gwsieve.scanning import run_scan

        result = run_scan(settings, progress=progress)
    print_summary(result, settings)
