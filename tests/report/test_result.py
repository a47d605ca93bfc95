import gc
import io
import tempfile
from pathlib import Path

import numpy as np
import pytest
from matplotlib import rc_context
from matplotlib.figure import Figure
from report.fake_runs import null_scores, results_table, write_run

from gwsieve import InputError, ScanResult, read_results

PLOTS = ["plot_manhattan", "plot_locus", "plot_qq", "plot_genotypes", "plot_interaction"]
BAD_MATH = r"$\x$"


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    names = {name: [BAD_MATH] * 3 for name in ("variant_id", "effect_allele", "best_covariate")}
    table = results_table([9, 1, 2], BAD_MATH, best_model=["interaction"] * 3, **names)
    folder = tmp_path_factory.mktemp("run")
    return read_results(write_run(folder, [table], covariate=BAD_MATH, build="GRCh37"))


@pytest.mark.parametrize("plot", PLOTS)
def test_plots_go_on_the_users_axes_and_names_are_not_formulas(result, plot):
    figure = Figure()
    mine, other = figure.subplots(2)
    assert getattr(result, plot)(ax=mine) is mine
    assert mine.lines and not other.lines
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(drawn := io.StringIO(), format="svg")
    assert {"plot_qq": "λ = ", "plot_manhattan": "ONE"}.get(plot, BAD_MATH) in drawn.getvalue()


def test_the_qq_plot_shows_the_sorted_p_values(tmp_path):
    scores = null_scores(500)
    ax = read_results(write_run(tmp_path, [results_table(scores)])).plot_qq(ax=Figure().subplots())
    np.testing.assert_array_equal(ax.lines[-1].get_ydata(), np.sort(scores)[::-1])
    np.testing.assert_allclose(ax.lines[-1].get_xdata(), -np.log10(np.arange(1, 501) / 501))


def test_chromosomes_are_laid_out_in_their_usual_order(tmp_path):
    table = results_table([1] * 6, chromosome=["X", "chr10", "2", "MT", "chr2", "Un_1"])
    ax = read_results(write_run(tmp_path, [table])).plot_manhattan(ax=Figure((30, 3)).subplots())
    assert [label.get_text() for label in ax.get_xticklabels()] == ["2", "10", "X", "MT", "Un_1"]


def test_text_columns_stay_text_in_both_dataframes(tmp_path):
    table = results_table([9, 8, 7], "=1+1", variant_id=["007", "NA", "1e5"])
    result = read_results(write_run(tmp_path, [table]))
    assert "\n'=1+1\t1\t" in (tmp_path / "top_hits.tsv").read_text()
    for frame in (result.table, result.top_hits):
        assert frame["variant_id"].tolist() == ["007", "NA", "1e5"]
        assert set(frame["phenotype"]) == {"=1+1"} and set(frame["chromosome"]) == {"1"}
        assert (frame["position"].dtype, frame["p_value"].dtype) == ("int32", "float64")


def test_a_plot_that_cannot_be_made_says_why(tmp_path):
    tables = [results_table([9, 1], "a", chromosomes=2), results_table([np.nan] * 2, "b")]
    result = read_results(write_run(tmp_path, tables))
    for plot, message in [
        (lambda: result.plot_qq(), "traits with trait=: a, b"),
        (lambda: result.plot_qq("b"), "No variant could be tested"),
        (lambda: result.plot_locus("a"), "has no LD"),
        (lambda: result.plot_genotypes("a", variant="rs1"), "can be plotted: rs0"),
        (lambda: result.plot_interaction("a"), "another model fits best"),
    ]:
        with pytest.raises(InputError, match=message):
            plot()


def test_a_notebook_shows_the_finding_and_the_best_hits(result):
    assert result.findings()[0] in repr(result)
    assert result.findings()[0] in result._repr_html_()
    assert result._repr_html_().count("<tr>") == 4


@pytest.mark.filterwarnings("ignore:Implicitly cleaning up")
def test_a_temporary_folder_lasts_as_long_as_the_result():
    temporary = tempfile.TemporaryDirectory()
    folder = write_run(Path(temporary.name), [results_table([1, 2])])
    result = ScanResult(folder, keep_alive=temporary)
    del temporary
    gc.collect()
    assert len(result.table) == 2
    del result
    gc.collect()
    assert not folder.exists()
