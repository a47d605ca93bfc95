"""A scan as Python and the command line start it."""

import os
from functools import partial
from typing import Any, Unpack

from gwsieve.engine.run import Progress
from gwsieve.keywords import ScanKeywords
from gwsieve.report.result import ScanResult
from gwsieve.running import finish_run, with_folder
from gwsieve.settings import Settings, make_settings, spelling_out_settings
from gwsieve.stages.pipeline import run_stages
from gwsieve.stages.variants import ScanStage, scan_variants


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
    checked, temporary = with_folder(make_settings(settings, config))
    return ScanResult(run_scan(checked, client).folder, keep_alive=temporary)


def run_scan(
    settings: Settings,
    client: Any = None,
    progress: Progress | None = None,
    scan_stage: ScanStage = scan_variants,
) -> ScanResult:
    """Run the scan in `settings.out`, continue it there, or just open it if it is finished."""
    stages = partial(run_stages, scan_stage=scan_stage)
    return ScanResult(finish_run("scan", stages, settings, client, progress))
