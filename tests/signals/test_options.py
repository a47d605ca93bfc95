"""--condition and --interact."""

import numpy as np
import pytest
import statsmodels.api as sm
from signals.planted import proxy, scan, write_calls

from gwsieve import InputError

N = 1_500


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    rng = np.random.default_rng(0)
    g = rng.binomial(2, rng.uniform(0.1, 0.9, (30, 1)), (30, N)).astype(float)
    g[1], age = proxy(rng, g[0], 0.7), rng.normal(60, 10, N)
    y = (g[0] == 1) + 0.04 * (age - 60) * g[2] + rng.normal(size=N)
    g[0, :50] = g[3, 100:200] = np.nan
    return write_calls(tmp_path_factory.mktemp("study"), g), g, y, age


def fit(model, y, *columns):
    return model(y, sm.add_constant(np.column_stack(columns).astype(float)), missing="drop")


def test_conditioning_takes_the_whole_genotype_from_anywhere_in_the_files(study, tmp_path):
    prefix, g, y, _ = study
    (tmp_path / "list").write_text("v0\nv5,v6\n")
    result = scan(prefix, {"y": y}, condition_list=tmp_path / "list", region="1:2000-6000")
    table = result.table.set_index("variant_id")
    assert table["status"]["v5"] == "collinear" and table["p_value"]["v1"] > 0.01
    assert result.record.traits[0].sample_counts["analysed"] == table["n"]["v1"] == N - 50
    expected = fit(sm.OLS, y, *g[[0, 5, 6]], *(g[[0, 5, 6]] == 1), g[1]).fit()
    assert table["beta"]["v1"] == pytest.approx(expected.params[-1], rel=1e-3)
    assert table["p_additive"]["v1"] == pytest.approx(expected.pvalues[-1], rel=0.02)
    assert table["p_interaction"].isna().all()


def test_a_variant_to_condition_on_may_be_in_a_file_with_other_samples(study, tmp_path):
    _, g, y, _ = study
    order = np.random.default_rng(0).permutation(N)[:-100]
    first = write_calls(tmp_path / "a", g[:1, order], samples=order)
    second = write_calls(tmp_path / "b", g[1:2], chromosomes=[2], names=["other"])
    table = scan([first, second], {"y": y}, condition="v0", region="2").table
    expected = fit(sm.OLS, y[order], g[0, order], g[0, order] == 1, g[1, order]).fit()
    assert table["beta"][0] == pytest.approx(expected.params[-1], rel=1e-3)


@pytest.mark.parametrize("binary", [False, True])
def test_every_variants_interaction_is_that_of_a_regression(study, binary):
    prefix, g, y, age = study
    y = (y > 1) * 1 if binary else y
    table = scan(prefix, {"y": y}, {"age": age}, interact="AGE").table
    assert table["p_interact"].idxmin() == 2
    for row, found in table.iterrows():
        model = fit(sm.Logit if binary else sm.OLS, y, age, g[row], g[row] * age)
        expected = model.fit(disp=False) if binary else model.fit()
        error = expected.bse[-1]
        assert found["beta_interact"] == pytest.approx(expected.params[-1], abs=0.35 * error)
        assert found["standard_error_interact"] == pytest.approx(error, rel=0.15)
        score = -np.log10(expected.pvalues[-1])
        assert found["neg_log10_p_interact"] == pytest.approx(score, rel=0.25, abs=0.15)


def test_an_interaction_holds_its_level_where_the_smaller_group_is_noisier(tmp_path):
    rng = np.random.default_rng(0)
    g, smoker = rng.binomial(2, 0.3, (2_000, N)), rng.uniform(size=N) < 0.2
    y, labels = rng.normal(0, 1 + 2 * smoker), np.where(smoker, "yes", "no")
    table = scan(write_calls(tmp_path, g), {"y": y}, {"smoker": labels}, interact="smoker").table
    assert 0.035 < np.mean(table["p_interact"] < 0.05) < 0.065
    slopes = [np.polyfit(g[0, rows], y[rows], 1)[0] for rows in (smoker, ~smoker)]
    assert table["beta_interact"][0] == pytest.approx(slopes[0] - slopes[1], abs=0.02)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"condition": "v0,rs9"}, "Cannot condition on rs9: no variant"),
        ({"interact": "bmi"}, "not among the covariates of 'y' .age, site.. Add it"),
        ({"interact": "site"}, "'site' has 3"),
        ({"interact": "age", "method": "split"}, "needs --method crossfit"),
    ],
)
def test_what_cannot_be_done_is_refused(study, settings, message):
    prefix, _, y, age = study
    covariates = {"age": age, "site": np.resize(["a", "b", "c"], N)}
    with pytest.raises(InputError, match=message):
        scan(prefix, {"y": y}, covariates, **settings)
