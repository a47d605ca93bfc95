"""`gwsieve significance`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from gwsieve.cli.options import GroupedCommand
from gwsieve.cli.table_tests import (
    column_option,
    columns_option,
    dependence,
    each_option,
    effect_text,
    first_lines,
    method_option,
    plot_option,
    print_results,
    scale_text,
    table_options,
    terminal,
)

if TYPE_CHECKING:
    from gwsieve.table_tests.statistics.significance import SignificanceResult


@click.command(cls=GroupedCommand)
@column_option("--response", "The quantitative or binary response.")
@columns_option("--test", "Columns to test together, as in age,PC1-PC10.")
@columns_option("--adjust", "Columns to adjust for.")
@method_option(("crossfit", "split"), "split is the published test; crossfit has far more power.")
@each_option
@table_options()
@plot_option("Draw the tested columns' effects")
def significance(as_json: bool, quiet: bool | None, **flags: Any) -> None:
    """Test whether a response depends on columns of a table, in any way.

    \b
    Example:
      gwsieve significance demo/data/traits.tsv --response brain_volume \\
        --adjust age,sex --snp sim_causal --bfile demo/data/genotypes
    """
    from gwsieve.table_tests.significance import significance_test

    with terminal(bool(quiet), uses_kernels=True):
        outcome = significance_test(**flags)
    print_results("significance", outcome, as_json, partial(_verdict, flags["response"]))


def _verdict(response: str, result: SignificanceResult, level: float) -> list[str]:
    lines = [dependence(response, result, result.adjusted_for, level)]
    if result.pvalue <= level and result.best_column:
        lines.append(f"Strongest evidence: {result.best_column} ({result.best_form})")
    if result.pvalue <= level and result.effects:
        lines.append(f"Differences in {scale_text(result.scale, response)}, as main effects:")
        lines += first_lines([effect_text(effect, result.scale) for effect in result.effects])
    return lines
