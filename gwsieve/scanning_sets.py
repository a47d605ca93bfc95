"""Set tests as Python and the command line start them."""

import logging
import os
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any, Unpack

import msgspec

from gwsieve.engine.run import Progress, open_run
from gwsieve.genotypes.sources import open_background, open_genotypes
from gwsieve.keywords import SetsKeywords
from gwsieve.report.sets_result import SetsResult
from gwsieve.results.schema import REPORT_FILE
from gwsieve.settings import Settings, make_settings, spelling_out_settings
from gwsieve.stages.output import layout
from gwsieve.stages.sets import run_set_stages

logger = logging.getLogger(__name__)


@partial(spelling_out_settings, command="sets")
def scan_sets(
    config: str | os.PathLike | None = None, *, client: Any = None, **settings: Unpack[SetsKeywords]
) -> SetsResult:
    """Test each gene's rare variants together, for association with each trait.

    The null hypothesis for a set is that, given the covariates, the trait depends on none of its
    variants. `p_value` joins the burden test, SKAT, both of them on the rarest variants, the single
    variants, the carriers of two hits, and the burden by covariate. The sets are the genes in
    `gene`; all those of `build` or `genes`; or those of `set_list`. `mac` is the least number of
    minor alleles in a whole set.

    Parameters
    ----------
    config : path, optional
        A TOML file of settings. Keywords win over it, and None means not given.
    client : distributed.Client, optional
        Run on this Dask cluster, and not on threads.
    {settings}

    Returns
    -------
    SetsResult
        `table` has a row for each trait, set and mask, and `top_hits` the best of them. Without
        `out`, its files are in a temporary folder that lasts as long as it does, with no report.

    Raises
    ------
    InputError
        For bad input or settings.
    RunError
        If the machine or the cluster failed. The same call continues the run.

    Examples
    --------
    >>> result = gwsieve.scan_sets(pfile="exomes", pheno="traits.tsv", build="GRCh38")
    >>> result.top_hits[["set_id", "p_value", "best_part"]]
    """
    checked = make_settings(settings, config, "sets")
    if checked.out is not None:
        return run_sets(checked, client)
    folder = TemporaryDirectory(prefix="gwsieve-")
    checked = msgspec.structs.replace(checked, out=folder.name, no_report=True)
    return SetsResult(run_sets(checked, client).folder, keep_alive=folder)


def run_sets(
    settings: Settings, client: Any = None, progress: Progress | None = None
) -> SetsResult:
    """Run the tests in `settings.out`, continue them there, or just open them if finished."""
    files, background = open_genotypes(settings), open_background(settings)
    paths = [file.paths for file in (*files, *background)]
    with open_run(settings, layout("sets"), paths, client, progress) as run:
        folder = run.folder.path
        if run.folder.finished:
            logger.info("%s already holds this run, finished.", folder)
        else:
            run_set_stages(run, settings, files, background)
        if not (settings.no_report or (folder / REPORT_FILE).exists()):
            from gwsieve.report.page import write_report

            write_report(folder)
    return SetsResult(folder)
