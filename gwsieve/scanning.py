"""A scan as Python and the command line start it."""

import logging
import os
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from gwsieve.engine.run import Progress, open_run
from gwsieve.genotypes.sources import open_genotypes
from gwsieve.report.result import ScanResult
from gwsieve.results.schema import REPORT_FILE
from gwsieve.settings import Settings, make_settings
from gwsieve.stages.output import layout
from gwsieve.stages.pipeline import run_stages

logger = logging.getLogger(__name__)


def scan(
    config: str | os.PathLike | None = None, *, client: Any = None, **settings: Any
) -> ScanResult:
    """Test each variant for association with each trait.

    Parameters
    ----------
    config : path, optional
        A TOML file of settings. Keywords win over it.
    client : distributed.Client, optional
        Run on this Dask cluster, and not on threads.
    **settings
        The flags of ``gwsieve scan``, with underscores. A DataFrame can stand for `pheno` or
        `covar`. Without `out`, the files go to a temporary folder that lasts as long as the
        result, and no report is written.

    Examples
    --------
    >>> result = gwsieve.scan(vcf="chr19.vcf.gz", pheno="traits.tsv", covar_name=["age", "sex"])
    >>> result.top_hits[["variant_id", "p_value", "best_model"]]
    """
    checked = make_settings(settings, config)
    if checked.out is not None:
        return run_scan(checked, client)
    folder = TemporaryDirectory(prefix="gwsieve-")
    checked = msgspec.structs.replace(checked, out=folder.name, no_report=True)
    return ScanResult(run_scan(checked, client).folder, keep_alive=folder)


def run_scan(
    settings: Settings, client: Any = None, progress: Progress | None = None
) -> ScanResult:
    """Run the scan in `settings.out`, continue it there, or just open it if it is finished."""
    files = open_genotypes(settings)
    paths = [file.paths for file in files]
    with open_run(settings, layout("scan"), paths, client, progress) as run:
        folder = run.folder.path
        if run.folder.finished:
            logger.info("%s already holds this run, finished.", folder)
        else:
            run_stages(run, settings, files)
        if not (settings.no_report or (folder / REPORT_FILE).exists()):
            from gwsieve.report.page import write_report

            write_report(folder)
    return ScanResult(folder)
