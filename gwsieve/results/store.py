"""Writing results.parquet."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gwsieve import __version__
from gwsieve.results.schema import FORMAT_VERSION

METADATA_KEY = b"gwsieve"
GROUP_ROWS = 131_072

# Every row group costs memory in the writer and in each reader. So the number of groups under
# SMALL_ROWS is limited, or thousands of contigs or unsorted variants would make millions.
SMALL_ROWS = 16_384
SMALL_GROUPS_PER_TRAIT = 64
SMALL_GROUPS_PER_FILE = 8192

# Dictionaries and statistics take time, so they go only where values repeat or readers filter.
DICTIONARY_COLUMNS = [
    "phenotype",
    "chromosome",
    "effect_allele",
    "other_allele",
    "status",
    "best_model",
    "best_covariate",
    "n",
    "n_cases",
]
STATISTICS_COLUMNS = ["phenotype", "chromosome", "position", "p_value", "neg_log10_p"]


def write_results(
    path: Path, schema: pa.Schema, traits: Sequence[Iterable[pa.Table]], settings: Mapping[str, Any]
) -> None:
    """Stream each trait's tables into one file, whose bytes depend on rows and settings alone."""
    about = {"version": __version__, "format_version": FORMAT_VERSION, "settings": settings}
    schema = schema.with_metadata({METADATA_KEY: json.dumps(about)})
    small_groups = min(SMALL_GROUPS_PER_TRAIT, SMALL_GROUPS_PER_FILE // len(traits))
    with (
        pa.OSFile(os.fsencode(path), "wb") as file,
        pq.ParquetWriter(
            file,
            schema,
            compression="snappy",
            use_dictionary=DICTIONARY_COLUMNS,
            write_statistics=STATISTICS_COLUMNS,
        ) as writer,
    ):
        for tables in traits:
            for group in _row_groups(tables, small_groups):
                writer.write_table(group)


def holds_results(path: Path) -> bool:
    """Whether `path` is a Parquet file that gwsieve wrote."""
    try:
        return METADATA_KEY in (pq.read_metadata(path).metadata or {})
    except OSError, pa.ArrowException:
        return False


def _row_groups(tables: Iterable[pa.Table], small_groups: int) -> Iterator[pa.Table]:
    """Regroup rows so that groups end where chromosomes do, with at most so many small ones."""
    for number, window in enumerate(_windows(tables)):
        if number == 0 and len(window) < GROUP_ROWS:  # A trait this short is quickly read whole.
            small_groups = 0
        start = 0
        for end in pc.run_end_encode(window["chromosome"].chunk(0)).run_ends.to_pylist():
            small = end - start < SMALL_ROWS
            if end == len(window) or not small or small_groups:
                yield window[start:end]
                if small and end < len(window):
                    small_groups -= 1
                start = end


def _windows(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The same rows in contiguous tables of GROUP_ROWS, and one of the rest."""
    held: list[pa.Table] = []
    n_held = 0
    for table in tables:
        held.append(table)
        n_held += len(table)
        while n_held >= GROUP_ROWS:
            rows = pa.concat_tables(held)
            yield rows[:GROUP_ROWS].combine_chunks()
            held, n_held = [rows[GROUP_ROWS:]], n_held - GROUP_ROWS
    if n_held:
        yield pa.concat_tables(held).combine_chunks()
