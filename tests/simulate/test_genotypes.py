import numpy as np
import pytest
from scipy import stats

from gwsieve.genotypes.packing import unpack
from gwsieve.simulate.genotypes import linked_calls, random_calls


def draw(frequencies, n_samples, seed=0, **options):
    rng = np.random.default_rng(seed)
    return unpack(random_calls(rng, frequencies, n_samples, **options), n_samples)


@pytest.mark.parametrize("frequency", [0.03, 0.25, 1 / 3, 0.5, 0.8])
def test_classes_follow_hardy_weinberg_and_go_missing_at_random(frequency):
    calls = draw(np.full(200, frequency), 5_003, missing_rate=0.02)
    observed = np.bincount(np.nan_to_num(calls, nan=3).astype(int).ravel())
    expected = np.append(0.98 * stats.binom.pmf([0, 1, 2], 2, frequency), 0.02) * calls.size
    assert stats.chisquare(observed, expected).pvalue > 1e-3


def test_counts_of_a_very_rare_allele_are_binomial():
    counts = draw(np.full(2_000, 1e-4), 10_000).sum(axis=1).astype(int)
    chances = np.diff([0, *stats.binom.cdf(np.arange(6), 20_000, 1e-4), 1])
    assert stats.chisquare(np.bincount(counts.clip(max=6)), 2_000 * chances).pvalue > 1e-3


@pytest.mark.parametrize("axis", ["variants", "samples"])
def test_calls_are_uncorrelated(axis):
    calls = draw(np.full(300, 0.3), 300)
    r = np.corrcoef(calls, rowvar=axis == "variants")[np.triu_indices(300, 1)]
    assert stats.kstest((r + 1) / 2, stats.beta(149, 149).cdf).pvalue > 1e-3


def test_each_group_has_its_own_frequency():
    groups = np.random.default_rng(1).integers(3, size=30_001)
    (calls,) = draw([[0, 0.4, 1]], len(groups), groups=groups)
    assert (calls[groups == 0] == 0).all()
    assert calls[groups == 1].mean() / 2 == pytest.approx(0.4, abs=0.015)
    assert (calls[groups == 2] == 2).all()


def test_the_seed_decides_the_calls():
    assert (draw([0.5], 99, seed=1) == draw([0.5], 99, seed=1)).all()
    assert (draw([0.5], 99, seed=1) != draw([0.5], 99, seed=2)).any()


def test_linkage_fades_with_distance_and_keeps_the_frequencies():
    frequencies, positions = np.array([0.3, 0.3, 0.1]), np.array([1, 11, 100_000])
    calls = linked_calls(np.random.default_rng(0), frequencies, positions, 20_000, reach=1_000)
    assert calls.mean(axis=1) / 2 == pytest.approx(frequencies, abs=0.01)
    _, near, far = np.corrcoef(calls)[0]
    assert near > 0.85
    assert abs(far) < 0.03
