"""`significance_test`: does a response depend on some columns, in any way?"""

from typing import Any

from gwsieve.table_tests.dataset import Columns, Dataset, Roles
from gwsieve.table_tests.output import PathLike
from gwsieve.table_tests.run import Rng, run_test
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
    out : path
        Also write the results to this .tsv or .parquet file.
    **flags
        The command's other flags, such as ``categorical``, ``transform`` or ``vcf``.

    Examples
    --------
    >>> significance_test(table, response="y", test=["x2"], adjust=["x1"]).pvalue
    """

    def run(data: Dataset, rng: Rng) -> SignificanceResult:
        return significance(data.trait, data.tested, data.adjust, method, rng)

    roles = Roles((response,), test, adjust, snp)
    results = run_test("significance", run, table, roles, flags, rng=rng, out=out, each=each)
    return results if each else results[0]
