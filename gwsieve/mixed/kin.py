"""Pairs of close relatives, whose residuals may be more alike, or less, than a model expects.

Each sample is sketched by its signs along random directions of some markers. Two samples' signs
differ as often as their genotypes' angle is wide (Charikar 2002).
"""

from dataclasses import dataclass

import numpy as np

from gwsieve.arrays import Floats, Ints, Singles
from gwsieve.mixed.kin_kernels import TILE, Sketches, find_alike
from gwsieve.mixed.markers import Markers
from gwsieve.mixed.solvers import Space

_WORD, _WORDS = 64, 16
_BITS = _WORD * _WORDS
_PLAIN_Z = 4.75  # One in a million unrelated pairs passes.
_SURELY_CLOSE = 0.35  # Sibs pass, however few the markers.
# Past either limit, a random share of the samples stands for all, which keeps the time linear.
_MOST_CHOSEN, _MOST_PAIRS = 10_000, 1_000_000


@dataclass(frozen=True)
class Kin:
    """Pairs of samples. Summed over `weights`, they stand for every close pair in both orders."""

    first: Ints
    second: Ints
    weights: Floats

    def products(self, one: Singles, other: Singles) -> Floats:
        """Σ relationship·one[i]·other[j] over close relatives i and j, for each pair of rows."""
        rows = zip(one, other, strict=True)
        return np.array([a[self.first] * b[self.second] @ self.weights for a, b in rows])


def find_kin(
    markers: Markers, space: Space, axes: Singles, n_segments: float, rng: np.random.Generator
) -> Kin:
    """Those who are plainly alike beyond the orthonormal `axes`: some half-sibs, and all closer.

    The genome varies in `n_segments` independent stretches.
    """
    n_samples = len(space.places)
    order = rng.permutation(n_samples)
    sketches, left = _sketch(markers, space, axes, order, rng)
    noise = np.sqrt((np.pi**2 / 4 - 1) / _BITS + 1 / min(n_segments, _BITS))
    most_unlike = int(np.arccos(min(_PLAIN_Z * noise, _SURELY_CLOSE)) / np.pi * _BITS)
    chosen = np.arange(min(n_samples, _MOST_CHOSEN))
    while True:
        counts, pieces = zip(*markers.share_out(_pairs, chosen, sketches, most_unlike), strict=True)
        if sum(counts) <= _MOST_PAIRS:
            break
        chosen = chosen[: len(chosen) * _MOST_PAIRS // (2 * sum(counts))]
    pairs = np.vstack(pieces)
    first, second, unlike = pairs[pairs[:, 1] < n_samples].T
    share_found = 1 - (1 - max(len(chosen), 1) / n_samples) ** 2
    weights = np.cos(np.pi * unlike / _BITS) * left / share_found
    return Kin(order[np.r_[first, second]], order[np.r_[second, first]], np.tile(weights, 2))


def _pairs(chosen: Ints, sketches: Sketches, most_unlike: int) -> tuple[int, Ints]:
    """How many pairs these samples have and, unless those are too many, their rows."""
    pairs = np.empty((_MOST_PAIRS, 3), np.int64)
    count = find_alike(sketches, chosen, most_unlike, pairs)
    return count, pairs[: count if count <= _MOST_PAIRS else 0].copy()


def _sketch(
    markers: Markers, space: Space, axes: Singles, order: Ints, rng: np.random.Generator
) -> tuple[Sketches, float]:
    """Of the samples in this `order`. Also gives the share of variance that the axes leave."""
    usable, n_samples = np.flatnonzero(space.equal), len(space.places)
    # Common markers show relatives best, and markers far apart repeat each other least.
    usable = usable[space.equal[usable] <= np.quantile(space.equal[usable], 0.8)]
    spaced = usable[np.arange(_BITS) * len(usable) // _BITS]
    words, left = np.zeros((_WORDS, -(-n_samples // TILE) * TILE), np.uint64), 0.0
    for word in range(_WORDS):
        own = spaced[word::_WORDS]
        turn = np.linalg.qr(rng.normal(size=(_WORD, _WORD)))[0] * np.sqrt(space.equal[own])
        whole = turn.astype(np.float32) @ space.lower(markers.counts(own))
        beyond = whole - (whole @ axes.T) @ axes
        left += np.vdot(beyond, beyond) / np.vdot(whole, whole) / _WORDS
        signs = np.packbits((beyond > 0).T.copy(), axis=1).view(np.uint64)
        words[word, :n_samples] = signs[order, 0]
    return np.ascontiguousarray(words.reshape(_WORDS, -1, TILE).transpose(1, 0, 2)), float(left)
