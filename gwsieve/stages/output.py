"""The output folder, as the engine is told of it, and joining parts into its table."""

from collections.abc import Iterable, Sequence

import pyarrow as pa

from gwsieve.engine.folder import Layout
from gwsieve.engine.parts import SavedParts
from gwsieve.engine.run import Run
from gwsieve.results.schema import DERIVED_FILES, RECORD_FILE, RESULTS_FILE
from gwsieve.results.store import holds_results, write_results


def layout(kind: str) -> Layout:
    """The folder of the command `kind`."""
    return Layout(kind, RECORD_FILE, RESULTS_FILE, DERIVED_FILES, holds_results)


def write_table(run: Run, parts: SavedParts, n_traits: int) -> None:
    """Join parts with a table per trait into results.parquet."""
    write_rows(run, next(parts.tables(0)).schema, [parts.tables(each) for each in range(n_traits)])


def write_rows(run: Run, schema: pa.Schema, traits: Sequence[Iterable[pa.Table]]) -> None:
    """Write results.parquet, which takes the place of any earlier run."""
    with run.folder.replacing_table() as temporary:
        write_results(temporary, schema, traits, run.folder.identity.lasting_settings)
    run.lap("merge")
