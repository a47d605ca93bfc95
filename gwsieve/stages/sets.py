"""The stages of a run of set tests, in order."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa

from gwsieve.engine.run import Run
from gwsieve.engine.workers import Workers
from gwsieve.genotypes.protocol import GenotypeFile
from gwsieve.results.reader import ResultsReader
from gwsieve.results.schema import RESULTS_FILE, SET_VARIANTS_FILE, TOP_HITS_FILE
from gwsieve.results.sets import SET_VARIANT_SCHEMA, SetOverview
from gwsieve.results.tsv import write_tsv
from gwsieve.settings import Settings
from gwsieve.stages.inputs import read_inputs
from gwsieve.stages.null_models import fit_null_models
from gwsieve.stages.output import write_table
from gwsieve.stages.pipeline import record_run
from gwsieve.stages.scan_task import SEX_LINKED
from gwsieve.stages.sets_carriers import SetAnalysis
from gwsieve.stages.sets_plan import SetTask, define_sets, plan_sets
from gwsieve.stages.sets_task import describe_set, test_sets


def run_set_stages(
    run: Run, settings: Settings, files: Sequence[GenotypeFile], background: Sequence[GenotypeFile]
) -> None:
    sets, left_out = define_sets(settings, files)
    # Names pick from a set list; and --flank widens every gene, where a scan's needs --gene.
    by_place = settings.gene and not settings.set_list
    reading = settings if by_place else msgspec.structs.replace(settings, gene=(), flank=0)
    inputs = read_inputs(run, reading, files, background)
    tasks = plan_sets(run, inputs, sets, left_out, named=bool(settings.gene))
    analysis = fit_null_models(run, inputs)
    state, folder = SetAnalysis(analysis, settings), run.folder.path
    with run.workers.sharing(state) as workers:
        sizes = [1 + sum(source.block.size for source in task.sources) for task in tasks]
        parts = run.tables("sets", workers, test_sets, tasks, "sets", sizes)
        run.lap("scan")
        write_table(run, parts, len(state.names))
        reader = ResultsReader(folder / RESULTS_FILE)
        overviews = [
            SetOverview(reader, name, settings.top, settings.threshold) for name in state.names
        ]
        write_tsv(folder / TOP_HITS_FILE, [overview.hits for overview in overviews])
        write_tsv(folder / SET_VARIANTS_FILE, [_leading_variants(workers, tasks, overviews)])
        run.lap("top_hits")
    sex_linked = bool(parts.counts[SEX_LINKED])
    record_run(run, replace(inputs, settings=settings), analysis, overviews, left_out, sex_linked)
    run.complete()


def _leading_variants(
    workers: Workers, tasks: Sequence[SetTask], overviews: Sequence[SetOverview]
) -> pa.Table:
    starts, items, hits = np.cumsum([0, *(len(task.sets) for task in tasks)]), [], []
    for trait, overview in enumerate(overviews):
        for place in overview.leading:
            number = int(np.searchsorted(starts, overview.rows[place], "right")) - 1
            items.append((tasks[number].only(overview.rows[place] - starts[number]), trait))
            hits.append(overview.hits[place : place + 1].select(SET_VARIANT_SCHEMA.names[:4]))
    found, tables = dict(workers.map(describe_set, items)), [SET_VARIANT_SCHEMA.empty_table()]
    for index, hit in enumerate(hits):
        columns = [*hit.take(np.zeros(len(found[index]), int)).columns, *found[index].columns]
        tables.append(pa.table(columns, SET_VARIANT_SCHEMA.names).cast(SET_VARIANT_SCHEMA))
    return pa.concat_tables(tables)
