"""report.html: one offline page, built from the output folder alone."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pyarrow as pa
from markupsafe import Markup, escape

from gwsieve.report import locus_charts, methods, scan_charts, svg, wording
from gwsieve.results.finished import FinishedRun, Hit
from gwsieve.results.record import TraitRecord
from gwsieve.results.schema import REPORT_FILE
from gwsieve.results.store import atomic_write

# These keep the page small enough to mail, whatever the run.
MAX_TRAITS_IN_FULL = 20
MAX_TABLE_ROWS = 1_500
_NOTEBOOK_ROWS = 10

_SAMPLE_LOSSES = {
    "filtered": "left out by --keep or --remove",
    "not_in_table": "not in the tables",
    "missing_trait": "trait missing",
    "missing_covariate": "a covariate missing",
}


@dataclass(frozen=True)
class Locus:
    """The hits of a locus that the table lists, best first, out of `size`."""

    hits: list[Hit]
    size: int


def write_report(folder: Path, path: Path | None = None) -> Path:
    """Write the report of the finished run in `folder`, by default into that folder."""
    run = FinishedRun(folder)
    path = run.destination(path or folder / REPORT_FILE)
    best = _best_hits(run)
    ranked = sorted(run.record.traits, key=lambda t: -best.get(t.name, {}).get("neg_log10_p", 0))
    in_full = {trait.name for trait in ranked[:MAX_TRAITS_IN_FULL]}
    page = _templates().get_template("report.html")
    text = page.render(
        run=run,
        record=run.record,
        best=best,
        in_full=in_full,
        inflated={trait.name for trait in ranked if wording.is_inflated(run, trait)},
        table_rows=MAX_TABLE_ROWS // max(len(in_full), 3),
    )
    with atomic_write(path) as temporary:
        temporary.write_text(text, encoding="utf-8")
    return path


def notebook_view(run: FinishedRun, findings: list[str]) -> str:
    best = run.hits.sort_by([("neg_log10_p", "descending")])[:_NOTEBOOK_ROWS]
    view = _templates().get_template("notebook.html")
    return view.render(run=run, findings=findings, hits=best.to_pylist())


def _listed_loci(run: FinishedRun, trait: TraitRecord, budget: int) -> list[Locus]:
    """The best `budget` hits by locus. Leads get half the rows first, so no locus buries others."""
    loci = run.loci_of(trait)
    hits = run.hits_of(trait)
    leads = [locus[0] for locus in loci[: budget // 2]]
    rows = list(dict.fromkeys([*leads, *range(min(budget, len(hits)))]))[:budget]
    listed = dict(zip(rows, hits.take(pa.array(rows, pa.int64())).to_pylist(), strict=True))
    return [
        Locus([listed[row] for row in locus if row in listed], len(locus))
        for locus in loci
        if locus[0] in listed
    ]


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
        "locus_charts": locus_charts,
        "methods": methods,
        "scan_charts": scan_charts,
        "svg": svg,
        "wording": wording,
        "listed_loci": _listed_loci,
        "sample_losses": _SAMPLE_LOSSES,
    }
    environment.globals.update(helpers)
    environment.filters.update(
        p=wording.format_probability,
        prose=_prose,
        thousands="{:,}".format,
        percent="{:.2%}".format,
    )
    return environment
