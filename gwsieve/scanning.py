"""A scan as Python and the command line start it."""

import logging
import os
from tempfile import TemporaryDirectory
from typing import Any, Unpack

import msgspec

from gwsieve.engine.run import Progress, open_run
from gwsieve.genotypes.sources import open_background, open_genotypes
from gwsieve.keywords import ScanKeywords
from gwsieve.report.result import ScanResult
from gwsieve.results.schema import REPORT_FILE
from gwsieve.settings import Settings, make_settings, spelling_out_settings
from gwsieve.stages.output import layout
from gwsieve.stages.pipeline import run_stages
from gwsieve.stages.variants import ScanStage, scan_variants

logger = logging.getLogger(__name__)


@spelling_out_settings
def scan(
    config: str | os.PathLike | None = None, *, client: Any = None, **settings: Unpack[ScanKeywords]
) -> ScanResult:
    """Test each variant for association with each trait.

    The null hypothesis for a variant is that, given the covariates, the trait does not depend on
    its genotype in any way. With the default method, `p_value` joins score tests of additive,
    dominant, recessive and heterozygote effects and of interactions with the covariates, which a
    neural network adjusts for. ``method="split"`` is the published sieve test.

    Parameters
    ----------
    config : path, optional
        A TOML file of settings. Keywords win over it, and None means not given.
    client : distributed.Client, optional
        Run on this Dask cluster, and not on threads.
    {settings}

    Returns
    -------
    ScanResult
        `table` has a row for each trait and variant, and `top_hits` the best of them. Without
        `out`, its files are in a temporary folder that lasts as long as it does, with no report.

    Raises
    ------
    InputError
        For bad input or settings.
    RunError
        If the machine or the cluster failed. The same call continues the run.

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
    settings: Settings,
    client: Any = None,
    progress: Progress | None = None,
    scan_stage: ScanStage = scan_variants,
) -> ScanResult:
    """Run the scan in `settings.out`, continue it there, or just open it if it is finished."""
    files, background = open_genotypes(settings), open_background(settings)
    paths = [file.paths for file in (*files, *background)]
    with open_run(settings, layout("scan"), paths, client, progress) as run:
        folder = run.folder.path
        if run.folder.finished:
            logger.info("%s already holds this run, finished.", folder)
        else:
            run_stages(run, settings, files, background, scan_stage)
        if not (settings.no_report or (folder / REPORT_FILE).exists()):
            from gwsieve.report.page import write_report

            write_report(folder)
    return ScanResult(folder)
