"""`gwsieve report`."""

from pathlib import Path

import click

from gwsieve.cli.terminal import logging_to_terminal


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--out",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to write the page. Default: DIR/report.html.",
)
def report(folder: Path, out: Path | None) -> None:
    """Rebuild the report of a finished scan. It needs none of the scan's inputs.

    Example: gwsieve report apoe
    """
    from gwsieve.report.page import write_report

    with logging_to_terminal(quiet=False):
        click.echo(write_report(folder, out))
