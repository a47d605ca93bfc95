"""`significance_test`: does a response depend on some columns, in any way?"""

from dataclasses import replace
from itertools import chain
from typing import Any

from gwsieve.table_tests.dataset import Columns, Dataset, Roles
from gwsieve.table_tests.output import PathLike
from gwsieve.table_tests.run import Rng, run_test
from gwsieve.table_tests.statistics.additive_fit import fit_if_possible
from gwsieve.table_tests.statistics.effects import group_differences
from gwsieve.table_tests.statistics.result import LOG_ODDS
from gwsieve.table_tests.statistics.significance import SignificanceResult, significance


def significance_test(
    table: Any,
    *,
    response: str,
    test: Columns = (),
    adjust: Columns = (),
    snp: Columns = (),
    method: str = "crossfit",
    each: bool = False,
    rng: Rng = 0,
    out: PathLike | None = None,
    plot: PathLike | None = None,
    **flags: Any,
) -> SignificanceResult | list[SignificanceResult]:
    """Test that the mean of `response` does not depend on the `test` columns, given `adjust`.

    Parameters
    ----------
    table : DataFrame or path
        Rows with a missing value in a named column are dropped.
    snp : str or list of str
        Variants to add as columns, from the genotypes that `flags` name.
    method : {"crossfit", "split"}
        `split` is the published sample-splitting test; `crossfit` has far more power.
    each : bool
        Test the columns one at a time, and return a list.
    rng : int, Generator or None
        Draws the splits, as in `scipy.stats`.
    out, plot : path
        Also write the results (.tsv, .parquet) and the fitted effects (.png, .pdf, .svg).
    **flags
        The command's other flags, such as ``categorical``, ``transform`` or ``vcf``.

    Returns
    -------
    SignificanceResult
        The p-value, the form of effect behind it, and the differences by group (`effects`).

    Examples
    --------
    >>> significance_test(table, response="y", test=["x2"], adjust=["x1"]).pvalue
    """

    def run(data: Dataset, rng: Rng) -> SignificanceResult:
        result = significance(data.trait, data.tested, data.adjust, method, rng)
        terms = [*data.tested, *data.adjust]
        fit = fit_if_possible(data.trait.values, terms, data.scale == LOG_ODDS, allowed=())
        shapes = (group_differences(fit, term) for term in range(len(data.tested)) if fit)
        return replace(result, scale=data.scale, effects=tuple(chain(*shapes)))

    def draw(tests: list[tuple[Dataset, SignificanceResult]]) -> Any:
        from gwsieve.table_tests.plots.effects import significance_figure

        return significance_figure(tests)

    roles = Roles((response,), test, adjust, snp)
    results = run_test(
        "significance",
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
