"""Krylov methods for V = I + K, where K = X·diag(v)·Xᵀ is never formed. `together` runs them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gwsieve.arrays import Floats, Ints, Singles
from gwsieve.mixed.markers import Markers
from gwsieve.mixed.passes import Steps

_MOST_ITERATIONS = 500
_SMALL_CHANGE = 0.1
_PLAINLY = 0.5  # Of the tolerance: the error, if a step shrinks it as the one before did.
_RANK_TOLERANCE = 1e-6  # Of a squared length: well over float32's rounding.


@dataclass(frozen=True)
class Space:
    """What a null model leaves of its samples' values, each scaled to unit variance.

    Attributes
    ----------
    places : int array
        The samples among the markers' `n_places`.
    spread : array
        The square root of each sample's variance, whose average is 1.
    basis : array, shape (columns, samples)
        Orthonormal rows that span the covariates, times `spread`.
    equal : array
        Variances that give each marker an equal share of K, and K a diagonal near 1.
    """

    places: Ints
    n_places: int
    spread: Singles
    basis: Singles
    equal: Singles

    @property
    def dimension(self) -> int:
        return len(self.places) - len(self.basis)

    def project(self, vectors: np.ndarray) -> Singles:
        vectors = np.asarray(vectors, np.float32)
        return vectors - (vectors @ self.basis.T) @ self.basis

    def orthonormal(self, vectors: Singles, others: Singles | None = None) -> Singles:
        """A basis of what `vectors` add to the orthonormal `others`, in their order if it can."""
        for _ in range(2):  # The second pass removes the first one's rounding.
            least = _RANK_TOLERANCE * np.vecdot(vectors, vectors).max(initial=0)
            if others is not None:
                vectors = vectors - (vectors @ others.T) @ others
            vectors = self.project(vectors)
            gram = (vectors @ vectors.T).astype(float)
            lengths, turns = np.linalg.eigh(gram)
            if (kept := lengths > least).all():
                mixing = np.linalg.inv(np.linalg.cholesky(gram))
            else:
                mixing = (turns[:, kept] / np.sqrt(lengths[kept])).T
            vectors = mixing.astype(np.float32) @ vectors
        return vectors

    def lift(self, vectors: Singles) -> Singles:
        """From this space to a value for each of the markers' samples."""
        lifted = np.zeros((*vectors.shape[:-1], self.n_places), np.float32)
        lifted[..., self.places] = self.project(vectors) * self.spread
        return lifted

    def lower(self, values: np.ndarray) -> Singles:
        """The transpose of `lift`."""
        return self.project(values.take(self.places, axis=-1) * self.spread)

    def sums(self, vector: Singles) -> Steps[Singles]:
        """Xᵀ·vector."""
        return (yield Markers.sums, self.lift(vector))

    def combination(self, effects: Singles) -> Steps[Singles]:
        """X·effects."""
        return self.lower((yield Markers.combinations, effects))

    def random(self, rng: np.random.Generator, count: int) -> Singles:
        """Vectors whose covariance is this space's identity."""
        return self.project(2 * rng.integers(2, size=(count, len(self.places)), dtype=np.int8) - 1)


class Ridge(NamedTuple):
    """The markers' effects, what they leave of a vector, and Xᵀ times that."""

    effects: Singles
    left: Singles
    scores: Singles


def solve(
    space: Space,
    variances: Singles,
    right: Singles,
    precondition: Callable[[Singles], Singles],
    tolerance: float,
    start: Ridge | None,
    scored: bool,
) -> Steps[Ridge]:
    """Fit `right` by ridge regression, which leaves V⁻¹·right, to about `tolerance` of its length.

    Conjugate gradients run on the markers' effects. There a preconditioner can allow for each
    marker's own variance, so the steps do not grow in number with the samples. Unless the fit is
    to be `scored`, a last step that plainly suffices is not checked, and the scores are empty.
    """
    if start is None:
        start = Ridge(np.zeros_like(variances), right, (yield from space.sums(right)))
    effects, left, scores = start
    if np.any((variances == 0) & (effects != 0)):
        effects = effects * (variances > 0)
        left = right - (yield from space.combination(effects))
        scores = yield from space.sums(left)
    penalties: np.ndarray = 1 / np.where(variances > 0, variances, np.inf)
    direction, size = np.zeros_like(effects), np.inf
    for _ in range(_MOST_ITERATIONS):
        gradient = scores - penalties * effects
        guess = precondition(gradient)
        earlier, size = size, float(guess @ gradient)
        if size <= (goal := tolerance**2 * float(left @ left)):
            return Ridge(effects, left, scores.copy())
        direction = guess + size / earlier * direction
        fitted = yield from space.combination(direction)
        step = size / float(fitted @ fitted + direction @ (penalties * direction))
        change = step * fitted
        effects, left = effects + step * direction, left - change
        if not scored and 0 < size * (size / earlier) < _PLAINLY**2 * goal:
            return Ridge(effects, left, scores[:0])
        if change @ change > _SMALL_CHANGE**2 * (left @ left):
            scores = yield from space.sums(left)
        else:  # Rounding `left` anew could hide the last steps.
            scores = scores - (yield from space.sums(change))
    raise ArithmeticError("The mixed model's equations did not converge.")


@dataclass(frozen=True)
class Krylov:
    """What Lanczos' method finds from a vector of this `length`: K, for equal variances, on a few
    orthonormal `vectors`. Those and their `sums`, Xᵀ times each, are kept only if asked for.
    """

    length: float
    tridiagonal: Floats
    vectors: list[Singles]
    sums: list[Singles]

    def quadrature(self) -> tuple[Floats, Floats]:
        """Nodes θ and weights w with vectorᵀf(K)·vector ≈ Σ w·f(θ)."""
        nodes, turns = np.linalg.eigh(self.tridiagonal)
        return nodes.clip(0), (self.length * turns[0]) ** 2

    def ridge(self, equal: Singles, ratio: float) -> Ridge:
        """The vector's rough fit for `ratio` times the equal variances, without another pass."""
        steps, start = ratio * self.tridiagonal[:, :-1], self.length * np.eye(len(self.sums))[0]
        shares = np.linalg.solve(np.eye(len(start) - 1) + steps[:-1], start[:-1])
        left, sums = (start - steps @ shares).astype(np.float32), np.array(self.sums)
        effects = equal * ((ratio * shares).astype(np.float32) @ sums[:-1])
        return Ridge(effects, left @ np.array(self.vectors), left @ sums)


class Lanczos:
    """Lanczos' method from one vector, which can be taken further. See `Krylov` for `keep`."""

    def __init__(self, space: Space, vector: Singles, keep: bool) -> None:
        self._space, self._keep, self._length = space, keep, float(np.linalg.norm(vector))
        self._earlier, self._next = np.zeros_like(vector), vector
        self._diagonal: list[float] = []
        self._beside = [self._length]  # The length of each vector before it is scaled.
        self._vectors: list[Singles] = []
        self._sums: list[Singles] = []

    def until(self, steepest: float, tolerance: float) -> Steps[Krylov]:
        """Until f = 1 / (1 + steepest·θ) is within `tolerance`: gentler functions are too."""
        most = min(_MOST_ITERATIONS, 2 * self._space.dimension)
        while len(self._diagonal) < most and not self._is_within(steepest, tolerance):
            yield from self._step()
        beside = self._beside[1:-1]
        tridiagonal = np.diag(self._diagonal) + np.diag(beside, -1) + np.diag(beside, 1)
        return Krylov(self._length, tridiagonal, self._vectors.copy(), self._sums.copy())

    def _step(self) -> Steps[None]:
        space, vector = self._space, self._next / self._beside[-1]
        sums = yield from space.sums(vector)
        if self._keep:
            self._vectors.append(vector)
            self._sums.append(sums.copy())
        product = yield from space.combination(space.equal * sums)
        product -= self._beside[-1] * self._earlier
        self._diagonal.append(float(product @ vector))
        self._earlier, self._next = vector, space.project(product - self._diagonal[-1] * vector)
        self._beside.append(float(np.linalg.norm(self._next)))

    def _is_within(self, steepest: float, tolerance: float) -> bool:
        """By the recurrence of conjugate gradients, whose residual bounds the error."""
        left, pivot, total = 1.0, np.inf, 0.0
        for diagonal, (before, after) in zip(self._diagonal, pairwise(self._beside), strict=True):
            pivot = 1 + steepest * diagonal - (steepest * before) ** 2 / pivot
            total += left**2 / pivot
            left *= steepest * after / pivot
        return left**2 < tolerance * total
