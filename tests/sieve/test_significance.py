import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from validation.significance import INTRICATE, scenario_pvalue, step_and_wave

from gwsieve.errors import InputError
from gwsieve.table_tests.statistics.significance import significance
from gwsieve.variables import Trait, Variable

N = 600
X1, X2, X3, NOISE = np.random.default_rng(0).normal(size=(4, N))
GROUPS = np.arange(N) % 4
ADJUST = [Variable("x1", X1)]


def trait(values):
    return Trait("y", "binary" if values.dtype == bool else "quantitative", values.astype(float))


def category(codes, name="site"):
    return Variable.categorical(name, codes, [f"s{code}" for code in range(codes.max() + 1)])


@pytest.mark.parametrize(
    ("effect", "form"),
    [
        (0.5 * X2, "linear"),
        (0.5 * X2**2, "curve"),
        (np.sin(2.5 * X2), "step or wave"),
        (0.5 * X1 * X2, "interaction with x1"),
        (0.5 * X2 * X3, "interaction with x3"),
    ],
)
def test_crossfit_finds_and_names_each_form_of_effect(effect, form):
    tested = [Variable("x2", X2), Variable("x3", X3)]
    result = significance(trait(np.cos(X1) + effect + NOISE), tested, ADJUST)
    assert result.pvalue < 1e-8
    assert (result.best_column, result.best_form) == ("x2", form)
    assert result.statistic == pytest.approx(stats.norm.isf(result.pvalue))


def test_a_two_level_column_agrees_with_the_t_test():
    group = GROUPS < 2
    y = 0.3 * group + NOISE
    expected = stats.ttest_ind(y[group], y[~group]).pvalue
    result = significance(trait(y), [category(group.astype(int))])
    assert result.neg_log10_p == pytest.approx(-np.log10(expected), rel=0.05)


@pytest.mark.parametrize("levels", [4, 20])
def test_a_category_names_the_level_that_differs(levels):
    codes = np.arange(N) % levels
    result = significance(trait(X1 + 2 * (codes == 2) + NOISE), [category(codes)], ADJUST)
    assert result.pvalue < 1e-6
    assert result.best_form == "level s2"


def test_a_binary_response_shows_a_heterozygote_effect():
    rng = np.random.default_rng(1)
    genotype = rng.binomial(2, 0.5, N).astype(float)
    cases = rng.random(N) < expit(X1 + 1.5 * (genotype == 1) - 1)
    result = significance(trait(cases), [Variable("snp", genotype)], ADJUST)
    assert result.pvalue < 1e-6
    assert result.best_form == "level 1"


@pytest.mark.parametrize("scenario", INTRICATE)
def test_a_shared_function_that_no_fit_follows_is_not_an_effect(scenario):
    rng = np.random.default_rng(0)
    pvalues = [scenario_pvalue(scenario(rng, 2000), "crossfit", rng) for _ in range(12)]
    assert np.sum(np.less(pvalues, 0.05)) <= 3


def test_a_function_of_tied_adjusters_is_not_an_effect():
    rng = np.random.default_rng(0)
    for _ in range(5):
        year, sex = rng.integers(0, [[12], [2]], (2, 5000))
        y, x = rng.normal(size=(12, 2))[year, sex] + rng.normal(size=(2, 5000))
        adjust = [Variable("year", 1.0 * year), category(sex)]
        assert significance(trait(y), [Variable("x", x)], adjust).pvalue > 0.002


@pytest.mark.parametrize("slope", [-0.4, 0.4])
def test_an_effect_shows_through_a_shared_function_that_no_fit_follows(slope):
    rng = np.random.default_rng(0)
    y, tested, adjust = step_and_wave(rng, 2000)
    assert scenario_pvalue((y + slope * tested[0], tested, adjust), "crossfit", rng) < 1e-6


def test_adjusting_removes_a_shared_curve():
    y, tested = trait(X1**2 + NOISE), [Variable("x2", X1**2 + X2)]
    assert significance(y, tested).pvalue < 1e-10
    assert significance(y, tested, ADJUST).pvalue > 0.01


@pytest.mark.parametrize("method", ["crossfit", "split"])
def test_results_do_not_depend_on_units_and_only_split_on_the_seed(method):
    def run(scale, seed):
        tested, adjust = [Variable("x2", scale * X2 + 3)], [Variable("x1", scale * X1 - 7)]
        return significance(trait(scale * (X1 + NOISE)), tested, adjust, method, seed).pvalue

    assert run(1000, 0) == pytest.approx(run(1, 0), rel=1e-4)
    assert run(1, 0) == run(1, 0)
    assert (run(1, 0) == run(1, 1)) == (method == "crossfit")


def test_split_tests_several_columns_and_reports_its_parts():
    tested = [Variable("x2", X2), category(GROUPS // 2)]
    result = significance(trait(X1 + 3 * np.cos(X2) + GROUPS // 2 + NOISE), tested, ADJUST, "split")
    expected = np.sqrt(N / 4 / result.kappa) * (result.mse_null - result.mse_full)
    assert result.statistic == pytest.approx(expected)
    assert result.pvalue == pytest.approx(stats.norm.sf(expected))
    assert result.pvalue < 1e-3


def test_an_overwhelming_effect_keeps_a_positive_p_value():
    x = np.random.default_rng(2).normal(size=5000)
    result = significance(trait(x), [Variable("x", x)])
    assert result.pvalue > 0
    assert 400 < result.neg_log10_p < np.inf


@pytest.mark.parametrize("method", ["crossfit", "split"])
def test_ten_rows_are_enough(method):
    adjust = [Variable("x1", X1[:10]), Variable("x3", X3[:10])]
    result = significance(trait(NOISE[:10]), [Variable("x2", X2[:10])], adjust, method)
    assert 0.01 < result.pvalue <= 1


@pytest.mark.parametrize(
    ("tested", "method", "message"),
    [
        ([], "crossfit", "at least one"),
        (ADJUST, "crossfit", "named 2 times"),
        ([Variable("x2", np.ones(N))], "split", "constant"),
        ([Variable("x2", X2)], "lasso", "Unknown method"),
        ([Variable("x2", 2 * X1 + 1)], "crossfit", "determine"),
        ([Variable("x2", X1**2)], "crossfit", "determine"),
        ([category(np.arange(N) // 2)], "crossfit", "no category has 5 rows"),
        ([category(np.arange(N))], "crossfit", "600 levels"),
    ],
)
def test_bad_input_is_named(tested, method, message):
    with pytest.raises(InputError, match=message):
        significance(trait(NOISE), tested, ADJUST, method)


@pytest.mark.parametrize("x", [X2, 3.0 * (np.arange(N) < 30)])
def test_a_strong_effect_is_as_clear_as_by_least_squares(x):
    expected = -np.log10(stats.linregress(x, x + NOISE).pvalue)
    result = significance(trait(X1 + x + NOISE), [Variable("x", x)], ADJUST)
    assert result.neg_log10_p == pytest.approx(expected, rel=0.1)
