"""`survival_test`: is a censored time related to some columns, in any way?"""

from dataclasses import replace
from typing import Any

from gwsieve.table_tests.dataset import Columns, Dataset, Roles
from gwsieve.table_tests.output import PathLike
from gwsieve.table_tests.run import Rng, run_test
from gwsieve.table_tests.statistics.hazards import HazardModel
from gwsieve.table_tests.statistics.kaplan_meier import summarise_groups
from gwsieve.table_tests.statistics.resampling import Progress
from gwsieve.table_tests.statistics.survival import SurvivalResult, survival


def survival_test(
    table: Any,
    *,
    time: str,
    event: str,
    test: Columns = (),
    adjust: Columns = (),
    entry: str | None = None,
    strata: Columns = (),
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
    entry : str
        The time from which each row is at risk, on the scale of `time`: delayed entry.
    strata : str or list of str
        Each combination of these columns' values has its own baseline hazard.
    snp : str or list of str
        Variants to add as columns, from the genotypes that `flags` name.
    method : {"kernel", "bdc1", "bdc2"}
        `kernel` is deterministic. The others (Teran Hidalgo et al. 2014) permute `resamples`
        times by `rng`, call `progress(done, total)` as they go, and take no `adjust`, `entry` or
        `strata`.
    each : bool
        Test the columns one at a time, and return a list.
    out, plot : path
        Also write the results (.tsv, .parquet) and Kaplan-Meier curves (.png, .pdf, .svg).
    **flags
        The command's other flags, such as ``categorical``, ``missing`` or ``vcf``.

    Returns
    -------
    SurvivalResult
        The p-value, hazard ratios (`effects`), tests of their `shapes`, and medians by `groups`.

    Examples
    --------
    >>> survival_test(table, time="years", event="died", test=["site"], adjust=["age"]).pvalue
    """

    def run(data: Dataset, rng: Rng) -> SurvivalResult:
        result = survival(data.trait, data.tested, data.adjust, method, resamples, rng, progress)
        model = HazardModel(data.trait, data.tested, data.adjust)
        return replace(
            result,
            entry=data.entry,
            strata=data.strata,
            effects=tuple(model.ratios()),
            shapes=tuple(model.shape_tests()),
            groups=tuple(g for v in data.tested for g in summarise_groups(data.trait, v)),
        )

    def draw(tests: list[tuple[Dataset, SurvivalResult]]) -> Any:
        from gwsieve.table_tests.plots.survival import survival_figure

        return survival_figure(tests)

    roles = Roles((time, event), test, adjust, snp, entry, strata)
    results = run_test(
        "survival",
        run,
        table,
        roles,
        flags,
        rng=rng,
        out=out,
        each=each,
        plot=plot,
        draw=draw,
    )
    return results if each else results[0]
