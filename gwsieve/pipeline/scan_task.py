"""The scan of one block: read it, test it for every trait, and return its rows."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from gwsieve.association.crossfit import MODELS, Crossfit
from gwsieve.association.scanner import Keys
from gwsieve.genotypes.protocol import Batch
from gwsieve.genotypes.regions import AUTOSOMAL, canonical_chromosome, chromosome_kinds
from gwsieve.pipeline.parts import Part
from gwsieve.pipeline.plan import Analysis, Task
from gwsieve.pipeline.strata import Stratum
from gwsieve.results.schema import STATUSES, result_schema

SEX_LINKED = "sex_linked"

_SMALLEST_P = np.finfo(float).tiny


def scan_block(analysis: Analysis, task: Task) -> Part:
    models = analysis.models[task.sample_set]
    binary = any(model.cohort.trait.kind == "binary" for model in models)
    schema = result_schema(analysis.method, binary)
    tables = [[schema.empty_table()] for _ in models]
    counts: Counter[str] = Counter()
    for batch in task.block.read(lambda variants: analysis.selection.mark(variants, counts)):
        for kind, run in runs_of_one_kind(batch, analysis.build):
            counts[SEX_LINKED] += len(run.variants) * (kind != AUTOSOMAL)
            keys = _split_keys(run.variants) if analysis.method == "split" else None
            for model, found in zip(models, tables, strict=True):
                columns = _test(model.stratum(kind), run, keys)
                columns["phenotype"] = pa.repeat(model.cohort.trait.name, len(run.variants))
                found.append(_table(schema, run.variants, columns))
    return Part([pa.concat_tables(found).combine_chunks() for found in tables], dict(counts))


def runs_of_one_kind(batch: Batch, build: str | None) -> Iterator[tuple[int, Batch]]:
    """Cut a batch wherever it passes between autosomes, X and Y."""
    kinds = chromosome_kinds(batch.variants, build)
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(kinds)) + 1).tolist(), len(kinds)]):
        yield int(kinds[start]), Batch(batch.variants[start:stop], batch.genotypes[start:stop])


def p_value(log_p: np.ndarray) -> np.ndarray:
    return np.maximum(np.exp(log_p), _SMALLEST_P)


def _test(stratum: Stratum | None, batch: Batch, keys: Keys | None) -> dict:
    """The columns of the results, as NumPy arrays with NaN for null or as Arrow arrays."""
    if stratum is None:
        n_variants = len(batch.variants)
        return {"n": np.zeros(n_variants), "status": pa.repeat("fit_failed", n_variants)}
    tested = stratum.scanner.test(batch.genotypes, keys)
    columns: dict = dict(tested.columns)
    status = np.select(
        list(tested.failures.values()), [STATUSES.index(name) for name in tested.failures]
    )
    columns["status"] = pa.array(STATUSES).take(status)
    for name in [name for name in columns if name.startswith("log_p")]:
        part = name.removeprefix("log_p")
        columns[f"p{part or '_value'}"] = p_value(columns[name])
        columns[f"neg_log10_p{part}"] = np.abs(columns[name]) / np.log(10)
    if isinstance(method := stratum.scanner.method, Crossfit) and "best_model" in columns:
        for name, labels in ("best_model", MODELS), ("best_covariate", method.covariates):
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


def _split_keys(variants: pa.Table) -> Keys:
    """Hash each variant's place and alleles, whichever way the file spells and orders them."""
    table = variants.to_pandas()
    alleles = table["effect_allele"].str.upper(), table["other_allele"].str.upper()
    in_order = alleles[0] <= alleles[1]
    identity = {
        "chromosome": table["chromosome"].map(canonical_chromosome),
        "position": table["position"],
        "first": alleles[0].where(in_order, alleles[1]),
        "second": alleles[1].where(in_order, alleles[0]),
    }
    return pd.util.hash_pandas_object(pd.DataFrame(identity), index=False).to_numpy()
