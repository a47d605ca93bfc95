"""The page and the plots of a genome scan with signals."""

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from signals.planted import proxy, scan, write_calls

from gwsieve.cli.main import main

N, PER_CHROMOSOME = 1_200, 60


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """A peak 9 Mb wide with two causes, a narrow one, and one of a variant with bad calls."""
    folder, rng = tmp_path_factory.mktemp("genome"), np.random.default_rng(0)
    g = rng.binomial(2, 0.4, (3 * PER_CHROMOSOME, N)).astype(float)
    g[10:41] = [proxy(rng, g[25], 1 - abs(row - 25) / 30) for row in range(10, 41)]
    g[26], g[150] = g[25], 2 * rng.binomial(1, 0.4, N)
    y = 0.9 * g[25] + 0.7 * (g[35] == 2) + 0.4 * g[90] + 0.25 * g[150] + rng.normal(size=N)
    g[90, np.argsort(y)[-30:]] = np.nan
    (folder / "genes.bed").write_text("1\t7700000\t7900000\tALPL\n2\t9000000\t9400000\tOTHER\n")
    rows = np.arange(len(g))
    prefix = write_calls(folder, g, 300_000 * (rows % PER_CHROMOSOME + 1), rows // 60 + 1)
    return scan(
        prefix, {"y": np.exp(y)}, transform="log", genes=folder / "genes.bed", out=folder / "o"
    )


@pytest.fixture
def page(result, open_page):
    return open_page(result.folder / "report.html")


def test_the_leading_loci_are_different_peaks_and_each_is_labelled(result, page):
    titles = page.locator(".regional figcaption").all_inner_texts()
    assert titles[0] == "Around v25 · 2 signals"
    assert sorted(titles[1:]) == ["Around v150 · 1 signal", "Around v90 · 1 signal"]
    assert set(page.locator(".main .plot span").all_inner_texts()) == {"ALPL", "OTHER", "v150"}


def test_a_leading_locus_has_a_regional_plot_whose_points_are_named(page):
    figure = page.locator(".regional").first
    assert figure.locator(".plot span").all_inner_texts() == ["v25", "v35", "ALPL"]
    assert {"95% credible set", "r² 0.8–1", "Signal"} < {*figure.inner_text().split("\n")}
    assert "95% credible set: v25, v26." in page.inner_text(".credible")

    plot = figure.locator(".plot")
    points = plot.evaluate("plot => JSON.parse(plot.dataset.points)")
    ((x, y, _),) = [point for point in points if point[2].startswith("v20\n")]
    box = plot.bounding_box()
    plot.hover(position={"x": x * box["width"], "y": (1 - y) * box["height"]})
    name, place, _, linked = figure.locator(".tip").inner_text().split("\n")
    assert (name, place) == ("v20", "1:6,300,000") and linked.endswith("with v25")


def test_the_effect_shown_is_the_finding_on_its_scale(result, page):
    signal = result.signals.set_index("variant_id").loc["v35"]
    figures = f"{signal.beta:.3g} (95% CI {signal.ci_lower:.3g} to {signal.ci_upper:.3g})"
    expected = f"Change in log y for two copies of {signal.effect_allele}: {figures}."
    assert page.locator(".effect").all_inner_texts()[1] == expected
    assert signal.ci_lower < 0.7 < signal.ci_upper


def test_a_flag_is_shown_wherever_its_signal_is(result, page):
    expected = {"v90": "missingness", "v150": "hwe"}
    for table in (result.signals, result.top_hits):
        assert table.set_index("variant_id")["flags"].dropna().to_dict() == expected
    for part in (".signals", ".hits", ".variant header"):
        assert sorted(page.locator(f"{part} .flag").all_inner_texts()) == ["⚠ hwe", "⚠ missingness"]
    assert "v150 is far from Hardy-Weinberg" in page.inner_text(".warning")
    assert "v90 has missing calls that follow the trait" in result.findings()[2]


def test_inbred_lines_are_not_flagged_but_one_with_heterozygotes_is(tmp_path):
    rng = np.random.default_rng(0)
    g = 2.0 * rng.binomial(1, 0.4, (30, 400))
    g[1] = rng.choice(3, 400, p=[0.15, 0.7, 0.15])
    result = scan(write_calls(tmp_path, g), {"y": g[0] + g[1] + rng.normal(size=400)})
    assert "flagged: hwe" in " ".join(result.findings()[:2])
    assert result.signals.set_index("variant_id")["flags"].fillna("").to_dict() == {
        "v0": "",
        "v1": "hwe",
    }


def test_a_locus_and_any_of_its_signals_can_be_plotted(result):
    names = [
        text.get_text() for text in result.plot_locus(variant="v90", ax=Figure().subplots()).texts
    ]
    assert names == ["v90", "OTHER"]
    assert result.plot_genotypes(variant="v35", ax=Figure().subplots()).lines


def test_the_page_fits_a_phone(result, open_page):
    page = open_page(result.folder / "report.html", width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_demo_shows_its_two_signals(tmp_path, open_page):
    printed = CliRunner().invoke(main, ["demo", "--out", str(tmp_path)]).stdout
    assert "sim_causal (heterozygote" in printed and "sim_second (additive" in printed.replace(
        "\n", " "
    )
    page = open_page(tmp_path / "report.html")
    assert page.locator(".signals td:first-child").all_inner_texts() == ["sim_causal", "sim_second"]
    assert "Change in log brain_volume for heterozygotes: -0.05" in page.inner_text(".effect")
