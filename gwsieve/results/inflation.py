"""How inflated each part of a scan's test is."""

from statistics import NormalDist

import numpy as np

from gwsieve.genetic_models import MODELS
from gwsieve.results.reader import ResultsReader

_LEVEL = 0.05  # A combination of tests is calibrated from here down, and not at the median.
_LEAST_TESTS = 1_000


def part_inflation(reader: ResultsReader, trait: str) -> dict[str, float]:
    """The factor on χ² that would give each part its share of p-values under 0.05."""
    parts = [part for part in MODELS if f"p_{part}" in reader.schema.names]
    counts = np.zeros((len(parts), 2))
    for table in reader.tables(trait, [f"p_{part}" for part in parts]):
        for count, column in zip(counts, table.columns, strict=True):
            count += np.sum(column.to_numpy() < _LEVEL), len(column) - column.null_count
    score = NormalDist().inv_cdf
    return {
        part: round((score(_LEVEL / 2) / score((small + 0.5) / (tested + 1) / 2)) ** 2, 3)
        for part, (small, tested) in zip(parts, counts.tolist(), strict=True)
        if tested >= _LEAST_TESTS
    }
