"""A task's sets, tested for every trait; and the variants behind a leading set."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Floats, Ints
from gwsieve.association.directions import SMALLEST_GROUP
from gwsieve.engine.parts import Part
from gwsieve.genotypes.genome import HEMIZYGOUS_SEX
from gwsieve.results.sets import SET_SCHEMA
from gwsieve.sets.set_test import PARTS
from gwsieve.sets.sparse import starts_of
from gwsieve.sets.terms import COLLAPSED_UP_TO
from gwsieve.stages.scan_task import SEX_LINKED, p_value
from gwsieve.stages.sets_carriers import Gathered, SetAnalysis, gather
from gwsieve.stages.sets_plan import SetTask

# Both bound a task's memory.
_TRAITS_PER_PASS = 16
_CARRIERS_AT_ONCE = 2**21

type Columns = dict[str, np.ndarray]


def test_sets(state: SetAnalysis, task: SetTask) -> Part:
    tables, counts = [], Counter[str]()
    for first in range(0, len(state.names), _TRAITS_PER_PASS):
        traits = range(len(state.names))[first : first + _TRAITS_PER_PASS]
        found = {trait: _untested(len(task.sets)) for trait in traits}
        for gathered in gather(state, task, traits):
            counts[SEX_LINKED] += gathered.home.kind in HEMIZYGOUS_SEX
            for sets, columns in _results(gathered, state.least_count):
                for name, values in columns.items():
                    found[gathered.trait][name][sets] = values
        tables += [_table(state.names[trait], task, columns) for trait, columns in found.items()]
    return Part.of(tables, counts)


def _untested(n_sets: int) -> Columns:
    columns: Columns = defaultdict(lambda: np.full(n_sets, np.nan))
    columns["status"] = np.full(n_sets, "no_variants", object)
    columns["n_variants"] = np.zeros(n_sets)
    return columns | {name: np.full(n_sets, None) for name in ("best_part", "best_covariate")}


def _results(gathered: Gathered, least_count: float) -> Iterator[tuple[Ints, dict]]:
    """Yield some sets and their columns. What comes later overrules what came before."""
    test, variants, corrections = gathered.test, gathered.variants, gathered.corrections
    if test is None or variants is None or corrections is None:
        yield gathered.sets, {"status": "fit_failed"}
        return
    yield gathered.sets, {"status": "no_rare_variants", "n": len(test.null.residual)}
    rare = variants.count[gathered.members] > 0
    sets, owners, sizes = np.unique(gathered.sets[rare], return_inverse=True, return_counts=True)
    members = gathered.members[rare]
    counts = variants.count[members]
    n_collapsed = np.bincount(owners, counts <= COLLAPSED_UP_TO)
    yield sets, {"status": "low_count", "n_variants": sizes, "n_collapsed": n_collapsed}

    enough = np.bincount(owners, counts) >= least_count
    turns = np.bincount(owners, variants.carriers.lengths[members]).cumsum() // _CARRIERS_AT_ONCE
    for turn in np.unique(turns[enough]):
        chosen = enough & (turns == turn)
        found: dict = test.test(
            variants, corrections, starts_of(sizes[chosen]), members[chosen[owners]]
        )
        found["status"] = np.where(np.isnan(found["log_p"]), "collinear", "ok")
        for name, labels in ("best_part", PARTS), ("best_covariate", test.covariates):
            found[name] = np.array([*labels, None])[np.nan_to_num(found[name], nan=-1).astype(int)]
        yield sets[chosen], found


def _table(trait: str, task: SetTask, found: Columns) -> pa.Table:
    columns: dict = found | {name: task.sets.table[name] for name in SET_SCHEMA.names[1:5]}
    columns["phenotype"] = [trait] * len(task.sets)
    for part in ("", *(f"_{name}" for name in PARTS)):
        columns |= _p_columns(found[f"log_p{part}"], part)
    arrays = (pa.array(columns[name], from_pandas=True) for name in SET_SCHEMA.names)
    return pa.table([*arrays], names=SET_SCHEMA.names).cast(SET_SCHEMA)


def _p_columns(log_p: Floats, part: str = "") -> Columns:
    return {f"p{part or '_value'}": p_value(log_p), f"neg_log10_p{part}": abs(log_p) / np.log(10)}


def describe_set(state: SetAnalysis, item: tuple[SetTask, int]) -> pa.Table:
    """The terms of a task's only set for one trait, the smallest p first."""
    task, trait = item
    gathered = next(each for each in gather(state, task, [trait]) if len(each.sets))
    test, variants, corrections = gathered.test, gathered.variants, gathered.corrections
    assert test
    assert variants
    assert corrections
    terms, scores = test.terms(
        variants, corrections, gathered.members[variants.count[gathered.members] > 0]
    )
    named = gathered.table.take(
        pa.array(terms.first_variant, mask=variants.count[terms.first_variant] <= COLLAPSED_UP_TO)
    )
    # The result of a carrier or two would tell of their own trait.
    log_p = np.where(terms.count < SMALLEST_GROUP, np.nan, scores.log_p[:, 0])
    columns = {
        "position": named["position"],
        "variant_id": named["variant_id"],
        "minor_allele": pc.if_else(
            variants.flipped[terms.first_variant], named["other_allele"], named["effect_allele"]
        ),
        "n_variants": terms.n_variants,
        "minor_allele_count": terms.count.round(2),
        "direction": pa.array(np.where(scores.score[:, 0] > 0, "up", "down"), mask=np.isnan(log_p)),
        **{name: pa.array(p, from_pandas=True) for name, p in _p_columns(log_p).items()},
    }
    return pa.table(columns).sort_by([("neg_log10_p", "descending")])
