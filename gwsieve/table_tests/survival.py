"""`survival_test`: is a censored time related to some columns, in any way?"""

from typing import Any

from gwsieve.table_tests.dataset import Columns, Dataset, Roles
from gwsieve.table_tests.output import PathLike
from gwsieve.table_tests.run import Rng, run_test
from gwsieve.table_tests.statistics.resampling import Progress
from gwsieve.table_tests.statistics.survival import SurvivalResult, survival


def survival_test(
    table: Any,
    *,
    time: str,
    event: str,
    test: Columns = (),
    adjust: Columns = (),
    snp: Columns = (),
    method: str = "kernel",
    each: bool = False,
    resamples: int = 999,
    rng: Rng = 0,
    out: PathLike | None = None,
    plot: PathLike | None = None,
    progress: Progress | None = None,
    **flags: Any,
) -> SurvivalResult | list[SurvivalResult]:
    """Test that failure time is independent of the `test` columns, given `adjust`.

    Parameters
    ----------
    table : DataFrame or path
        Rows with a missing value in a named column are dropped.
    time, event : str
        The follow-up time, and whether it ended in an event: 0/1, 1/2 or true/false.
    snp : str or list of str
        Variants to add as columns, from the genotypes that `flags` name.
    method : {"kernel", "bdc1", "bdc2"}
        `kernel` is deterministic. The others (Teran Hidalgo et al. 2014) permute `resamples`
        times by `rng`, call `progress(done, total)` as they go, and cannot adjust.
    each : bool
        Test the columns one at a time, and return a list.
    out, plot : path
        Also write the results (.tsv, .parquet) and Kaplan-Meier curves (.png, .pdf, .svg).
    **flags
        The command's other flags, such as ``categorical``, ``missing`` or ``vcf``.

    Examples
    --------
    >>> survival_test(table, time="years", event="died", test=["site"], adjust=["age"]).pvalue
    """

    def run(data: Dataset, rng: Rng) -> SurvivalResult:
        return survival(data.trait, data.tested, data.adjust, method, resamples, rng, progress)

    def draw(data: Dataset, _: SurvivalResult) -> Any:
        from gwsieve.table_tests.plots import survival_figure

        return survival_figure(data.trait, data.tested)

    roles = Roles((time, event), test, adjust, snp)
    results = run_test(
        "survival", run, table, roles, flags, rng=rng, out=out, each=each, plot=plot, draw=draw
    )
    return results if each else results[0]
