"""Pairs of close relatives, whose residuals may be more alike, or less, than a model expects.

Each sample is sketched by its signs along random directions of some markers. Two samples' signs
differ as often as their genotypes' angle is wide (Charikar 2002).
"""

from dataclasses import dataclass

import numpy as np

from gwsieve.arrays import Floats, Ints, Singles
from gwsieve.mixed.kin_kernels import TILE, find_alike
from gwsieve.mixed.markers import Markers
from gwsieve.mixed.solvers import Space

_WORD, _MOST_WORDS = 64, 16
_PLAIN_Z = 4.75  # One in a million unrelated pairs passes.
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


def find_kin(markers: Markers, space: Space, axes: Singles, rng: np.random.Generator) -> Kin:
    """Those who are plainly alike beyond the orthonormal `axes`: half-sibs mostly, and closer."""
    n_samples, usable = len(space.places), np.flatnonzero(space.equal)
    # Common markers show relatives best, and markers far apart repeat each other least.
    usable = usable[space.equal[usable] <= np.quantile(space.equal[usable], 0.75)]
    n_words = min(len(usable) // (2 * _WORD) * 2, _MOST_WORDS)
    if not n_words:
        return Kin(np.zeros(0, int), np.zeros(0, int), np.zeros(0))
    spaced = usable[np.arange(n_words * _WORD) * len(usable) // (n_words * _WORD)]
    words, left = np.zeros((n_words, -(-n_samples // TILE) * TILE), np.uint64), 0.0
    for word in range(n_words):
        own = spaced[word::n_words]
        turn = np.linalg.qr(rng.normal(size=(_WORD, _WORD)))[0] * np.sqrt(space.equal[own])
        whole = turn.astype(np.float32) @ space.lower(markers.counts(own))
        beyond = whole - (whole @ axes.T) @ axes
        left += np.vdot(beyond, beyond) / np.vdot(whole, whole) / n_words
        bits = np.packbits(beyond > 0, axis=0)
        words[word, :n_samples] = np.ascontiguousarray(bits.T).view(np.uint64)[:, 0]
    sketches = np.ascontiguousarray(words.reshape(n_words, -1, TILE).transpose(1, 0, 2))

    n_bits, chosen = n_words * _WORD, rng.permutation(n_samples)[:_MOST_CHOSEN]
    most_unlike = int((n_bits - _PLAIN_Z * np.sqrt(n_bits)) / 2)
    pairs = np.empty((_MOST_PAIRS, 3), np.int64)
    while (n_pairs := find_alike(sketches, chosen, most_unlike, pairs)) > _MOST_PAIRS:
        chosen = chosen[: len(chosen) * _MOST_PAIRS // (2 * n_pairs)]
    first, second, unlike = pairs[:n_pairs][pairs[:n_pairs, 1] < n_samples].T
    relationships = np.cos(np.pi * unlike / n_bits) * left
    return Kin(first, second, relationships * n_samples / max(len(chosen), 1))
