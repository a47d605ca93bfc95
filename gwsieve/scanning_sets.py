"""Set tests as Python and the command line start them."""

import os
from functools import partial
from typing import Any, Unpack

from gwsieve.engine.run import Progress
from gwsieve.keywords import SetsKeywords
from gwsieve.report.sets_result import SetsResult
from gwsieve.running import finish_run, with_folder
from gwsieve.settings import Settings, make_settings, spelling_out_settings
from gwsieve.stages.sets import run_set_stages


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
    checked, temporary = with_folder(make_settings(settings, config, "sets"))
    return SetsResult(run_sets(checked, client).folder, keep_alive=temporary)


def run_sets(
    settings: Settings, client: Any = None, progress: Progress | None = None
) -> SetsResult:
    """Run the tests in `settings.out`, continue them there, or just open them if finished."""
    return SetsResult(finish_run("sets", run_set_stages, settings, client, progress))
