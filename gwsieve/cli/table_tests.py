"""What the commands of the three tests on a table share: flags, and printing the results."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import click

from gwsieve.cli.options import GroupedOption, setting_options
from gwsieve.cli.terminal import (
    announcing_compilation,
    logging_to_terminal,
    printable,
    progress_bar,
)
from gwsieve.settings import GENOTYPES, OUTPUT, TEST, TRAITS
from gwsieve.table_tests import LEVEL, SHARED_SETTINGS

if TYPE_CHECKING:
    from gwsieve.table_tests.statistics.effects import Effect
    from gwsieve.table_tests.statistics.result import Result

MAX_LINES = 12  # Of one list in a verdict. JSON has them all.

type Decorator = Callable[[Callable], Callable]


def option(*flags: str, text: str, group: str = TEST, **attributes: Any) -> Decorator:
    return click.option(*flags, cls=GroupedOption, group=group, help=text, **attributes)


def column_option(flag: str, text: str, required: bool = True) -> Decorator:
    return option(flag, text=text, group=TRAITS, metavar="COLUMN", required=required)


def columns_option(flag: str, text: str, metavar: str = "A,B") -> Decorator:
    return option(flag, text=text, group=TRAITS, metavar=metavar, multiple=True)


def method_option(methods: Sequence[str], text: str) -> Decorator:
    choice = click.Choice(methods, case_sensitive=False)
    return option(
        "--method",
        text=f"{text} Default: {methods[0]}.",
        type=choice,
        default=methods[0],
        metavar="|".join(methods),
    )


def plot_option(text: str) -> Decorator:
    return option("--plot", text=f"{text} (.png, .pdf or .svg).", group=OUTPUT, metavar="FILE")


each_option = option("--each", text="Test the columns one at a time.", is_flag=True)
resamples_option = option(
    "--resamples", text="Draws of a resampling method. Default: 999.", metavar="N", default=999
)


def table_options(*left_out: str) -> Decorator:
    """Add the table and the flags that every test has, but for the settings `left_out`."""
    decorators = [
        click.argument("table"),
        option(
            "--snp",
            text="Add these variants as columns. If no column is named to test, they are tested.",
            group=GENOTYPES,
            metavar="A,B",
            multiple=True,
        ),
        setting_options(*(name for name in SHARED_SETTINGS if name not in left_out)),
        option("--json", "as_json", text="Print JSON.", group=OUTPUT, is_flag=True),
        option("--out", text="Write a .tsv or .parquet table.", group=OUTPUT, metavar="FILE"),
        setting_options("quiet"),
    ]

    def decorate(command: Callable) -> Callable:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


@contextmanager
def terminal(quiet: bool, uses_kernels: bool) -> Iterator[Callable[[int, int], None]]:
    """Show the log, and yield ``progress(done, total)``: a bar for each test that resamples."""
    with logging_to_terminal(quiet), ExitStack() as stack:
        if uses_kernels:  # The other tests start faster without numba.
            stack.enter_context(announcing_compilation())
        advance = None

        def progress(done: int, total: int) -> None:
            nonlocal advance
            advance = advance or stack.enter_context(progress_bar("resamples", quiet))
            advance(done, total, done)
            if done >= total:
                advance = None

        yield progress


def print_results[R: Result](
    test: str, outcome: R | list[R], as_json: bool, verdict: Callable[[R, float], list[str]]
) -> None:
    """Print JSON, or for a person each result's `verdict` at a level and the figures behind it."""
    import msgspec

    from gwsieve.table_tests.output import as_record

    results = outcome if isinstance(outcome, list) else [outcome]
    if as_json:
        records = [as_record(test, result) for result in results]
        value = records if isinstance(outcome, list) else records[0]
        click.echo(msgspec.json.format(msgspec.json.encode(value, enc_hook=lambda v: v.item())))
        return
    level = LEVEL / len(results)
    for result in results:
        finding, *details = verdict(result, level)
        dropped = f" ({result.n_dropped:,} dropped as incomplete)" if result.n_dropped else ""
        figures = f"{result.method} statistic {result.statistic:.5g}, n = {result.n:,}{dropped}"
        click.echo(printable("\n  ".join([finding, *details, figures])))
    correction = f" ({LEVEL} over {len(results)} tests)" if len(results) > 1 else ""
    click.echo(f"Verdicts are at the level {level:.2g}{correction}.")


def dependence(subject: str, result: Result, adjusted_for: Sequence[str], level: float) -> str:
    """Say whether `subject` is related to the tested columns."""
    given = f", given {join(adjusted_for)}" if adjusted_for else ""
    strength = "Evidence" if result.pvalue <= level else "No evidence"
    return (
        f"{strength} that {subject} is related to {join(result.columns)}{given} ({p_text(result)})."
    )


def p_text(result: Result) -> str:
    resamples = getattr(result, "resamples", None)
    at_floor = resamples and result.pvalue < 1.5 / (resamples + 1)
    floor = f", the least that {resamples:,} resamples can give" if at_floor else ""
    return f"p = {result.pvalue:.3g}{floor}"


def estimate_text(estimate: float, lower: float, upper: float) -> str:
    """With the decimals that give the interval's width two digits, and a ratio near 0 as many."""
    reach = min(estimate - lower, upper - estimate)
    decimals = max(1 - math.floor(math.log10(reach)), 0) if 0 < reach < math.inf else 2
    plain = decimals <= 6 and max(abs(lower), abs(upper)) < 1e7
    texts = [f"{x:.{decimals}f}" if plain else f"{x:.4g}" for x in (estimate, lower, upper)]
    texts = [
        f"{x:.2g}" if float(text) == 0 else text
        for x, text in zip((estimate, lower, upper), texts, strict=True)
    ]
    return "{} (95% CI {} to {})".format(*texts)


def effect_text(effect: Effect, scale: str) -> str:
    """On log odds, an effect reads best as a ratio of odds."""
    against = f" against {effect.reference}" if effect.reference else ""
    figures = effect.estimate, effect.ci_lower, effect.ci_upper
    text = f"{effect.term}{against}: {estimate_text(*figures)}"
    if scale == "log-odds" and max(map(abs, figures)) < 100:
        text += "; odds times {:.4g} ({:.4g} to {:.4g})".format(*map(math.exp, figures))
    return text


def scale_text(scale: str, response: str) -> str:
    words = {
        "log-odds": "the log odds of ",
        "risk": "the risk of ",
        "log": "the log of ",
        "rank": "the normal scores of ",
    }
    return words.get(scale, "") + response


def first_lines(lines: Sequence[str]) -> list[str]:
    """Indent a list under its heading, and cut it short."""
    more = [f"and {len(lines) - MAX_LINES:,} more: see --json"] if len(lines) > MAX_LINES else []
    return [f"  {line}" for line in (*lines[:MAX_LINES], *more)]


def join(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
