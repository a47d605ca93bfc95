"""report.html: one offline page, built from the output folder alone."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from gwsieve.atomic import atomic_write
from gwsieve.cohort.cohort import SAMPLE_LOSSES
from gwsieve.genetic_models import MODELS
from gwsieve.report import (
    effects,
    gene_wording,
    locus_charts,
    methods,
    regional,
    scan_charts,
    sets_charts,
    sets_wording,
    svg,
    verdicts,
    wording,
)
from gwsieve.report.leading import leading_loci
from gwsieve.report.listing import list_hits
from gwsieve.results.faults import fault_warning
from gwsieve.results.finished import FinishedRun, Hit
from gwsieve.results.schema import REPORT_FILE
from gwsieve.results.sets import FinishedSets

# These keep the page small enough to mail, whatever the run.
MAX_TRAITS_IN_FULL = 20
MAX_TABLE_ROWS = 1_500
_NOTEBOOK_ROWS = 10


def write_report(folder: Path, path: Path | None = None) -> Path:
    """Write the report of the finished run in `folder`, by default into that folder."""
    run = FinishedRun(folder)
    if of_sets := run.record.kind == "sets":
        run = FinishedSets(folder)
    path = run.destination(path or folder / REPORT_FILE)
    best = _best_hits(run)
    ranked = sorted(run.record.traits, key=lambda t: -best.get(t.name, {}).get("neg_log10_p", 0))
    in_full = {trait.name for trait in ranked[:MAX_TRAITS_IN_FULL]}
    page = _templates().get_template("sets.html" if of_sets else "report.html")
    text = page.render(
        run=run,
        record=run.record,
        fault=fault_warning(run.record.version),
        best=best,
        in_full=in_full,
        inflated={
            trait.name for trait in ranked if not of_sets and wording.is_inflated(run, trait)
        },
        table_rows=MAX_TABLE_ROWS // max(len(in_full), 3),
    )
    with atomic_write(path) as temporary:
        temporary.write_text(text, encoding="utf-8")
    return path


def notebook_view(run: FinishedRun, findings: list[str]) -> str:
    best = run.hits.sort_by([("neg_log10_p", "descending")])[:_NOTEBOOK_ROWS]
    view = _templates().get_template("notebook.html")
    return view.render(run=run, findings=findings, hits=best.to_pylist())


def _best_hits(run: FinishedRun) -> dict[str, Hit]:
    best = run.hits.filter(run.hits["rank"].to_numpy() == 1)
    return {hit["phenotype"]: hit for hit in best.to_pylist()}


def _prose(text: str | None) -> Markup:
    """Escape a sentence, and keep a line from breaking inside a number."""
    number = r"(\bp (?:=|&lt;) |(?<= )(?=-\d|[\d.]+e-))[\d.,e+-]+"
    return Markup(re.sub(number, r'<span class="whole">\g<0></span>', str(escape(text or ""))))


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gwsieve.report"),
        autoescape=True,
        optimized=False,  # Optimising takes longer than one page gains by it.
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers: dict[str, Any] = {
        "effects": effects,
        "locus_charts": locus_charts,
        "methods": methods,
        "scan_charts": scan_charts,
        "gene_wording": gene_wording,
        "sets_charts": sets_charts,
        "sets_wording": sets_wording,
        "svg": svg,
        "wording": wording,
        "regional": regional,
        "verdicts": verdicts,
        "leading_loci": leading_loci,
        "list_hits": list_hits,
        "sample_losses": SAMPLE_LOSSES,
    }
    environment.globals.update(helpers, MODELS=MODELS)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters.update(
        p=wording.format_probability,
        prose=_prose,
        thousands="{:,}".format,
        percent="{:.2%}".format,
    )
    return environment
