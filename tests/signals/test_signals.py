import numpy as np
import pytest
import statsmodels.api as sm
from signals.planted import proxy, scan, write_calls

N = 2_000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def ols(y, *columns):
    return sm.OLS(y, sm.add_constant(np.column_stack(columns).astype(float))).fit()


def background(rng, n_variants=20, frequency=0.35):
    return rng.binomial(2, frequency, (n_variants, N)).astype(float)


def test_a_dominant_cause_beside_an_additive_one_is_a_signal_with_its_own_effect(tmp_path, rng):
    g = background(rng)
    g[1], g[2], g[3] = proxy(rng, g[0], 0.4), g[0], proxy(rng, g[0], 0.8)
    y = 0.7 * g[0] + 0.6 * (g[1] > 0) + rng.normal(size=N)
    result = scan(prefix := write_calls(tmp_path, g), {"y": y})
    first, second = result.signals.itertuples()
    assert (first.model, first.credible_set, first.locus) == ("additive", "v0,v2", "v0")
    assert (second.model, second.credible_set, second.locus) == ("dominant", "v1", "v0")
    assert first.pip == pytest.approx(0.5, abs=0.01)

    fit = ols(y, g[0], g[0] == 1, g[1] > 0)
    expected = [fit.params[-1], *fit.conf_int()[-1]]
    assert [second.beta, second.ci_lower, second.ci_upper] == pytest.approx(expected, abs=0.003)
    assert first.beta == pytest.approx(ols(y, g[1], g[1] == 1, g[0]).params[-1], abs=1e-3)
    conditioned = scan(prefix, {"y": y}, condition="v0").table
    assert second.neg_log10_p == pytest.approx(conditioned["neg_log10_p"][1], rel=0.01)

    hits = result.top_hits.set_index("variant_id")
    assert hits.loc[["v0", "v1", "v2", "v3"], "signal"].tolist() == ["v0", "v1", "v0", "v0"]
    assert hits.loc["v3", "pip"] < 1e-6 and hits["signal"][~hits["significant"]].isna().all()
    assert "The locus holds 2 independent signals" in result.findings()[1]


def test_a_cause_that_the_lead_masks_is_found(tmp_path, rng):
    g = background(rng)
    g[1] = proxy(rng, g[0], 0.6)
    result = scan(write_calls(tmp_path, g), {"y": g[0] - 0.6 * g[1] + rng.normal(size=N)}, top=1)
    assert result.signals["variant_id"].tolist() == ["v0", "v1"]
    assert result.signals["p_marginal"][1] > 0.01 and "v1" not in set(result.top_hits["variant_id"])


def test_a_lead_that_only_tags_two_causes_is_no_signal(tmp_path, rng):
    g = background(rng, frequency=0.15)
    g[2] = np.minimum(g[0] + g[1], 2) * (rng.uniform(size=N) < 0.9)
    y = 0.6 * (g[0] + g[1]) + rng.normal(size=N)
    signals = scan(write_calls(tmp_path, g), {"y": y}).signals
    assert set(signals["locus"]) == {"v2"} and set(signals["variant_id"]) == {"v0", "v1"}


@pytest.mark.parametrize("cause", ["heterozygote", "interaction", "missing", "binary", "time"])
def test_one_strong_cause_leaves_no_echo_in_its_neighbours(tmp_path, rng, cause):
    g, age, noise = background(rng, 12, 0.45), rng.normal(60, 10, N), rng.normal(size=N)
    g[1:6] = [proxy(rng, g[0], r) for r in (0.5, 0.7, 0.8, 0.9, 0.93)]
    traits, settings = {"y": 3 * g[0] + noise}, {}
    if cause == "heterozygote":
        traits = {"y": 2 * (g[0] == 1) + noise}
    elif cause == "interaction":
        traits = {"y": 0.1 * (age - 60) * (g[0] - 0.9) + noise}
    elif cause == "missing":
        g[0, :100] = np.nan
    elif cause == "binary":
        traits = {"y": (2 * g[0] + rng.logistic(size=N) > 2) * 1}
    else:  # The hazard ratio is large until time 1, and its inverse after.
        early, late = (rng.exponential(np.exp(sign * (g[0] - 0.9))) for sign in (-1, 1))
        traits = {"t": np.where(early < 0.5, early, 0.5 + late), "e": (noise < 1.5) * 1}
        settings = {"time": "t", "event": "e"}
    signals = scan(write_calls(tmp_path, g), traits, {"age": age}, **settings).signals
    assert signals["variant_id"].tolist() == ["v0"]
    models = {"missing": "additive", "binary": "additive", "time": "interaction"}
    assert signals["model"][0] == models.get(cause, cause)


def test_an_interaction_is_named_though_the_additive_part_fits_best(tmp_path, rng):
    g, age = background(rng), rng.normal(60, 10, N)
    sex = rng.choice(["male", "female"], N)
    traits = {
        "by_age": g[0] * (0.8 + 0.02 * (age - 60)) + rng.normal(size=N),
        "by_sex": g[0] * (0.6 + 0.4 * (sex == "male")) + rng.normal(size=N),
    }
    result = scan(write_calls(tmp_path, g), traits, {"age": age, "sex": sex})
    assert set(result.top_hits.query("rank == 1")["best_model"]) == {"additive"}
    by_age, by_sex = result.signals.itertuples()
    assert by_age.contrast.endswith("allele, per unit of age") and by_age.covariate == "age"
    assert by_sex.contrast.endswith("allele, in sex male against female")
    for signal, values in (by_age, age), (by_sex, sex == "male"):
        fit = ols(traits[signal.phenotype], age, sex == "male", g[0], g[0] * values)
        found, expected = [signal.ci_lower, signal.ci_upper], fit.conf_int()[-1]
        assert found == pytest.approx(expected, abs=0.3 * fit.bse[-1])


def test_an_all_or_none_trait_is_recessive_and_one_that_is_the_genotype_is_explained(tmp_path, rng):
    g = background(rng)
    g[1] = proxy(rng, g[0], 0.8)
    signals = scan(write_calls(tmp_path, g), {"albino": (g[0] == 2) * 1, "copy": g[0] / 2}).signals
    assert signals["variant_id"].tolist() == ["v0", "v0"]
    assert signals["model"].tolist() == ["recessive", "additive"]


def test_two_leads_with_one_id_get_different_labels(tmp_path, rng):
    g = background(rng, 4)
    prefix = write_calls(tmp_path, g, [5, 10**7, 5, 9], [1, 1, 2, 2], ["rs1", "rs1", "rs1", "rs2"])
    result = scan(prefix, {"y": 0.4 * g[:3].sum(axis=0) + rng.normal(size=N)})
    labels = result.top_hits.query("significant")["locus"]
    assert labels.nunique() == result.record.traits[0].n_loci == 3
    assert set(labels) == set(result.signals["signal"]) == set(result.signals["locus"])
    assert any(label.startswith("rs1@2:5:") for label in labels)


def test_split_has_loci_but_no_signals(tmp_path, rng):
    g = background(rng, 3)[:, :300]
    g[1] = g[0]
    result = scan(
        write_calls(tmp_path, g, [1, 10**7, 2 * 10**7]),
        {"y": 3 * g[0] + rng.normal(size=300)},
        method="split",
        out=tmp_path / "out",
    )
    assert result.record.traits[0].n_significant == 2 and result.record.traits[0].n_loci == 1
    assert result.signals.empty


def test_a_signal_does_not_borrow_the_interaction_of_a_linked_one(tmp_path, rng):
    g, age = background(rng), rng.normal(size=N)
    g[1] = proxy(rng, g[0], 0.7)
    y = g[0] * (0.8 + 0.17 * age) - 0.8 * g[1] + rng.normal(size=N)
    signals = scan(write_calls(tmp_path, g), {"y": y}, {"age": age}).signals.set_index("variant_id")
    assert signals["model"].to_dict() == {"v0": "interaction", "v1": "additive"}
    assert signals["beta_per_allele"]["v0"] == pytest.approx(0.8, abs=0.15)


def test_a_credible_set_holds_all_of_many_copies_beside_another_signal(tmp_path, rng):
    g = background(rng, 130)
    g[1:121] = proxy(rng, g[0], 0.5)
    signals = scan(write_calls(tmp_path, g), {"y": g[0] + 0.5 * g[1] + rng.normal(size=N)}).signals
    assert signals["credible_set_size"].tolist() == [1, 120]
