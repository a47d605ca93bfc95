"""Carriers and two hits, against plain NumPy and small cases."""

import numpy as np
import pytest

from gwsieve.genotypes.packing import pack, pack_codes
from gwsieve.sets.carriers import CarrierFinder
from gwsieve.sets.two_hits import find_two_hits


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("packed", [True, False])
def test_carriers_are_those_of_the_minor_allele_in_the_analysed_samples(seed, packed):
    rng = np.random.default_rng(seed)
    n_samples = int(rng.integers(30, 300))
    frequencies = rng.choice([0, 0.02, 0.08, 0.5, 0.95, 1], (60, 1))
    dosages = rng.binomial(2, frequencies, (60, n_samples)).astype(np.float32)
    dosages[rng.random(dosages.shape) < rng.choice([0, 0.05, 0.3], (60, 1))] = np.nan
    columns = rng.permutation(n_samples)[: n_samples * 3 // 4]
    ploidy = rng.choice([1, 2], len(columns))
    finder = CarrierFinder(columns, n_samples, ploidy == 1, max_maf=0.1, geno=0.1)
    variants, missing = finder.find(pack(dosages) if packed else dosages)
    for row, copies in enumerate(dosages[:, columns]):
        called = ~np.isnan(copies)
        frequency = np.average(copies[called], weights=ploidy[called]) / 2
        minor = np.nan_to_num(2 - copies if frequency > 0.5 else copies)
        passes = 0 < min(frequency, 1 - frequency) <= 0.1 + 1e-9 and np.mean(~called) <= 0.1
        assert (variants.carriers.dense(row, len(columns)) == minor * passes).all()
        assert (np.isnan(missing.dense(row, len(columns))) == ~called & passes).all()
        assert variants.count[row] == minor @ ploidy / 2 * passes


def test_more_carriers_than_one_buffer_holds_are_all_found():
    calls = np.zeros((700, 4000))
    calls[:, :1900] = 1
    variants, _ = CarrierFinder(np.arange(4000), 4000, np.zeros(4000, bool), 0.5).find(pack(calls))
    assert (variants.carriers.samples.reshape(700, 1900) == np.arange(1900)).all()


def test_poorly_imputed_dosages_are_left_out():
    dosages = np.zeros((2, 1000), np.float32)
    dosages[0, :10], dosages[1, :100] = 0.95, 0.095
    finder = CarrierFinder(np.arange(1000), 1000, np.zeros(1000, bool), 0.01, min_info=0.5)
    assert finder.find(dosages)[0].count == pytest.approx([9.5, 0])


def two_hits(rows, phases=None):
    def padded(texts):
        return np.array([[int(digit) for digit in text.ljust(40, "0")] for text in texts], np.uint8)

    finder = CarrierFinder(np.arange(40), 40, np.zeros(40, bool), 0.5)
    variants, _ = finder.find(pack(padded(rows)), phases and pack_codes(padded(phases)))
    found = find_two_hits(variants, np.array([0, len(rows)]), np.arange(len(rows)), 40)
    return sorted(found.samples.tolist())


def test_two_hits_are_homozygotes_and_carriers_of_two_variants():
    assert two_hits(["2111000", "0100111", "0100000"]) == [0, 1]


def test_phased_alleles_must_be_in_trans():
    assert two_hits(["111111000", "111000111"], ["112111000", "120000111"]) == [1, 2]


def test_phase_follows_the_minor_allele():
    major = "11" + "2" * 38
    assert two_hits(["11", major], ["11", "12"]) == [0]


def test_unphased_variants_that_travel_together_are_one_hit():
    assert two_hits(["111111000", "111000000", "000001111"]) == [5]
