"""`gwsieve sets`."""

from typing import Any

import click

from gwsieve.cli.options import GroupedCommand, setting_options
from gwsieve.cli.terminal import running_in_terminal
from gwsieve.settings import make_settings, settings_of


@click.command(cls=GroupedCommand)
@setting_options(*settings_of("sets"))
@click.option("--config", metavar="FILE", help="The same settings from a TOML file; flags win.")
def sets(config: str | None, **flags: Any) -> None:
    """Test each gene's rare variants together.

    \b
    Example:
      gwsieve sets --pfile exomes --background array --pheno traits.tsv \\
        --pheno-name ldl --covar-name age,sex --build GRCh38 --out ldl

    The sets are the genes of --gene; all those of --build or --genes; or those of --set-list.
    The same command again continues an interrupted run.
    """
    settings = make_settings(flags, config, "sets")
    with running_in_terminal(settings.quiet, settings.cluster) as progress:
        from gwsieve.cli.sets_summary import print_sets_summary
        from gwsieve.scanning_sets import run_sets

        result = run_sets(settings, progress=progress)
    print_sets_summary(result, settings)
