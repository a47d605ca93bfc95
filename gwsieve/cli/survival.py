"""`gwsieve survival`."""

import math
from typing import TYPE_CHECKING, Any

import click

from gwsieve.cli.options import GroupedCommand
from gwsieve.cli.table_tests import (
    column_option,
    columns_option,
    dependence,
    each_option,
    estimate_text,
    first_lines,
    join,
    method_option,
    plot_option,
    print_results,
    resamples_option,
    table_options,
    terminal,
)
from gwsieve.table_tests import LEVEL

if TYPE_CHECKING:
    from gwsieve.table_tests.statistics.hazards import HazardRatio, ShapeTests
    from gwsieve.table_tests.statistics.kaplan_meier import Group
    from gwsieve.table_tests.statistics.survival import SurvivalResult


@click.command(cls=GroupedCommand)
@column_option("--time", "The follow-up time.")
@column_option("--event", "Whether it ended in an event: 0/1, 1/2 or true/false.")
@column_option(
    "--entry", "When each row came under observation, on the scale of --time.", required=False
)
@columns_option("--strata", "Give each group of these columns its own baseline hazard.")
@columns_option("--test", "Columns to test together, as in age,PC1-PC10.")
@columns_option("--adjust", "Columns to adjust for (kernel only).")
@method_option(("kernel", "bdc1", "bdc2"), "bdc1 and bdc2 are the published permutation tests.")
@each_option
@resamples_option
@table_options("trait", "transform")
@plot_option("Draw Kaplan-Meier curves, and hazard ratios that curve or change")
def survival(as_json: bool, quiet: bool | None, **flags: Any) -> None:
    """Test whether a censored time depends on columns of a table.

    \b
    Example:
      gwsieve survival demo/data/traits.tsv --time years --event died \\
        --test sex,site --adjust age --each
    """
    from gwsieve.table_tests.survival import survival_test

    with terminal(bool(quiet), uses_kernels=True) as progress:
        outcome = survival_test(**flags, progress=progress)
    print_results("survival", outcome, as_json, _verdict)


def _verdict(result: SurvivalResult, level: float) -> list[str]:
    details = f"{result.n_events:,} events"
    if result.p_kernel is not None:
        details += f"; p = {result.p_kernel:.3g} for any shape, {result.p_linear:.3g} for a trend"
    design = ["Efron's ties"]
    design += [f"entry at {result.entry}"] if result.entry else []
    design += [f"stratified by {join(result.strata)}"] if result.strata else []
    return [
        dependence("survival", result, result.adjusted_for, level),
        details,
        f"Hazard ratios in one Cox model of all named columns ({', '.join(design)}):",
        *first_lines([_ratio_text(effect) for effect in result.effects]),
        *first_lines([text for shape in result.shapes for text in _shape_texts(shape)]),
        "Events and median survival, unadjusted:",
        *first_lines([_group_text(group) for group in result.groups]),
    ]


def _ratio_text(effect: HazardRatio) -> str:
    figures, per = (effect.hazard_ratio, effect.ci_lower, effect.ci_upper), "per unit"
    size = max(abs(effect.log_hazard_ratio), effect.standard_error)
    if effect.reference is not None:
        per = f"against {effect.reference}"
    elif not 0.001 < size < 10 and not effect.penalised:  # One unit is far too small or large.
        unit = 10.0 ** math.floor(math.log10(1 / size))
        beta, margin = unit * effect.log_hazard_ratio, unit * 1.96 * effect.standard_error
        figures = math.exp(beta), math.exp(beta - margin), math.exp(beta + margin)
        per = f"per {unit:g} units"
    note = "; no finite estimate, so half an event is added" if effect.penalised else ""
    is_clear = not effect.ci_lower <= 1 <= effect.ci_upper
    direction = f"{effect.direction} hazard" if is_clear else "no clear direction"
    return f"{effect.term} {per}: {estimate_text(*figures)}, {direction}{note}"


def _shape_texts(shape: ShapeTests) -> list[str]:
    texts = []
    if (p := shape.p_curve) is not None and p <= LEVEL:
        texts.append(f"the effect is a curve, not one ratio per unit (p = {p:.3g}); see --plot")
    if (p := shape.p_proportional) is not None and p <= LEVEL:
        advice = "a curve can cause that" if texts else "see --plot"
        texts.append(f"the ratio changes over time (proportional hazards: p = {p:.3g}); {advice}")
    elif p is not None:
        texts.append(f"no evidence against proportional hazards (p = {p:.3g})")
    return [f"{shape.column}: {text}" for text in texts]


def _group_text(group: Group) -> str:
    median, lower, upper = (
        "not reached" if time is None else f"{time:.5g}"
        for time in (group.median, group.ci_lower, group.ci_upper)
    )
    interval = "" if group.ci_lower is None else f" (95% CI {lower} to {upper})"
    events = f"{group.n_events:,} of {group.n:,}"
    return f"{group.column} = {group.group}: {events}, median {median}{interval}"
