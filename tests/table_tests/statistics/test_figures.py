import io
import itertools

import numpy as np
import pandas as pd
import pytest

from gwsieve import additivity_test, significance_test, survival_test

BROKEN_FORMULA = r"$\frac$"  # Drawing it as mathematics would raise.
SURVIVAL = {"time": "t", "event": "e"}


@pytest.fixture
def draw(monkeypatch, tmp_path):
    """Run a test, and return its figure."""
    figures = []
    monkeypatch.setattr("gwsieve.table_tests.run.write_figure", lambda _, f: figures.append(f))

    def draw(function, columns, **flags):
        function(pd.DataFrame(columns), plot=tmp_path / "plot.png", **flags)
        return figures[-1]

    return draw


@pytest.fixture
def columns(trial):
    days = trial.days
    return {"t": days.values, "e": days.event, "age": trial.age.values, "dose": trial.dose.values}


def legend(axes):
    return [text.get_text().strip() for text in axes.get_legend().get_texts()]


def titled(figure, start):
    return [axes for axes in figure.axes if axes.get_title().startswith(start)]


def test_each_column_has_its_curves_by_value_or_quartile_and_its_pvalue(draw, columns):
    figure = draw(survival_test, columns, **SURVIVAL, test="dose,age", each=True)
    by_dose, by_age = titled(figure, "Kaplan-Meier")
    assert [label.split()[0] for label in legend(by_dose)] == ["0", "1", "2"]
    assert [label.endswith("in 30)") for label in legend(by_age)] == [True] * 4
    pvalue = survival_test(pd.DataFrame(columns), **SURVIVAL, test="age").pvalue
    assert f"p = {pvalue:.2g}" in by_age.get_title()


def test_curve_has_steps_a_band_marks_of_censoring_and_numbers_at_risk(draw):
    columns = {"t": [1, 2, 3, 4, 5] * 4, "e": [1, 0, 1, 0, 0] * 4, "z": [0, 0, 0, 0, 1] * 4}
    axes, table = draw(survival_test, columns, **SURVIVAL, test="z").axes[:2]
    assert axes.lines[0].get_xydata().tolist() == [[0, 1], [1, 0.75], [3, 0.375], [4, 0.375]]
    assert {*map(tuple, axes.lines[1].get_xydata())} == {(2, 0.75), (4, 0.375)}
    assert len(axes.collections) == 2
    assert [int(text.get_text()) for text in table.texts[:6]] == [16, 16, 12, 8, 4, 0]


def test_rare_levels_share_a_curve(draw, columns):
    columns["site"] = [f"s{row % 30}" for row in range(120)]
    labels = legend(draw(survival_test, columns, **SURVIVAL, test="site").axes[0])
    assert len(labels) == 6
    assert labels[-1].startswith("all others")
    assert labels[-1].endswith("in 100)")


def test_hazard_ratio_is_drawn_where_it_curves_or_changes(draw, rng):
    z, arm = rng.normal(size=1_000), rng.integers(2, size=1_000)
    time = (rng.exponential(np.exp(-np.abs(z)))) ** (1 / (1 + arm))
    figure = draw(survival_test, {"t": time, "e": 1, "z": z, "arm": arm}, **SURVIVAL, test="z,arm")
    assert len(titled(figure, "Adjusted hazard ratio along z")) == 1
    assert len(titled(figure, "Adjusted hazard ratio of arm over time")) == 1


def test_additivity_figure_shows_the_main_effect_and_the_saddle(draw, rng):
    a, b = rng.uniform(-1, 1, (2, 3_000))
    columns = {"y": a**2 + a * b + rng.normal(size=3_000) / 10, "a": a, "b": b}
    effect, _, curves, surface, _ = draw(additivity_test, columns, response="y", terms="a,b").axes
    values, fitted = effect.lines[-1].get_data()
    assert np.abs(fitted - values**2 + 1 / 3).mean() < 0.03
    slopes = [np.polyfit(*line.get_data(), 1)[0] for line in curves.lines]
    assert slopes == pytest.approx([-2 / 3, 0, 2 / 3], abs=0.06)
    assert (len(effect.collections), len(curves.collections)) == (1, 3)
    corners = surface.images[0].get_array()[::7, ::7].ravel().tolist()
    assert corners == pytest.approx([0.77, -0.77, -0.77, 0.77], abs=0.1)


def test_significance_figure_shows_an_interaction_that_is_the_evidence(draw, rng):
    a, b, noise = rng.normal(size=(3, 300))
    columns = {"y": a * (b > 0) - a / 2 + noise / 2, "a": a, "b": 1 * (b > 0)}
    figure = draw(significance_test, columns, response="y", test="a", adjust="b")
    assert legend(titled(figure, "Strongest evidence: a × b")[0]) == ["0", "1"]


@pytest.mark.parametrize("allow_pairs", [False, True])
def test_names_stay_text(draw, columns, trial, allow_pairs):
    columns[BROKEN_FORMULA] = np.array([BROKEN_FORMULA, "_hidden", "C"])[np.arange(120) % 3]
    columns[BROKEN_FORMULA + "y"] = trial.life
    terms = [BROKEN_FORMULA, "age", "dose"]
    allow = list(itertools.combinations(terms, 2)) * allow_pairs
    curves = draw(survival_test, columns, **SURVIVAL, test=BROKEN_FORMULA)
    effects = draw(
        additivity_test, columns, response=BROKEN_FORMULA + "y", terms=terms, allow=allow
    )
    for figure in curves, effects:
        figure.savefig(io.BytesIO(), format="png", dpi=40)
    assert legend(curves.axes[0])[1].startswith("_hidden")
    assert effects.axes[0].get_xlabel() == BROKEN_FORMULA
