import re
import subprocess
import sys

import numpy as np
import pytest
from report.fake_runs import null_scores, results_table, write_run

from gwsieve import read_results
from gwsieve.report import genome, scan_charts, svg
from gwsieve.report.page import MAX_TRAITS_IN_FULL, write_report

MARKUP = '<script>alert(1)</script>"><img src=x>$x$'


def interactions(scores, covariate="age", **options):
    n = len(scores)
    columns = {"best_model": ["interaction"] * n, "best_covariate": [covariate] * n}
    return results_table(scores, **columns, **options)


def signal(n):
    return np.append(null_scores(n - 1), 12)


RUNS = {
    "genome": lambda: ([interactions(signal(900), chromosomes=23)], {}),
    "region": lambda: ([interactions(signal(90), "site")], {"build": "GRCh37"}),
    "binary": lambda: ([interactions(signal(90), binary=True)], {"kind": "binary"}),
    "survival": lambda: ([interactions(signal(90), "time")], {"kind": "survival"}),
    "split": lambda: ([results_table(null_scores(90), method="split")], {}),
    "no hit": lambda: ([results_table(null_scores(90) / 2)], {}),
    "none listed": lambda: ([results_table(null_scores(90) / 2)], {"top": 0}),
    "one variant": lambda: ([results_table([0.0])], {"threshold": 1.0}),
    "nothing tested": lambda: ([results_table([np.nan] * 3)], {}),
    "traits": lambda: ([results_table([9, 1], "a" * 90), results_table([np.nan] * 2, "b")], {}),
}


@pytest.mark.parametrize("case", RUNS)
def test_every_kind_of_run_opens_offline_and_fits_a_phone(tmp_path, open_page, case):
    tables, settings = RUNS[case]()
    page = open_page(write_report(write_run(tmp_path, tables, **settings)), width=360)
    text = page.inner_text("main")
    assert read_results(tmp_path).findings()[0] in text
    assert "gwsieve scan --vcf in.vcf.gz" in text
    assert not re.search(r"\b(None|nan|inf)\b", text)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    charts = {"nothing tested": 0, "none listed": 2, "no hit": 3, "split": 3, "one variant": 3}
    assert page.locator(".chart").count() == (charts | {"traits": 3}).get(case, 4)


def test_names_that_look_like_markup_stay_text(tmp_path, open_page):
    text = {name: [MARKUP] * 3 for name in ("variant_id", "effect_allele", "chromosome")}
    table = interactions([9, 1, 2], MARKUP, name=MARKUP, **text)
    write_run(tmp_path, [table], covariate=MARKUP, pheno_name=[MARKUP], title=MARKUP)
    page = open_page(write_report(tmp_path))
    assert page.title() == page.inner_text(".title") == MARKUP
    assert page.inner_text("h1").count(MARKUP) == 2
    assert MARKUP in page.inner_text("#methods") and MARKUP in page.inner_text("#command")
    assert page.locator(".x-title").filter(has_text="<script>alert(1)").count() == 2
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
    assert "<script>" not in read_results(tmp_path)._repr_html_()


@pytest.mark.parametrize("most_points", [500_000, 50])
def test_every_strong_point_is_on_the_thinned_manhattan_plot(tmp_path, monkeypatch, most_points):
    monkeypatch.setattr(genome, "_MAX_STRONG_POINTS", most_points)
    table = results_table(scores := null_scores(100_000) * 1.3, chromosomes=22)
    result = read_results(write_run(tmp_path, [table]))
    chart = scan_charts.manhattan_chart(result, result.trait("y"))
    assert sum(len(marks.x) for marks in chart.marks) < 30_000

    inked = np.zeros((svg.WIDTH + 1, svg.HEIGHT + 1), bool)
    for x, y, length in re.findall(
        r"M(\d+) (\d+)v(\d*)", write_report(tmp_path).read_text().split("</svg>")[0]
    ):
        inked[int(x), int(y) : int(y) + int(length or 0) + 1] = True
    places = genome.lay_out(result.reader, "y").place(table)[scores > 3]
    columns = np.rint(chart.x.share(places) * svg.WIDTH).astype(int)
    rows = np.rint((1 - chart.y.share(scores[scores > 3])) * svg.HEIGHT).astype(int)
    assert len(rows) > 400
    assert all(
        inked[x - 1 : x + 2, y - 1 : y + 2].any() for x, y in zip(columns, rows, strict=True)
    )


def test_a_flood_of_hits_keeps_the_page_small_and_says_so(tmp_path):
    write_run(tmp_path, [results_table(null_scores(40_000) * 20, chromosomes=22)])
    text = write_report(tmp_path).read_text()
    assert len(text) < 1_000_000
    assert re.search(r"The page lists 500 of the \d\d,\d\d\d hits", text)


def test_of_very_many_traits_all_are_listed_and_the_strongest_drawn(tmp_path):
    write_run(tmp_path, [results_table([1, 1 + i], f"trait{i}") for i in range(23)])
    text = write_report(tmp_path).read_text()
    assert all(f">trait{i}<" in text for i in range(23))
    assert text.count("Locus plot of") == MAX_TRAITS_IN_FULL
    assert 'Locus plot of trait22"' in text and 'Locus plot of trait2"' not in text


def test_the_command_rebuilds_a_moved_run_without_inputs_or_matplotlib(tmp_path):
    first = write_report(write_run(tmp_path / "a", [interactions(signal(90))], build="GRCh37"))
    page = first.read_bytes()
    first.unlink()
    moved = first.parent.rename(tmp_path / "b")
    command = [sys.executable, "-X", "importtime", "-m", "gwsieve", "report", moved]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (moved / "report.html").read_bytes() == page
    assert "jinja2" in done.stderr and "matplotlib" not in done.stderr
