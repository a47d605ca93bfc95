"""The steps that the three tests on a table share."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from gwsieve.errors import InputError
from gwsieve.settings import make_settings
from gwsieve.table_tests import SHARED_SETTINGS
from gwsieve.table_tests.dataset import Dataset, Roles, read_datasets
from gwsieve.table_tests.output import PathLike, check_output, write_figure, write_table
from gwsieve.table_tests.statistics.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Rng = np.random.Generator | int | None
R = TypeVar("R", bound=Result)


def run_test(
    name: str,
    test: Callable[[Dataset, Rng], R],
    table: Any,
    roles: Roles,
    flags: Mapping[str, Any],
    *,
    rng: Rng,
    out: PathLike | None,
    each: bool = False,
    plot: PathLike | None = None,
    draw: "Callable[[Dataset, R], Figure] | None" = None,
) -> list[R]:
    """Read the table, run `test` on it (with `each`, once a column), and write the files."""
    if unknown := sorted(flags.keys() - SHARED_SETTINGS):
        raise InputError(
            f"{name}_test has no keyword {unknown[0]!r}. Beside those in its signature, "
            f"it takes {', '.join(SHARED_SETTINGS)}."
        )
    settings = make_settings(flags)
    rng = rng if flags.get("seed") is None else settings.seed
    check_output("--out", out, [table, *settings.sample])
    check_output("--plot", plot, [table, *settings.sample])
    if plot is not None and each:
        raise InputError("--plot draws one test. Leave out --each, and name the column to draw.")
    results = []
    for dataset in read_datasets(table, roles, each, settings):
        results.append(replace(test(dataset, rng), n_dropped=dataset.n_dropped))
        if plot is not None and draw is not None:
            write_figure(plot, draw(dataset, results[-1]))
    if out is not None:
        write_table(out, name, results)
    return results
