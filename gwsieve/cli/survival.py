"""`gwsieve survival`."""

from typing import TYPE_CHECKING, Any

import click

from gwsieve.cli.options import GroupedCommand
from gwsieve.cli.table_tests import (
    column_option,
    columns_option,
    dependence,
    each_option,
    method_option,
    plot_option,
    print_results,
    resamples_option,
    table_options,
    terminal,
)

if TYPE_CHECKING:
    from gwsieve.table_tests.statistics.survival import SurvivalResult


@click.command(cls=GroupedCommand)
@column_option("--time", "The follow-up time.")
@column_option("--event", "Whether it ended in an event: 0/1, 1/2 or true/false.")
@columns_option("--test", "Columns to test together, as in age,PC1-PC10.")
@columns_option("--adjust", "Columns to adjust for (kernel only).")
@method_option(("kernel", "bdc1", "bdc2"), "bdc1 and bdc2 are the published permutation tests.")
@each_option
@resamples_option
@table_options("trait", "transform")
@plot_option("Draw Kaplan-Meier curves by the tested columns")
def survival(as_json: bool, quiet: bool | None, **flags: Any) -> None:
    """Test whether a censored time depends on columns of a table.

    \b
    Example:
      gwsieve survival demo/data/traits.tsv --time years --event died \\
        --test sex,site --adjust age --each
    """
    from gwsieve.table_tests.survival import survival_test

    uses_kernels = bool(flags["snp"]) or flags["method"] != "kernel"
    with terminal(bool(quiet), uses_kernels) as progress:
        outcome = survival_test(**flags, progress=progress)
    print_results("survival", outcome, as_json, _verdict)


def _verdict(result: "SurvivalResult", level: float) -> list[str]:
    details = f"{result.n_events:,} events"
    if result.p_kernel is not None:
        details += f"; p = {result.p_kernel:.3g} for any shape, {result.p_linear:.3g} for a trend"
    return [dependence("survival", result, result.adjusted_for, level), details]
