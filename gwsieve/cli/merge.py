"""`gwsieve merge`."""

from pathlib import Path
from typing import Any

import click

from gwsieve.cli.options import GroupedCommand, setting_options
from gwsieve.cli.terminal import running_in_terminal
from gwsieve.settings import OUTPUT, RUNNING, SETTINGS


@click.command(cls=GroupedCommand)
@click.argument(
    "folders", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@setting_options(*(name for name, each in SETTINGS.items() if each.group in (RUNNING, OUTPUT)))
def merge(folders: tuple[Path, ...], **flags: Any) -> None:
    """Join scans of one study over different variants.

    Example: gwsieve merge scans/chr* --out whole

    No variant is tested again. The threshold, top hits, signals and report become those of one
    scan of all the variants, for which the scans' inputs must still be where they were.
    """
    with running_in_terminal(bool(flags["quiet"]), flags["cluster"]) as progress:
        from gwsieve.cli.summary import print_summary
        from gwsieve.merging import merge_scans

        settings, result = merge_scans(folders, flags, progress)
    print_summary(result, settings)
