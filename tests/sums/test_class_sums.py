"""The class-sum kernels against plain float64 NumPy."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gwsieve.genotypes.packing import pack
from gwsieve.sums.feature_rows import FeatureRows
from gwsieve.sums.layout_kernels import in_steps

CODINGS = [(1, 2), (1, 1), (0, 1), (1, 0)]


@st.composite
def studies(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_samples = draw(st.one_of(st.integers(1, 200), st.sampled_from([1024, 1025, 8193, 9007])))
    columns = rng.permutation(n_samples)[: max(int(n_samples * draw(st.floats(0.3, 1))), 1)]
    n_features = draw(st.sampled_from([1, 7, 16, 40, 48, 90]))
    features = np.vstack([np.ones(len(columns)), rng.normal(size=(n_features - 1, len(columns)))])
    stepped = 1 + np.flatnonzero(rng.random(n_features - 1) < draw(st.sampled_from([0, 0.7, 1])))
    features[stepped, rng.integers(len(columns), size=len(stepped))] *= draw(
        st.sampled_from([1, 100])
    )
    features[stepped] = in_steps(features[stepped], rng.random(len(columns)))
    frequencies = rng.choice(
        [0, 0.001, 0.02, 0.3, 0.5, 0.8, 0.999, 1], (draw(st.integers(1, 9)), 1)
    )
    dosages = rng.binomial(2, frequencies, (len(frequencies), n_samples)).astype(np.float32)
    missing_rates = rng.choice([0, 0.01, 0.3, 1], (len(dosages), 1))
    dosages[rng.random(dosages.shape) < missing_rates] = np.nan
    return rng, FeatureRows(list(features), columns, n_samples), features, columns, dosages


def assert_matches_numpy(sums, features, dosages):
    minor = np.where(sums.flipped[:, None], 2 - dosages.astype(float), dosages)
    called = ~np.isnan(minor)
    np.testing.assert_array_equal(sums.called(), called.sum(axis=1))
    for coding in CODINGS:
        x = np.where(called, np.interp(minor, [0, 1, 2], [0, *coding]), 0)
        x = called * (x - (x.sum(axis=1) / called.sum(axis=1).clip(1))[:, None])
        close = {"rtol": 2e-5, "atol": 2e-5 * np.sqrt(x.shape[1])}
        np.testing.assert_allclose(sums.centred(coding, slice(None)), features @ x.T, **close)
        squares = sums.centred_squares(coding, slice(None))
        np.testing.assert_allclose(squares, features @ x.T**2, **close)


@given(studies())
def test_sums_of_packed_calls_match_numpy(study):
    _, rows, features, columns, dosages = study
    assert_matches_numpy(rows.class_sums(pack(dosages)), features, dosages[:, columns])


@given(studies())
def test_sums_of_dosages_match_numpy(study):
    rng, rows, features, columns, dosages = study
    noise = rng.normal(0, 0.2, dosages.shape) * (rng.random(dosages.shape) < 0.5)
    dosages = (dosages + noise).clip(0, 2).astype(np.float32)
    assert_matches_numpy(rows.class_sums(dosages), features, dosages[:, columns])


@given(studies())
def test_a_variants_sums_do_not_depend_on_its_neighbours_or_spare_bits(study):
    _, rows, _, _, dosages = study
    calls = pack(dosages)
    together = rows.class_sums(calls).planes
    if spare := -dosages.shape[1] % 4:
        calls[:, -1] |= 0xAA << (8 - 2 * spare) & 0xFF
    alone = pickle.loads(pickle.dumps(rows)).class_sums(calls[-1:]).planes
    np.testing.assert_array_equal(alone, together[:, :, -1:])


def test_rows_of_the_wrong_width_never_reach_a_kernel():
    with pytest.raises(ValueError, match="2 wide, not 3"):
        FeatureRows([np.ones(9)], np.arange(9), 9).class_sums(np.zeros((1, 2), np.uint8))


@pytest.mark.parametrize("size", [0.5, 1, 2, 4, 300])
def test_sums_of_steps_are_exact_up_to_and_past_what_sixteen_bits_hold(size):
    rng = np.random.default_rng(0)
    signs = np.where(np.arange(1_024) // rng.choice([1, 64, 128], (64, 1)) % 2, -1, 1)
    features = np.vstack([np.ones(1_024), size * signs - rng.integers(2, size=(64, 1)) / 256])
    calls = np.vstack([np.ones(1_024), signs > 0, rng.integers(2, size=(9, 1_024))])
    sums = FeatureRows(list(features), np.arange(1_024), 1_024).class_sums(pack(calls))
    np.testing.assert_allclose(sums.planes[0], features @ calls.T, rtol=0, atol=0.1 * (size > 4))


def test_rounding_to_steps_favours_no_group():
    values = np.repeat([-0.3, 0.001, 1.7], 100_000).astype(np.float32)
    rounded = in_steps(values[None], np.random.default_rng(0).random(len(values), np.float32))
    assert (rounded - values).reshape(3, -1).mean(axis=1) == pytest.approx(0, abs=3e-5)
