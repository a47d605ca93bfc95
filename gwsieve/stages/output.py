"""The output folder, as the engine is told of it, and joining parts into its table."""

from gwsieve.engine.folder import Layout
from gwsieve.engine.parts import SavedParts
from gwsieve.engine.run import Run
from gwsieve.results.schema import DERIVED_FILES, RECORD_FILE, RESULTS_FILE
from gwsieve.results.store import holds_results, write_results


def layout(kind: str) -> Layout:
    """The folder of the command `kind`."""
    return Layout(kind, RECORD_FILE, RESULTS_FILE, DERIVED_FILES, holds_results)


def write_table(run: Run, parts: SavedParts, n_traits: int) -> None:
    """Join parts with a table per trait into results.parquet, in the place of any earlier run."""
    with run.folder.replacing_table() as temporary:
        schema = next(parts.tables(0)).schema
        traits = [parts.tables(trait) for trait in range(n_traits)]
        write_results(temporary, schema, traits, run.folder.identity.lasting_settings)
    run.lap("merge")
