import itertools

import numpy as np
import pytest
from scipy import special, stats

from gwsieve.errors import InputError
from gwsieve.table_tests.statistics.additive_model import AdditiveDesign, Basis
from gwsieve.table_tests.statistics.additivity import METHODS, additivity
from gwsieve.table_tests.statistics.checks import MAX_RESAMPLED_ROWS
from gwsieve.table_tests.statistics.features import Features
from gwsieve.table_tests.statistics.hsic import hsic
from gwsieve.variables import Trait, Variable


def run(y, x, *arguments):
    terms = [Variable(name, values) for name, values in zip("abcd", x, strict=False)]
    return additivity(Trait("y", "quantitative", y), terms, *arguments)


@pytest.fixture
def x(rng):
    return rng.uniform(-1, 1, (3, 300))


@pytest.fixture
def additive(rng, x):
    return np.sin(3 * x[0]) + x[1] ** 2 - x[2] + rng.normal(size=300) / 2


def test_interaction_matches_the_wild_bootstrap_across_row_chunks(rng):
    x = rng.random((2, 5_000))
    y = stats.zscore(x[0] + 0.15 * x[0] * x[1] + rng.normal(scale=0.25 + x[0]))
    terms = [Variable("a", x[0]), Variable("b", x[1])]
    basis = AdditiveDesign(terms, ()).rows(slice(None))
    columns = np.column_stack([Features(terms, 1, 256, min_size=2).rows(slice(None)), y])
    residuals = columns - basis @ np.linalg.lstsq(basis, columns)[0]
    parts = residuals[:, :-1] * residuals[:, -1:]
    observed = np.sum(parts.sum(axis=0) ** 2)
    flipped = np.sum((rng.choice([-1.0, 1.0], (2_000, 5_000)) @ parts) ** 2, axis=1)
    result = run(y, x)
    assert result.statistic == pytest.approx(observed)
    assert result.pvalue == pytest.approx(np.mean(flipped >= observed), abs=0.04)


def test_a_small_group_without_cases_is_no_sure_sign_of_interaction():
    """At a risk of 5%, none of 30 people is a case in a fifth of studies."""
    rows = np.arange(4000)
    x = 1.0 * np.array([rows < 60, rows % 2])
    cases = (rows % 40 < 2) & ~x.all(axis=0)
    assert 0.1 < run(1.0 * cases, x).pvalue < 0.5


def test_hsic_equals_the_trace_of_centred_kernel_matrices(rng):
    features, residuals = stats.zscore(rng.normal(size=(80, 3))), stats.zscore(rng.normal(size=80))
    kernel = np.exp(-(np.subtract.outer(residuals, residuals) ** 2))
    expected = np.trace(features @ features.T @ kernel) / 80
    assert hsic(features, residuals) == pytest.approx(expected, rel=1e-3)


def test_roughness_integrates_the_squared_second_derivative(rng):
    values = stats.zscore(rng.normal(size=200))
    basis = Basis(Variable("x", values), intervals=5)
    cubic = np.linalg.lstsq(basis.rows(slice(None)), values**3)[0]
    exact = 12 * (values.max() ** 3 - values.min() ** 3)
    assert cubic @ basis.roughness() @ cubic == pytest.approx(exact)


@pytest.mark.parametrize("method", METHODS)
def test_rejection_names_the_pair_and_allowing_it_removes_the_evidence(additive, x, method):
    y = additive + 2 * x[0] * x[2]
    result = run(y, x, [], method, 99)
    assert 0 < result.pvalue <= 0.01
    assert result.pairs[0] == ("a", "c")
    assert result.pair_pvalues[0] < 1e-6 < 0.05 < result.pair_pvalues[1]
    allowing = run(y, x, [("c", "a")], method, 99)
    assert allowing.pvalue > 0.05
    assert allowing.allowed == (("a", "c"),)
    assert set(allowing.pairs) == {("a", "b"), ("b", "c")}


def test_three_way_interaction_is_found_beyond_all_pairs(additive, x):
    result = run(additive + 3 * x.prod(axis=0), x, list(itertools.combinations("abc", 2)))
    assert result.pvalue < 1e-4
    assert (result.orders, result.pairs) == ((3,), (("a", "b", "c"),))


def test_category_interacts_whatever_its_labels(additive, x):
    codes = np.arange(300) % 3
    y = Trait("y", "quantitative", additive + (codes == 1) * x[0])
    pvalues = [
        additivity(y, [Variable("a", x[0]), Variable("site", values * 1.0, tuple("ABC"))]).pvalue
        for values in (codes, (codes + 1) % 3)
    ]
    assert pvalues[0] < 1e-3
    assert pvalues[1] == pytest.approx(pvalues[0])


def test_log_effects_of_skewed_correlated_terms_add_up(rng):
    logs = rng.normal(size=(2, 2_000)).cumsum(axis=0)
    assert run(10 * logs[0] + logs[1] + rng.normal(size=2_000), np.exp(logs)).pvalue > 0.01


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e3, 1e8), (-1, 0)])
def test_units_do_not_change_the_pvalue(additive, x, method, scale, shift):
    x[1] = np.exp(4 * x[1])
    arguments = [("a", "b")], method, 99
    rescaled = run(additive * scale + shift, [*(x[:2] * scale + shift), x[2]], *arguments)
    assert rescaled.pvalue == pytest.approx(run(additive, x, *arguments).pvalue, rel=1e-6)


def test_hsic_is_seeded_reports_progress_and_warns_about_variance(additive, x, caplog):
    calls = []
    result = run(additive, x, [], "hsic", 49, 3, lambda *call: calls.append(call))
    assert result == run(additive, x, [], "hsic", 49, 3)
    assert calls[-1] == (49, 49)
    assert "variance differs" in caplog.text


def test_bad_input_is_named(additive, x):
    halves = np.arange(300.0) % 2
    for message, *arguments in [
        ("at least two", additive, x[:1]),
        ("'y' is constant", np.ones(300), x),
        ("'b' is constant", additive, [x[0], np.ones(300)]),
        ("Too few rows: 4", additive[:4], x[:, :4]),
        ("Too few rows: 12", additive[:12], x[:, :12]),
        ("interaction a:z must join", additive, x, [("a", "z")]),
        ("interaction a:a must join", additive, x, [("a", "a")]),
        ("nothing is left", additive, x, [("a", "b", "c")]),
        ("fits the response exactly", x[0] + x[1] ** 2, x),
        ("one follows from another", additive, [halves, 1 - halves]),
    ]:
        with pytest.raises(InputError, match=message):
            run(*arguments)


def test_table_too_large_to_resample_names_the_method_that_takes_it(rng):
    y, *x = rng.random((3, MAX_RESAMPLED_ROWS + 1))
    with pytest.raises(InputError, match="the interaction method"):
        run(y, x, [], "hsic")


def test_binary_response_is_tested_on_log_odds_unless_risk_is_asked_for(rng):
    g, age = 1.0 * rng.binomial(2, 0.3, 8_000), rng.normal(size=8_000)
    terms = [Variable("g", g), Variable("age", age)]

    def test(log_odds, **options):
        cases = rng.random(8_000) < special.expit(log_odds)
        return additivity(Trait("y", "binary", 1.0 * cases), terms, **options)

    adding = test(g + age - 2.5)
    assert (adding.scale, adding.pvalue > 0.01) == ("log-odds", True)
    assert test(g + age - 2.5, scale="risk").pvalue < 1e-6
    assert test(g + age - 2.5 - 0.5 * g * age).pvalue < 1e-6
    with pytest.raises(InputError, match="set the scale to risk"):
        test(g, method="hsic")
    with pytest.raises(InputError, match="for a binary response"):
        additivity(Trait("y", "quantitative", g + age), terms, scale="risk")


def test_correlated_term_does_not_borrow_an_interaction(rng):
    a, b, spread, noise = rng.normal(size=(4, 3_000))
    result = run(a * b + noise, [a, b, a + spread / 2])
    assert result.pairs[0] == ("a", "b")
    assert result.pair_pvalues[0] < 1e-6 < 0.01 < result.pair_pvalues[1]
