"""What the resampling tests share: kernel features of the covariates, and the p-value."""

from collections.abc import Callable, Sequence

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.stats.quadratic import whitener
from gwsieve.table_tests.statistics.features import row_chunks
from gwsieve.variables import Variable, standardise

type Progress = Callable[[int, int], None]
type Kernel = Callable[[Floats, Floats, Floats], Floats]

MAX_LANDMARKS = 256


def landmark_features(
    variables: Sequence[Variable], kernel: Kernel, rng: np.random.Generator
) -> Floats:
    """Centred rows whose inner products are the kernel's (Nyström's method).

    They are exact up to MAX_LANDMARKS distinct rows. `kernel` takes the squared distances between
    two sets of points and each set's squared norms. A point has the standardised numbers and an
    indicator of each level.
    """
    values = [v.values if v.levels else standardise(v.values) for v in variables]
    points = np.column_stack(values)
    norms = np.sum(np.where([v.levels is None for v in variables], points**2, 1), axis=1)
    landmarks = np.sort(np.unique(points, axis=0, return_index=True)[1])
    if len(landmarks) > MAX_LANDMARKS:
        landmarks = rng.choice(landmarks, MAX_LANDMARKS, replace=False)

    def to_landmarks(rows: slice | np.ndarray) -> Floats:
        squared = np.zeros((len(norms[rows]), len(landmarks)))
        for variable, column in zip(variables, values, strict=True):
            difference = column[rows, None] - column[landmarks]
            squared += 2.0 * (difference != 0) if variable.levels else difference**2
        return kernel(squared, norms[rows, None], norms[landmarks])

    root = whitener(to_landmarks(landmarks))
    features = np.vstack([to_landmarks(rows) @ root for rows in row_chunks(len(points))])
    features -= features.mean(axis=0)
    return features


def resampled_pvalue(
    observed: float, resample: Callable[[], float], resamples: int, progress: Progress | None
) -> float:
    """The share of statistics, the observed one among them, that are at least as large."""
    as_large = 1
    for done in range(1, resamples + 1):
        as_large += resample() >= observed * (1 - 1e-9)  # Rounding must not break a tie.
        if progress is not None:
            progress(done, resamples)
    return float(as_large / (resamples + 1))
