"""`gwsieve additivity`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from gwsieve.cli.options import GroupedCommand
from gwsieve.cli.table_tests import (
    column_option,
    columns_option,
    effect_text,
    first_lines,
    join,
    method_option,
    option,
    p_text,
    plot_option,
    print_results,
    resamples_option,
    scale_text,
    table_options,
    terminal,
)

if TYPE_CHECKING:
    from gwsieve.table_tests.statistics.additivity import AdditivityResult


@click.command(cls=GroupedCommand)
@column_option("--response", "The response.")
@columns_option("--terms", "Two or more columns whose effects may add up.")
@columns_option("--allow", "Look only beyond this interaction. May be repeated.", "A:B")
@option(
    "--scale",
    text="On which the effects on a binary response are to add. Default: log-odds.",
    type=click.Choice(("log-odds", "risk"), case_sensitive=False),
    metavar="log-odds|risk",
)
@method_option(("interaction", "hsic"), "hsic, the published test, also rejects unequal variance.")
@resamples_option
@table_options()
@plot_option("Draw the main effects and the strongest pair's curves")
def additivity(as_json: bool, quiet: bool | None, **flags: Any) -> None:
    """Test whether the effects of columns of a table simply add up.

    \b
    Example:
      gwsieve additivity demo/data/traits.tsv --response brain_volume \\
        --terms age,sex,site --allow age:sex --plot effects.png
    """
    from gwsieve.table_tests.additivity import additivity_test

    with terminal(bool(quiet), uses_kernels=bool(flags["snp"])) as progress:
        outcome = additivity_test(**flags, progress=progress)
    print_results("additivity", outcome, as_json, partial(_verdict, flags["response"]))


def _verdict(response: str, result: AdditivityResult, level: float) -> list[str]:
    allowed = [":".join(members) for members in result.allowed]
    effects = f"effects of {join(result.columns)} on {scale_text(result.scale, response)}"
    ending = (f" beyond {join(allowed)}" if allowed else "") + f" ({p_text(result)})."
    if result.pvalue > level:
        orders = join([f"{order}-way" for order in result.orders])
        scope = [f"Looked for {orders} interactions"] if result.method == "interaction" else []
        return [
            f"No evidence that the {effects} interact{ending}",
            *scope,
            *_estimates(result, level),
        ]
    caveat = ", or that the variance depends on them" if result.method == "hsic" else ""
    pairs = [
        f"{':'.join(pair)} (Holm-adjusted p = {pvalue:.3g})"
        for pair, pvalue in zip(result.pairs, result.pair_pvalues, strict=True)
    ]
    n_behind = sum(pvalue <= level for pvalue in result.pair_pvalues)
    lines = [f"Behind it: {pair}" for pair in pairs[:n_behind]]
    lines = lines or [
        f"None stands out from the others; the strongest is {pair}" for pair in pairs[:1]
    ]
    return [
        f"Evidence that the {effects} interact{ending[:-1]}{caveat}.",
        *lines,
        *_estimates(result, level),
    ]


def _estimates(result: AdditivityResult, level: float) -> list[str]:
    if not result.effects:
        return []
    lines = [f"The strongest, {':'.join(result.pairs[0])}, as a product (per unit of each number):"]
    lines += first_lines([effect_text(effect, result.scale) for effect in result.effects])
    if result.pair_pvalues[0] <= level and all(e.ci_lower < 0 < e.ci_upper for e in result.effects):
        lines.append("A product does not describe this interaction: see its curves with --plot")
    return lines
