"""The steps that the three tests on a table share."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gwsieve.errors import InputError
from gwsieve.settings import make_settings
from gwsieve.table_tests import MAX_DRAWN, SHARED_SETTINGS
from gwsieve.table_tests.dataset import Dataset, Roles, read_datasets
from gwsieve.table_tests.output import PathLike, check_output, write_figure, write_table
from gwsieve.table_tests.statistics.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)

type Rng = np.random.Generator | int | None


def run_test[R: Result](
    name: str,
    test: Callable[[Dataset, Rng], R],
    table: Any,
    roles: Roles,
    flags: Mapping[str, Any],
    *,
    rng: Rng,
    out: PathLike | None,
    plot: PathLike | None,
    draw: Callable[[list[tuple[Dataset, R]]], Figure],
    each: bool = False,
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
    results: list[R] = []
    drawn: list[tuple[Dataset, R]] = []
    for dataset in read_datasets(table, roles, each, settings):
        results.append(replace(test(dataset, rng), n_dropped=dataset.n_dropped))
        if plot is not None and len(drawn) < MAX_DRAWN:
            drawn.append((dataset, results[-1]))
    if out is not None:
        write_table(out, name, results)
    if plot is not None:
        if (count := sum(len(result.columns) for result in results)) > MAX_DRAWN:
            logger.warning("The plot shows the first %d of the %d columns", MAX_DRAWN, count)
        write_figure(plot, draw(drawn))
    return results
