from fractions import Fraction
from math import factorial

import numpy as np
import pytest

from gwsieve.stats.hardy_weinberg import hardy_weinberg_p


def by_enumeration(one, het, other):
    minor, n = 2 * min(one, other) + het, one + het + other
    ways = {
        k: Fraction(
            2**k, factorial(k) * factorial((minor - k) // 2) * factorial(n - (minor + k) // 2)
        )
        for k in range(minor % 2, minor + 1, 2)
    }
    return float(sum(w for w in ways.values() if w <= ways[het]) / sum(ways.values()))


def test_p_values_equal_an_exact_enumeration():
    small = [(a, b, c) for a in range(12) for b in range(14) for c in range(12) if a + b + c]
    rng = np.random.default_rng(0)
    large = [rng.multinomial(300, rng.dirichlet([2, 6, 9])).tolist() for _ in range(60)]
    counts = [*small, *large, (168, 2, 188), (0, 400, 0), (1, 0, 900), (0, 30, 900)]
    expected = [by_enumeration(*row) for row in counts]
    assert hardy_weinberg_p(*np.transpose(counts)) == pytest.approx(expected, rel=1e-7, abs=0)


def test_a_p_value_is_never_zero_and_needs_a_genotype():
    extreme, empty = hardy_weinberg_p(*np.transpose([(10**5, 0, 10**5), (0, 0, 0)]))
    assert 0 < extreme < 1e-300 and np.isnan(empty)
