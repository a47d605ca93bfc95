"""Ancestry in the markers: principal components, and a check for where no model can be fitted."""

import numpy as np

from gwsieve.arrays import Floats, Ints
from gwsieve.kernels.lanes import LANES
from gwsieve.mixed.axes import leading_axes
from gwsieve.mixed.panel import Panel
from gwsieve.stats.regressions import project_off
from gwsieve.variables import root_mean_square

_COMPONENT_STEPS, _SPARE_COMPONENTS = 10, 6
_PLAIN_TREND = 20.0  # A χ² with one degree of freedom.
_HARMLESS = 0.005  # Added to the mean χ².
_STANDS_OUT = 2.0  # An eigenvalue, over the least of the leading ones or over what chance gives.
_TINY = 1e-30
_LOCAL_SHARE = 0.25  # Of a component's squared loadings, on one chromosome beyond its due.
_MARKERS_PER_END = 256


def principal_components(panel: Panel, count: int) -> Floats:
    """Up to `count` components of the standardised markers, each of variance 1."""
    markers, space, rng = panel.markers, panel.space(), np.random.default_rng(panel.seed)
    block = -(-(count + _SPARE_COMPONENTS) // LANES) * LANES
    values, vectors = leading_axes(markers, space, space.equal, count, block, _COMPONENT_STEPS, rng)
    vectors = vectors[values > 1e-4]
    signs = np.where(np.sum(vectors**3, axis=1, keepdims=True) < 0, -1, 1)
    return signs * vectors * np.sqrt(len(panel.places))


def ancestry_trends(panel: Panel, common: Floats, basis: Floats, residual: Floats) -> Floats:
    """The leading axes, beyond the rows `common`, along which what `basis` leaves changes enough.

    An environment that follows ancestry can be far stronger than the markers' variances allow
    for, and it changes a binary trait's variance. An axis that mostly one chromosome makes could be
    a locus, and is passed over.
    """
    markers, kinship = panel.markers, panel.kinship(common)
    space, axes = kinship.space, kinship.axes
    left = project_off(basis, axes.vectors)
    chi_squares = (left @ residual) ** 2 / (left**2 @ residual**2 + _TINY)
    sizes = axes.sizes(space.equal)
    # Along a large axis, a trend too weak to show any heritability would still inflate a scan.
    harmful = sizes * chi_squares > _HARMLESS * len(residual)
    stands_out = sizes > _STANDS_OUT * sizes.min(initial=panel.largest_by_chance)
    trends = stands_out & (harmful | (chi_squares > _PLAIN_TREND))
    # Any other axis may be the markers' chance, along which a polygenic trait changes too.
    trends |= chi_squares > _PLAIN_TREND * (1 + sizes)
    due = np.bincount(markers.chromosomes) / len(markers)
    for axis, loadings in enumerate(axes.loadings):
        shares = np.bincount(markers.chromosomes, loadings**2 * space.equal)
        trends[axis] &= np.all(shares <= (due + _LOCAL_SHARE) * shares.sum())
    return axes.vectors[trends].astype(float)


def shared_likeness(panel: Panel, basis: Floats, ends: tuple[Ints, Ints]) -> tuple[float, float]:
    """How far samples who are alike at one set of markers are alike at another, unlinked one.

    It is Σ A·B over pairs of different samples, divided by n, for the two sets' relationship
    matrices without what `basis` explains. A scan of a trait with heritability h² would have a
    mean χ² near 1 plus h² times it. Also returns its standard error for unrelated samples.
    """
    chosen = [end[:: -(-len(end) // _MARKERS_PER_END)] for end in ends]
    n_samples, sets = len(panel.places), []
    for own in chosen:
        counts = panel.markers.counts(own)[:, panel.places]
        adjusted = np.array([project_off(basis, row.astype(float)) for row in counts], np.float32)
        spreads = root_mean_square(adjusted)
        adjusted *= ((spreads > 0.1) / np.maximum(spreads, 0.1))[:, None]
        sets.append(adjusted / np.float32(np.sqrt(max(int(np.sum(spreads > 0.1)), 1))))

    def overlap(one: np.ndarray, other: np.ndarray) -> float:
        diagonals = np.einsum("ms,ms->s", one, one) @ np.einsum("ms,ms->s", other, other)
        return float(np.sum((one @ other.T).astype(float) ** 2) - diagonals) / n_samples

    first, last = sets
    # Taking off the covariates alone makes samples a little alike.
    excess = overlap(first, last) - len(basis) / (n_samples - len(basis))
    return excess, np.sqrt(2 * abs(overlap(first, first) * overlap(last, last))) / n_samples
