import io
import itertools

import numpy as np
import pytest

from gwsieve.table_tests.plots import additivity_figure, survival_figure
from gwsieve.table_tests.statistics.additivity import additivity
from gwsieve.variables import Trait, Variable

BROKEN_FORMULA = r"$\frac$"  # Drawing it as mathematics would raise.


def legend(axes):
    return [text.get_text().strip() for text in axes.get_legend().get_texts()]


def test_curves_are_by_value_or_by_quartile_and_step_as_kaplan_meier(trial):
    by_dose, by_age = survival_figure(trial.days, [trial.dose, trial.age]).axes
    assert [label.split()[0] for label in legend(by_dose)] == ["0", "1", "2"]
    assert [label.endswith("of 30)") for label in legend(by_age)] == [True] * 4

    trait = Trait("t", "survival", np.arange(1.0, 6), np.array([1, 0, 1, 0, 0], bool))
    (axes,) = survival_figure(trait, [Variable("z", np.array([0.0, 0, 0, 0, 1]))]).axes
    assert axes.lines[0].get_xydata().tolist() == [[0, 1], [1, 0.75], [3, 0.375], [4, 0.375]]


def test_rare_levels_share_a_curve(trial):
    site = Variable.categorical("site", np.arange(120) % 30, [f"s{i}" for i in range(30)])
    labels = legend(survival_figure(trial.days, [site]).axes[0])
    assert len(labels) == 6
    assert labels[-1].startswith("all others")
    assert labels[-1].endswith("of 100)")


def test_additivity_figure_shows_the_main_effect_and_the_saddle(rng):
    a, b = rng.uniform(-1, 1, (2, 3_000))
    y = Trait("y", "quantitative", a**2 + a * b + rng.normal(size=3_000) / 10)
    terms = [Variable("a", a), Variable("b", b)]
    effect, _, surface, _ = additivity_figure(y, terms, [], additivity(y, terms)).axes
    values, fitted = effect.lines[1].get_data()
    assert np.abs(fitted - values**2 + 1 / 3).mean() < 0.03
    corners = surface.images[0].get_array()[::7, ::7].ravel().tolist()
    assert corners == pytest.approx([0.77, -0.77, -0.77, 0.77], abs=0.1)


@pytest.mark.parametrize("allow_pairs", [False, True])
def test_names_stay_text(trial, allow_pairs):
    site = Variable(BROKEN_FORMULA, trial.site.values, (BROKEN_FORMULA, "_hidden", "C"))
    y, terms = (
        Trait(BROKEN_FORMULA + "y", "quantitative", trial.life),
        [site, trial.age, trial.dose],
    )
    allowed = list(itertools.combinations([term.name for term in terms], 2)) * allow_pairs
    curves = survival_figure(trial.days, [site])
    effects = additivity_figure(y, terms, allowed, additivity(y, terms, allowed))
    for figure in curves, effects:
        figure.savefig(io.BytesIO(), format="png", dpi=40)
    assert legend(curves.axes[0])[1].startswith("_hidden")
    assert effects.axes[0].get_xlabel() == BROKEN_FORMULA
