"""The scan of one block: read it, test it for some traits, and return its rows."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from gwsieve.association.trait_test import Tested, TraitTest
from gwsieve.engine.parts import Part
from gwsieve.genotypes.fetch import Source
from gwsieve.genotypes.genome import HEMIZYGOUS_SEX, copies_scale
from gwsieve.genotypes.protocol import Batch
from gwsieve.genotypes.regions import encode_chromosomes
from gwsieve.results.schema import STATUSES, result_schema
from gwsieve.stages.interact import interaction_columns
from gwsieve.stages.null_models import Analysis

SEX_LINKED = "sex_linked"

_MOST_AT_ONCE = 4096
_EFFECTS = {
    "beta",
    "standard_error",
    "ci_lower",
    "ci_upper",
    "beta_interact",
    "standard_error_interact",
}
_SMALLEST_P = np.finfo(float).tiny


def scan_block(analysis: Analysis, task: tuple[Source, range]) -> Part:
    source, numbers = task
    models = analysis.models[source.sample_set]
    traits = [cohort.trait for cohort in models.cohorts]
    binary = any(trait.kind == "binary" for trait in traits)
    schema = result_schema(analysis.method, binary, interact=analysis.interact is not None)
    tables = {number: [schema.empty_table()] for number in numbers}
    counts: Counter[str] = Counter()
    for batch in source.block.read(lambda variants: analysis.wanted.mark(variants, counts)):
        for kind, piece in _pieces(batch, analysis):
            chromosome, n_variants = piece.variants["chromosome"][0].as_py(), len(piece.variants)
            group = analysis.group(chromosome)
            counts[SEX_LINKED] += n_variants * (kind in HEMIZYGOUS_SEX)
            tested = models.scanner(numbers, kind, group).test(piece, analysis.genome.ploidy(kind))
            for number in numbers:
                if number in tested:
                    found, stratum = tested[number], models.stratum(number, kind, group)
                    if name := analysis.interact:
                        found.columns.update(interaction_columns(stratum, name, found, piece))
                    columns = _columns(found, stratum.test, kind)
                else:
                    failed = pa.repeat("fit_failed", n_variants)
                    columns = {"n": np.zeros(n_variants), "status": failed}
                columns["phenotype"] = pa.repeat(traits[number].name, n_variants)
                tables[number].append(_table(schema, piece.variants, columns))
    return Part.of([pa.concat_tables(found).combine_chunks() for found in tables.values()], counts)


def _pieces(batch: Batch, analysis: Analysis) -> Iterator[tuple[int, Batch]]:
    """Cut a batch where it passes to another model, and to suit the cache."""
    kinds, (names, codes) = (
        analysis.genome.kinds(batch.variants),
        encode_chromosomes(batch.variants),
    )
    groups = np.array([analysis.group(name) for name in names])[codes]
    changes = np.flatnonzero(np.diff(kinds) | np.diff(groups)) + 1
    for first, end in pairwise([0, *changes, len(kinds)]):
        cuts = np.linspace(first, end, math.ceil((end - first) / _MOST_AT_ONCE) + 1, dtype=int)
        for start, stop in pairwise(cuts.tolist()):
            yield int(kinds[start]), batch[start:stop]


def p_value(log_p: np.ndarray) -> np.ndarray:
    return np.maximum(np.exp(log_p), _SMALLEST_P)


def _columns(tested: Tested, test: TraitTest, kind: int) -> dict:
    """The columns of the results, as NumPy arrays with NaN for null or as Arrow arrays."""
    columns: dict = dict(tested.columns)
    for name in columns.keys() & _EFFECTS:
        columns[name] = columns[name] * copies_scale(kind)
    status = np.select(
        list(tested.failures.values()), [STATUSES.index(name) for name in tested.failures]
    )
    columns["status"] = pa.array(STATUSES).take(status)
    for name in [name for name in columns if name.startswith("log_p")]:
        part = name.removeprefix("log_p")
        columns[f"p{part or '_value'}"] = p_value(columns[name])
        columns[f"neg_log10_p{part}"] = np.abs(columns[name]) / np.log(10)
    for name, labels in test.method.labels.items():
        if name in columns:
            codes = _arrow(columns[name], pa.int32())
            columns[name] = pa.array(labels, pa.string()).take(codes)
    return columns


def _table(schema: pa.Schema, variants: pa.Table, columns: dict) -> pa.Table:
    arrays = []
    for field in schema:
        if field.name in variants.column_names:
            arrays.append(variants[field.name])
        elif isinstance(column := columns.get(field.name), np.ndarray):
            arrays.append(_arrow(column, field.type))
        else:
            arrays.append(pa.nulls(len(variants), field.type) if column is None else column)
    return pa.Table.from_arrays(arrays, schema=schema)


def _arrow(values: np.ndarray, kind: pa.DataType) -> pa.Array:
    return pa.array(values, from_pandas=True).cast(kind)
