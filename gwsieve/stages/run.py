"""A scan from start to finish."""

import logging
import os
import time
from collections.abc import Callable, Collection, Sequence
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
from dask.system import CPU_COUNT

from gwsieve.association.split import SplitTest
from gwsieve.association.strata import Models, Stratum, knows_sex
from gwsieve.cohort.study import load_cohorts
from gwsieve.engine.execution import Workers, limit_blas, open_workers
from gwsieve.engine.folder import RunFolder, open_run
from gwsieve.genotypes.genes import load_genes
from gwsieve.genotypes.protocol import GenotypeFile, Samples
from gwsieve.genotypes.regions import AUTOSOMAL, canonical_build
from gwsieve.genotypes.sources import open_genotypes, requested_regions
from gwsieve.report.result import ScanResult
from gwsieve.results.record import RunRecord, reproducing_command, trait_record, write_record
from gwsieve.results.schema import REPORT_FILE, RESULTS_FILE
from gwsieve.results.summaries import write_summaries
from gwsieve.results.top_hits import find_top_hits, write_top_hits
from gwsieve.settings import Settings, make_settings
from gwsieve.stages.follow_up import follow_up
from gwsieve.stages.plan import Analysis, Selection, Task, nothing_selected, plan_tasks
from gwsieve.stages.scan_task import SEX_LINKED, scan_block

logger = logging.getLogger(__name__)

Progress = Callable[[float, float, int], None]  # Bytes done, bytes in all, variants done.


def scan(
    config: str | os.PathLike | None = None, *, client: Any = None, **settings: Any
) -> ScanResult:
    """Test each variant for association with each trait.

    Parameters
    ----------
    config : path, optional
        A TOML file of settings. Keywords win over it.
    client : distributed.Client, optional
        Run on this Dask cluster, and not on threads.
    **settings
        The flags of ``gwsieve scan``, with underscores. A DataFrame can stand for `pheno` or
        `covar`. Without `out`, the files go to a temporary folder that lasts as long as the
        result, and no report is written.

    Examples
    --------
    >>> result = gwsieve.scan(vcf="chr19.vcf.gz", pheno="traits.tsv", covar_name=["age", "sex"])
    >>> result.top_hits[["variant_id", "p_value", "best_model"]]
    """
    checked = make_settings(settings, config)
    if checked.out is not None:
        return run_scan(checked, client)
    folder = TemporaryDirectory(prefix="gwsieve-")
    checked = msgspec.structs.replace(checked, out=folder.name, no_report=True)
    return ScanResult(run_scan(checked, client).folder, keep_alive=folder)


def run_scan(
    settings: Settings, client: Any = None, progress: Progress | None = None
) -> ScanResult:
    """Run the scan in `settings.out`, continue it there, or just open it if it is finished."""
    clock = _Stopwatch()
    files = open_genotypes(settings)
    with open_run(settings, [path for file in files for path in file.paths]) as run:
        if run.finished:
            logger.info("%s already holds this run, finished.", run.path)
        else:
            with limit_blas():  # Throughout, so that no thread's own limit ends another's.
                _compute(settings, files, run, client, progress, clock)
        if not (settings.no_report or (run.path / REPORT_FILE).exists()):
            from gwsieve.report.page import write_report

            write_report(run.path)
    return ScanResult(run.path)


class _Stopwatch:
    def __init__(self) -> None:
        self.laps: dict[str, float] = {}
        self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        now = time.perf_counter()
        self.laps[stage], self._last = round(now - self._last, 3), now


def _compute(
    settings: Settings,
    files: Sequence[GenotypeFile],
    run: RunFolder,
    client: Any,
    progress: Progress | None,
    clock: _Stopwatch,
) -> None:
    regions = requested_regions(settings, files)
    build = canonical_build(settings.build) or next((f.build for f in files if f.build), None)
    genes = load_genes(build, settings.genes)
    selection = Selection.of(settings, regions)
    tasks, sample_sets = plan_tasks(files, regions, settings)
    models = _fit_models(settings, sample_sets, clock)
    analysis = Analysis(models, selection, build, settings.method)
    strata = models[0].on(AUTOSOMAL).traits.values()

    with open_workers(settings, client, [file.paths[0] for file in files], analysis) as workers:
        _scan_blocks(workers, tasks, run, progress)
        clock.lap("scan")
        totals = run.totals(len(tasks))
        left_out = {name: totals.counts.get(name, 0) for name in ("extract", "exclude")}
        if not any(totals.rows_per_block):
            raise nothing_selected(files, regions, left_out)
        run.merge(len(tasks), len(strata))
        clock.lap("merge")
        overviews = find_top_hits(run.path / RESULTS_FILE, settings.top, settings.threshold, genes)
        found = follow_up(workers, tasks, totals.rows_per_block, overviews)

    write_top_hits(run.path, found.overviews)
    write_summaries(run.path, found.overviews, found.loci, found.ld, genes)
    clock.lap("top_hits")
    traits = [
        trait_record(overview, stratum.cohort, stratum.test.redundant)
        for overview, stratum in zip(found.overviews, strata, strict=True)
    ]
    record = RunRecord(
        command=reproducing_command(settings),
        settings=run.settings,
        inputs=run.inputs,
        build=build,
        left_out=left_out,
        traits=traits,
        notes=_method_notes(strata, bool(totals.counts.get(SEX_LINKED))),
        timings=clock.laps,
    )
    write_record(run.path, record)
    run.complete()
    for trait in traits:
        counts = [f"{count:,} {status}" for status, count in trait.status_counts.items() if count]
        logger.info("%s: variants %s", trait.name, ", ".join(counts))


def _fit_models(
    settings: Settings, sample_sets: Sequence[Samples], clock: _Stopwatch
) -> list[Models]:
    for samples in sample_sets:
        logger.info("%s: %s samples", samples.source, f"{len(samples.iid):,}")
    cohorts = load_cohorts(settings, sample_sets)
    clock.lap("read")
    models = [
        Models(traits, len(samples.iid), settings, settings.threads or CPU_COUNT)
        for traits, samples in zip(cohorts, sample_sets, strict=True)
    ]
    for stratum in models[0].on(AUTOSOMAL).traits.values():
        if redundant := ", ".join(stratum.test.redundant):
            name = stratum.cohort.trait.name
            logger.info("%s: dropped redundant covariate columns %s", name, redundant)
    clock.lap("null_model")
    return models


def _scan_blocks(
    workers: Workers, tasks: Sequence[Task], run: RunFolder, progress: Progress | None
) -> None:
    pending = run.pending(len(tasks))
    total, done, n_variants = sum(tasks[index].block.size for index in pending), 0, 0
    if progress:
        progress(done, total, n_variants)
    for place, part in workers.map(scan_block, [tasks[index] for index in pending]):
        run.save(pending[place], part)
        done += tasks[pending[place]].block.size
        n_variants += part.header.n_rows
        if progress:
            progress(done, total, n_variants)


def _method_notes(strata: Collection[Stratum], sex_linked: bool) -> tuple[str, ...]:
    """Where the run departed from the plain method, in sentences for the report."""
    notes = [
        f"For {stratum.cohort.trait.name}, a conservative chi-square tail replaced the normal one."
        for stratum in strata
        if isinstance(stratum.test.method, SplitTest) and not stratum.test.method.normal_tail
    ]
    if sex_linked and all(knows_sex(stratum.cohort) for stratum in strata):
        notes.append("Samples of known sex were tested on X, adjusting for sex, and males on Y.")
        logger.info(notes[-1])
    elif sex_linked:
        notes.append("Sex was unknown, so X and Y were tested by allele count alone.")
        logger.warning("%s To test every model, give a column `sex` of words or 1/2.", notes[-1])
    return tuple(notes)
