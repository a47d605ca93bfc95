"""What a reader does with the page: sort, search, print, point, and read it anywhere."""

import io

import numpy as np
import pytest
from matplotlib.image import imread
from report.fake_runs import results_table, write_run

from gwsieve.report import page as report_page


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Two traits on 40 chromosomes of 10 variants, with more hits than the table has rows."""
    scores = np.full(400, 0.3)
    scores[::10] = np.linspace(7, 6, 40)
    scores[[5, 15, 16, 100]] = 40, 9, 5, 50
    scores[20:30], scores[201:210] = np.linspace(20, 19, 10), np.linspace(4.5, 4, 9)
    tables = [results_table(scores, chromosomes=40), results_table([4, 0.3], "z", chromosomes=2)]
    folder = write_run(tmp_path_factory.mktemp("run"), tables, transform="log")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report_page, "MAX_TABLE_ROWS", 3 * 52)
        return report_page.write_report(folder)


@pytest.fixture
def page(open_page, report):
    return open_page(report)


def shown(page, cell="td:first-child span"):
    return page.locator(f"#trait-1 .hits tbody tr:visible {cell}").all_inner_texts()


def click(page, name):
    page.locator("#trait-1").get_by_role("button", name=name, exact=True).click()


def search(page, query):
    page.locator("#trait-1 input").fill(query)
    return shown(page), page.inner_text("#trait-1 output")


def test_sorting_puts_every_row_in_order_and_grouping_comes_back(page):
    grouped = shown(page)
    click(page, "Position")
    places = [[*map(int, text.replace(",", "").split(":"))] for text in shown(page, ".place")]
    assert len(places) == 52 and places == sorted(places)
    click(page, "p")
    p_values = [float(text) for text in shown(page, "td:nth-child(2)")]
    assert len(p_values) == 52 and p_values == sorted(p_values)
    page.locator("#trait-1 th[aria-sort]").click()
    assert shown(page)[-2:] == ["rs5", "rs100"]
    click(page, "Group by locus")
    assert shown(page) == grouped


def test_a_locus_unfolds(page):
    assert "rs29" not in shown(page)
    page.locator("tr.lead", has_text="rs20 ").locator(".more").click()
    assert shown(page).index("rs29") == shown(page).index("rs20") + 9


@pytest.mark.parametrize("query", ["RS100", "11:1000", "chr11:1,000", "chr11:900-1500"])
def test_a_hit_is_found_by_name_or_place(page, query):
    assert search(page, query)[0] == ["rs100"]


@pytest.mark.parametrize("query", ["rs209", "chr21:10000"])
def test_a_hit_without_a_row_is_said_to_be_left_out(page, query):
    rows, status = search(page, query)
    assert rows == []
    assert "Left out of this table, but in top_hits.tsv: rs209 (21:10,000, p = 1e-4)." in status


def test_a_variant_that_is_no_hit_is_said_to_be_elsewhere(page):
    assert "results.parquet" in search(page, "rs399")[1]


@pytest.mark.parametrize("query", ["rs390", ""])
def test_print_has_the_rows_on_screen(page, query):
    click(page, "Position")
    click(page, "Position ↑")
    on_screen, _ = search(page, query)
    page.emulate_media(media="print")
    assert on_screen and shown(page) == on_screen
    assert page.eval_on_selector(".hits .scroll", "box => box.scrollHeight == box.clientHeight")
    page.set_viewport_size({"width": 680, "height": 800})  # A4, less the margins.
    assert page.evaluate("document.documentElement.scrollWidth") == 680


def test_the_threshold_is_explained_for_one_trait_and_for_all(page):
    assert "p < 1.2e-4, is 0.05 divided by the 400 variants" in page.inner_text("#trait-1 .main")
    assert "Across all 2 it would be p < 6.2e-5, which 40 of the 41 loci" in page.inner_text("main")


def test_an_effect_has_its_scale_and_interval(page):
    assert "Change in log y per allele (95% CI)" in page.inner_text("#trait-1 .hits thead")
    assert "Change in log y per T allele: -1.5 (95% CI -1.69 to -1.3)" in page.inner_text(".locus")


def test_a_point_is_named_under_the_pointer(page):
    label = page.locator("#trait-1 .main .plot span", has_text="rs100").bounding_box()
    page.mouse.move(label["x"] + label["width"] / 2, label["y"] + label["height"] + 7)
    assert page.inner_text("#trait-1 .main .tip") == "rs100\n11:1,000\np = 1e-50"
    page.mouse.move(label["x"] + 200, label["y"] + 20)
    assert not page.locator("#trait-1 .main .tip").is_visible()


def test_row_names_stay_in_view_on_a_phone(open_page, report):
    page = open_page(report, width=360)
    for table in page.locator(".scroll").all():
        assert table.evaluate("box => (box.scrollLeft = 2000, box.scrollLeft)") > 0
        name = table.locator("td").first.bounding_box()
        assert name["x"] >= 0 and name["width"] < 200


@pytest.mark.parametrize("mode", ["preferred", "forced by the browser", "high contrast"])
def test_marks_stay_visible_in_the_dark(page, mode):
    session = page.context.new_cdp_session(page)
    session.send("Emulation.setAutoDarkModeOverride", {"enabled": mode == "forced by the browser"})
    colours = "active" if mode == "high contrast" else "none"
    page.emulate_media(color_scheme="dark", forced_colors=colours)
    page.add_style_tag(content=".plot span { display: none }")
    pixels = imread(io.BytesIO(page.locator(".main .plot").first.screenshot()))[5:-2, 2:, :3]
    session.send("Emulation.setAutoDarkModeOverride", {})
    luminance = pixels**2.2 @ [0.2126, 0.7152, 0.0722] + 0.05
    assert np.median(luminance) < 0.1
    hue = pixels[..., 0] - pixels[..., 2]
    for marks in (hue > 0.3, hue < -0.3):  # The significant points, and the others.
        assert marks.sum() > 200 and np.median(luminance[marks]) > 3 * np.median(luminance)
