import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

from gwsieve.association.split import SplitTest
from gwsieve.variables import standardise

N = 401
KEYS = np.arange(12, dtype=np.uint64)


@pytest.fixture
def study():
    rng = np.random.default_rng(0)
    covariates = standardise(rng.normal(size=(N, 2)))
    y = 1000 + 30 * (np.sin(covariates[:, 0]) + rng.normal(size=N))
    return y, covariates, rng.binomial(2, 0.4, (len(KEYS), N)).astype(float)


def test_parts_without_covariates_follow_from_group_means(study):
    y, covariates, dosages = study
    test = SplitTest(y, covariates[:, :0], 0)
    parts = test.test(dosages, KEYS)
    for key, dosage in enumerate(dosages):
        first, second = test.halves(key)
        assert len(first) == len(second) == len({*first, *second}) / 2 == N // 2
        groups = [y[second][dosage[second] == copies] for copies in range(3)]
        within = sum(len(group) * group.var() for group in groups) / len(second)
        assert parts["mse_null"][key] == pytest.approx(y[first].var(), rel=1e-6)
        assert parts["mse_full"][key] == pytest.approx(within, rel=1e-4)
        assert parts["kappa"][key] == pytest.approx(np.var((y - y[first].mean()) ** 2), rel=1e-4)


def test_statistic_and_p_follow_from_the_reported_parts(study):
    y, covariates, dosages = study
    parts = SplitTest(y, covariates, 0).test(dosages, KEYS)
    expected = np.sqrt(N // 2 / (2 * parts["kappa"])) * (parts["mse_null"] - parts["mse_full"])
    np.testing.assert_allclose(parts["statistic"], expected)
    np.testing.assert_allclose(parts["log_p"], stats.norm.logsf(expected))


def test_every_sample_is_as_likely_to_fall_in_either_half(study):
    test = SplitTest(*study[:2], 0)
    counts = np.bincount(np.concatenate([test.halves(key)[0] for key in range(2000)]))
    assert stats.kstest((counts - 2000 * 200 / N) / np.sqrt(500), "norm").pvalue > 0.001


def test_the_split_changes_with_key_and_seed(study):
    y, covariates, dosages = study
    same = np.tile(dosages[0], (len(KEYS), 1))
    found = [SplitTest(y, covariates, seed).test(same, KEYS)["statistic"] for seed in (0, 1)]
    assert len(np.unique(found)) == 2 * len(KEYS)


@pytest.mark.parametrize("blur", [0, 0.3])
def test_swapping_alleles_or_storing_in_float32_changes_no_bit(study, blur):
    y, covariates, calls = study
    noise = np.random.default_rng(1).normal(scale=blur, size=calls.shape)
    dosages = np.clip(calls + noise, 0, 2).round(5)
    swapped = 2 - dosages
    for rows in (dosages, swapped):
        rows[:, 0] = rows[:, 1:].mean(axis=1)  # A missing call.
    test = SplitTest(y, covariates, 0)
    expected = test.test(dosages, KEYS)["statistic"]
    for other in (swapped, swapped.astype(np.float32), np.asfortranarray(dosages)):
        np.testing.assert_array_equal(test.test(other, KEYS)["statistic"], expected)


def test_batches_threads_and_pickling_change_no_bit(study):
    y, covariates, dosages = study
    test = SplitTest(y, covariates, 0)
    copy = pickle.loads(pickle.dumps(test))
    with ThreadPoolExecutor(3) as pool:
        alone = pool.map(lambda row: copy.test(dosages[[row]], KEYS[[row]])["statistic"], range(12))
    np.testing.assert_array_equal(np.concatenate([*alone]), test.test(dosages, KEYS)["statistic"])
    assert test.test(dosages[:0], KEYS[:0])["log_p"].shape == (0,)


def test_a_large_heterozygote_effect_is_found(study):
    y, covariates, dosages = study
    parts = SplitTest(y + 150 * (dosages[0] == 1), covariates, 0).test(dosages, KEYS)
    assert parts["statistic"][0] > 5 > parts["statistic"][1:].max()


def test_hundreds_of_indicators_give_no_false_hits(study, caplog):
    y, _, dosages = study
    cages = standardise(np.eye(200)[np.arange(N) % 200, 1:])
    parts = SplitTest(y, cages, 0).test(dosages, KEYS)
    assert (parts["log_p"] > np.log(0.01)).all()
    assert "so many categories" in caplog.text


def test_a_balanced_binary_trait_gives_true_hits_and_no_false_ones(study, caplog):
    _, covariates, dosages = study
    cases = 1.0 * (stats.rankdata(dosages[0] + covariates[:, 0] / 2) > N / 2)
    log_p = SplitTest(cases, covariates[:, :0], 0).test(dosages, KEYS)["log_p"]
    assert log_p[0] < np.log(1e-8)
    assert (log_p[1:] > np.log(0.001)).all()
    assert "binary" in caplog.text


def test_a_constant_trait_is_a_failed_fit(study):
    _, covariates, dosages = study
    assert np.isnan(SplitTest(np.ones(N), covariates[:, :0], 0).test(dosages, KEYS)["log_p"]).all()
