"""The stages of a scan, in order."""

import logging
from collections.abc import Collection, Mapping, Sequence
from itertools import zip_longest

import msgspec

from gwsieve.association.strata import Fitted, knows_sex
from gwsieve.engine.run import Run
from gwsieve.genotypes.protocol import GenotypeFile
from gwsieve.results.record import (
    Overview,
    RunRecord,
    reproducing_command,
    trait_record,
    write_record,
)
from gwsieve.settings import Settings
from gwsieve.stages.follow_up import follow_up
from gwsieve.stages.gene_tests import join_by_gene
from gwsieve.stages.inputs import Inputs, read_inputs
from gwsieve.stages.null_models import Analysis, fit_null_models
from gwsieve.stages.scan_task import SEX_LINKED
from gwsieve.stages.variants import ScanStage

logger = logging.getLogger(__name__)


def run_stages(
    run: Run,
    settings: Settings,
    files: Sequence[GenotypeFile],
    background: Sequence[GenotypeFile],
    scan_stage: ScanStage,
) -> None:
    inputs = read_inputs(run, settings, files, background)
    analysis = fit_null_models(run, inputs)
    with run.workers.sharing(analysis) as workers:
        scanned = scan_stage(run, workers, inputs)
        overviews = follow_up(run, workers, inputs, scanned)
    join_by_gene(run, settings)
    sex_linked = bool(scanned.parts.counts[SEX_LINKED])
    record_run(run, inputs, analysis, overviews, scanned.left_out, sex_linked, scanned.notes)
    run.complete()


def record_run(
    run: Run,
    inputs: Inputs,
    analysis: Analysis,
    overviews: Sequence[Overview],
    left_out: Mapping[str, int],
    sex_linked: bool,
    notes: tuple[str, ...] = (),
) -> None:
    """Write run.json, for a scan or for set tests."""
    kind = run.folder.identity.kind
    heritabilities = [fit.heritability for fit in analysis.models[0].fits]
    traits = [
        trait_record(overview, each.cohort, each.redundant, heritability)
        for overview, each, heritability in zip_longest(overviews, analysis.traits, heritabilities)
    ]
    record = RunRecord(
        kind=kind,
        command=reproducing_command(inputs.settings, kind),
        settings=run.folder.identity.settings,
        inputs=msgspec.to_builtins(run.folder.identity.inputs),
        build=inputs.build,
        chromosome_aliases=dict(inputs.genome.aliases),
        knows_reference=all(file.declared.knows_reference for file in inputs.files),
        left_out=dict(left_out),
        traits=traits,
        n_background_markers=analysis.n_markers,
        notes=_method_notes(inputs.settings, analysis.traits, sex_linked) + notes,
        timings=run.timings,
    )
    write_record(run.folder.path, record)
    for trait in traits:
        counts = [f"{count:,} {status}" for status, count in trait.status_counts.items() if count]
        logger.info(
            "%s: %s %s", trait.name, "variants" if kind == "scan" else kind, ", ".join(counts)
        )


def _method_notes(
    settings: Settings, strata: Collection[Fitted], sex_linked: bool
) -> tuple[str, ...]:
    """The choices that a reader needs to repeat the run, in sentences for the report."""
    notes = [note for stratum in strata for note in stratum.notes]
    if settings.time is not None:
        entry = f", with delayed entry at {settings.entry}" if settings.entry else ""
        by = f", stratified by {', '.join(settings.strata)}" if settings.strata else ""
        notes.append(f"The Cox model used Efron's rule for tied times{entry}{by}.")
        logger.info(notes[-1])
    if sex_linked and all(knows_sex(stratum.cohort) for stratum in strata):
        notes.append(
            "Sex chromosomes were tested in samples of known sex, adjusting for it. Males on X "
            "(or females on Z) were coded 0 or 2, and on Y (or W) 0 or 1."
        )
        logger.info(notes[-1])
    elif sex_linked:
        notes.append(
            "Sex was unknown, so X and Y were tested by allele count alone, with a haploid call on "
            "X coded 0 or 2."
        )
        logger.warning("%s To test every model, give a column `sex` of words or 1/2.", notes[-1])
    return tuple(notes)
