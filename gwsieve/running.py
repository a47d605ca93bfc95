"""What every kind of run does before and after its stages."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from gwsieve.engine.run import Progress, Run, open_run
from gwsieve.genotypes.protocol import GenotypeFile
from gwsieve.genotypes.sources import open_background, open_genotypes
from gwsieve.results.schema import REPORT_FILE
from gwsieve.settings import Settings
from gwsieve.stages.output import layout

logger = logging.getLogger(__name__)

type Stages = Callable[[Run, Settings, Sequence[GenotypeFile], Sequence[GenotypeFile]], None]


def with_folder(settings: Settings) -> tuple[Settings, TemporaryDirectory | None]:
    """Give settings without `out` a temporary folder, which lasts as long as the second value."""
    if settings.out is not None:
        return settings, None
    folder = TemporaryDirectory(prefix="gwsieve-")
    return msgspec.structs.replace(settings, out=folder.name, no_report=True), folder


def finish_run(
    kind: str, stages: Stages, settings: Settings, client: Any, progress: Progress | None
) -> Path:
    """Run `stages` in `settings.out`, or continue them there, unless they are finished."""
    files, background = open_genotypes(settings), open_background(settings)
    paths = [file.paths for file in (*files, *background)]
    with open_run(settings, layout(kind), paths, client, progress) as run:
        folder = run.folder.path
        if run.folder.finished:
            logger.info("%s already holds this run, finished.", folder)
        else:
            stages(run, settings, files, background)
        if not (settings.no_report or (folder / REPORT_FILE).exists()):
            from gwsieve.report.page import write_report

            write_report(folder)
    return folder
