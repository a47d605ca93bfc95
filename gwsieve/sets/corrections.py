"""What missing calls and relatives do to the scores of sparse rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwsieve.arrays import Floats, Ints


@dataclass(frozen=True)
class Corrections:
    """Each array has an entry for every row.

    Attributes
    ----------
    shifts : float array, shape (n_rows, n_directions)
        What the missing calls add to the scores, once filled.
    inflation : float array
        The called samples' residual variance over the model's. It is over 1 where, say, only
        controls are missing.
    lone : float array
        The share of the alleles whose carriers are taken to have no relative among the others.
    doubt : float
        The shifts' standard error, as a share of them.
    """

    shifts: Floats
    inflation: Floats
    lone: Floats
    doubt: float = 0.0

    @classmethod
    def stack(cls, pieces: Sequence[Corrections]) -> Corrections:
        return cls(
            np.vstack([piece.shifts for piece in pieces]),
            np.hstack([piece.inflation for piece in pieces]),
            np.hstack([piece.lone for piece in pieces]),
        )

    def summed(self, starts: Ints, members: Ints, weights: Floats, counts: Floats) -> Corrections:
        """Those of sums of rows, none of them empty. `counts` are the members' alleles."""
        if self.shifts.any():
            shifts = np.add.reduceat(self.shifts[members] * weights[:, None], starts[:-1])
        else:
            shifts = np.zeros((len(starts) - 1, self.shifts.shape[1]))
        terms = np.array([self.inflation[members], self.lone[members]]) * counts
        means = np.add.reduceat(terms, starts[:-1], axis=1) / np.add.reduceat(counts, starts[:-1])
        return Corrections(shifts, *means)
