"""Fitting the leave-one-chromosome-out mixed model, for several traits on shared passes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from gwsieve.arrays import Floats, Singles
from gwsieve.kernels.lanes import LANES
from gwsieve.mixed.axes import Axes, axes_needed, rough_axes
from gwsieve.mixed.markers import Markers
from gwsieve.mixed.model import MixedModel
from gwsieve.mixed.panel import Kinship, Panel
from gwsieve.mixed.passes import Steps, together, together_by_key
from gwsieve.mixed.solvers import Krylov, Lanczos, Ridge, Space, solve
from gwsieve.mixed.variances import Spectrum, adapt_variances

_NEGLIGIBLE_INFLATION = 0.002
# Quadrature goes on to the next of these ratios, h² / (1 − h²), if a trait's is over the last.
_TOLERANCE_AT_RATIO = {0.25: 2e-4, 1.0: 2e-4, 4.0: 1e-3}
# With only one, what the whole genome's fit saw of a chromosome would add 2% to a χ² of 30.
_ROUNDS = 2
_LEAST_GAIN = 20.0  # In log likelihood. Linked markers count their evidence several times.
_ROUND_TOLERANCE, _TOLERANCE = 0.1, 0.015
_FINE_TOLERANCE = 0.003  # Where a few axes hold much of each variant, errors gather on them too.
_PROBE_TOLERANCE = 0.07  # The error of xᵀV⁻¹x is its square.
_MOST_PRECONDITIONING_AXES = 64
_PROBED_VALUES, _MOST_PROBES = 15_000, 8  # Samples times probes sets the noise of a trace.


@dataclass(frozen=True)
class WorkingTrait:
    """A null model's fit, in the samples of `panel`.

    `variance` is that of each `residual`, up to a factor. `basis` has a row for each covariate.
    `common` spans all but a few of them, and traits that have the same share some of the work.
    """

    panel: Panel
    basis: Floats
    residual: Floats
    variance: Floats
    common: Floats | None = None


def fit_mixed_models(
    traits: Sequence[WorkingTrait], equal_variances: bool = False
) -> list[tuple[float, MixedModel | None]]:
    """Give each trait's heritability and, unless it would change nothing, its model.

    The traits have the same markers, but no trait's fit depends on the others.
    """
    markers, fits = traits[0].panel.markers, [_Fit(trait) for trait in traits]
    _estimate_heritabilities(markers, fits)
    heritable = [fit for fit in fits if fit.inflation > _NEGLIGIBLE_INFLATION]
    for fit in heritable:
        fit.prepare_solves()
    adapting = [fit for fit in heritable if fit.panel.has_many_segments and not equal_variances]
    adapting = list(compress(adapting, together(markers, map(_Fit.try_adapting, adapting))))
    together(markers, (fit.adapt(row) for fit in adapting for row in fit.rows))
    solved = together_by_key(markers, {fit: fit.final_solves() for fit in heritable})
    return [(fit.heritability, fit.model(solved[fit]) if fit in solved else None) for fit in fits]


def _estimate_heritabilities(markers: Markers, fits: Sequence[_Fit]) -> None:
    runs: dict[Kinship | _Fit, list[Lanczos]] = {
        fit: [Lanczos(fit.space, fit.response, keep=True)] for fit in fits
    }
    runs |= {kinship: _probes(kinship) for kinship in {fit.kinship for fit in fits}}
    for ratio, tolerance in _TOLERANCE_AT_RATIO.items():
        wanted = [key for fit in fits for key in (fit, fit.kinship)]
        steps = {key: [run.until(ratio, tolerance) for run in runs[key]] for key in wanted}
        found = together_by_key(markers, steps)
        for fit in fits:
            fit.estimate_heritability(found[fit][0], found[fit.kinship])
        fits = [fit for fit in fits if fit.ratio > ratio]


def _n_probes(space: Space) -> int:
    return min(-(-_PROBED_VALUES // len(space.places)), _MOST_PROBES)


def _probes(kinship: Kinship) -> list[Lanczos]:
    """They show K's spectrum, which a trait's few rows of its own do not change."""
    space, rng = kinship.space, np.random.default_rng([kinship.seed, 4])
    probes = space.random(rng, min(8 * _n_probes(space), 2 * LANES) - 1)
    return [Lanczos(space, probe, keep=False) for probe in probes]


class _Fit:
    """One trait's fit, between the passes. V = I + X·diag(variances)·Xᵀ, in its `space`."""

    def __init__(self, trait: WorkingTrait) -> None:
        self.panel, self.markers = trait.panel, trait.panel.markers
        self.rng = np.random.default_rng(self.panel.seed)
        self.space = space = self.panel.space(trait.basis, trait.variance)
        self.response = space.project(trait.residual / trait.residual.std() / space.spread)
        self.unit = trait.residual.std() / trait.variance.mean()
        common = trait.basis if trait.common is None else trait.common
        self.kinship = self.panel.kinship(common, trait.variance)
        self.used = space.equal > 0
        self.rows = range(self.markers.chromosomes[-1] + 2)
        spreads = 1 / np.where(self.used, space.equal * self.used.sum(), 1)
        self.squares = (space.dimension * spreads).astype(np.float32)

    def estimate_heritability(self, own: Krylov, probes: list[Krylov]) -> None:
        self.krylov, (nodes, weights) = own, own.quadrature()
        self.spectrum = Spectrum.pooled([run.quadrature() for run in probes], self.space.dimension)
        self.heritability = self.spectrum.heritability(nodes, weights)
        self.ratio = self.heritability / (1 - self.heritability)
        self.genetic = (
            self.ratio * np.sum(weights / (1 + self.ratio * nodes)) / self.space.dimension
        )
        self.inflation = self.heritability * self.spectrum.variance()

    def prepare_solves(self) -> None:
        """K's leading axes speed the solves. Enough of them tell each variant's ratio too."""
        self.n_axes = axes_needed(self.spectrum, self.ratio)
        equal, is_many = self.space.equal, self.n_axes > LANES
        axes = self._rough_axes(equal, _MOST_PRECONDITIONING_AXES) if is_many else self.kinship.axes
        self.axes = axes.standing_out(equal)
        self._start_from(equal * np.float32(self.ratio), self.krylov.ridge(equal, self.ratio))
        del self.krylov  # Its vectors are large.

    def _start_from(self, variances: Singles, solution: Ridge) -> None:
        """Start each chromosome's fit from the whole genome's, which is the last row."""
        self.solutions = [solution] * len(self.rows)
        self.variances = np.empty((len(self.rows), len(variances)), np.float32)
        for row in self.rows:
            others = self.used & (self.markers.chromosomes != row)
            # The others stand in for this chromosome's share of the relatives' likeness.
            self.variances[row] = variances * others * (self.used.sum() / max(others.sum(), 1))

    def _solve(
        self, row: int, right: Singles, tolerance: float, start: Ridge | None, scored: bool
    ) -> Steps[Ridge]:
        variances = self.variances[row]
        precondition = self.axes.preconditioner(variances, self.squares)
        return (
            yield from solve(self.space, variances, right, precondition, tolerance, start, scored)
        )

    def try_adapting(self) -> Steps[bool]:
        """Let the markers' variances differ, if the data speak for that."""
        whole = self.rows[-1]
        gain, variances = yield from self._round(whole)
        if gains := gain >= _LEAST_GAIN:
            self.variances[whole] = variances
            yield from self._solve_roughly(whole)  # Else each row would repeat these steps.
        self._start_from(self.variances[whole], self.solutions[whole])
        return gains

    def adapt(self, row: int) -> Steps[None]:
        for _ in range(_ROUNDS):
            _, self.variances[row] = yield from self._round(row)

    def _solve_roughly(self, row: int) -> Steps[Ridge]:
        steps = self._solve(row, self.response, _ROUND_TOLERANCE, self.solutions[row], scored=True)
        self.solutions[row] = yield from steps
        return self.solutions[row]

    def _round(self, row: int) -> Steps[tuple[float, Singles]]:
        """Solve roughly, and give `adapt_variances` for that."""
        solution, used = (yield from self._solve_roughly(row)), self.variances[row] > 0
        scale = np.sqrt(self.space.equal[used] * np.float32(self.used.sum() / used.sum()))
        gain, relative = adapt_variances(
            self.spectrum,
            self.variances[row][used] / scale**2,
            solution.effects[used] / scale,
            solution.scores[used] * scale,
            float(solution.left @ solution.left),
            self.genetic,
        )
        variances = np.zeros(len(used), np.float32)
        variances[used] = relative * scale**2
        return gain, variances

    def final_solves(self) -> list[Steps[Singles]]:
        """The residual without each chromosome, then V⁻¹ of some markers and of some noise."""
        n_probes, tolerance = _n_probes(self.space), _FINE_TOLERANCE if self.n_axes else _TOLERANCE
        chosen = np.sort(self.rng.choice(np.flatnonzero(self.used), 12 + 3 * n_probes))
        # Weighted as a variant is: the scan's own variance already follows the samples' weights.
        noise = self.space.project(self.space.random(self.rng, 2 * n_probes) * self.space.spread)
        probes = np.vstack([self.space.lower(self.markers.counts(chosen)), noise])
        self.probes = probes / np.linalg.norm(probes, axis=1, keepdims=True).clip(1e-3)
        self.probe_rows = np.r_[self.markers.chromosomes[chosen], np.full(len(noise), -1)]

        def left(row: int, right: Singles, tolerance: float, start: Ridge | None) -> Steps[Singles]:
            return (yield from self._solve(row, right, tolerance, start, scored=False)).left

        starts, self.solutions = self.solutions, []  # Each is freed as its solve ends.
        return [left(row, self.response, tolerance, starts[row]) for row in self.rows] + [
            left(row, probe, _PROBE_TOLERANCE, None)
            for row, probe in zip(self.probe_rows, self.probes, strict=True)
        ]

    def model(self, lefts: list[Singles]) -> MixedModel:
        space, is_marker = self.space, self.probe_rows >= 0
        solved = space.project(np.array(lefts))
        solutions, probed = np.split(solved, [len(self.rows)])
        forms = np.vecdot(self.probes, probed)
        kept = np.vecdot(solutions, solutions) / (solutions @ self.response).astype(float)
        # Fitted variances also fit some noise. What V⁻¹ keeps of fresh noise sets the scale right.
        scales = (kept[-1] / kept / forms[~is_marker].mean()).astype(np.float32)

        halves = [self._axes_without(half) for half in (0, 1)]
        inverses = [scales[r] * halves[r % 2].inverse(self.variances[r]) for r in self.rows]
        unexplained = outside = 1e-3  # So that a ratio of 1 serves where the axes leave nothing.
        for row, probe, form in zip(self.probe_rows[is_marker], self.probes, forms, strict=False):
            along = halves[row % 2].vectors @ probe
            unexplained += scales[row] * form - along @ inverses[row] @ along
            outside += probe @ probe - along @ along
        usual = float(unexplained / outside)
        average = np.mean(scales[self.probe_rows[is_marker]] * forms[is_marker])
        excess = self._excess(solutions, self.probes[~is_marker], probed[~is_marker])
        # A variance that is too small does more harm, so a narrowing counts by half.
        widening = 1 + np.maximum(excess, excess / 2).clip(-average / 2) / average
        first = [space.spread, space.basis] if self.n_axes else []
        features = [np.vstack([*first, axes.vectors]) * space.spread for axes in halves]
        # Without what a sample's own residual adds to its prediction, that could be out of sample.
        own = kept[:, None] / (kept[:, None] + (1 - kept[:, None]) * space.spread**2)
        left = (self.response - solutions / own) / space.spread
        predictions = (left * self.unit).astype(np.float32)
        return MixedModel(predictions, kept, usual, features, inverses, widening.tolist())

    def _excess(self, solutions: Singles, noise: Singles, solved: Singles) -> Floats:
        """What close relatives add to each solution's ratio, beyond what V expects of them.

        They may share a home, or more than the markers show. `solved` is V⁻¹ times `noise`.
        """
        kin, spread, forms = self.panel.kin, self.space.spread, np.vecdot(noise, solved)
        scored = solutions * spread
        found = kin.products(scored, scored) / np.vecdot(scored, scored)
        # The noise's own likeness is chance, so it is taken off.
        expected = kin.products((solved - forms[:, None] * noise) * spread, noise / spread)
        return found - expected.sum() / forms.sum()

    def _axes_without(self, half: int) -> Axes:
        if not self.n_axes:
            return Axes(self.axes.vectors[:0], self.axes.loadings[:0])
        variances = self.space.equal * (self.markers.chromosomes % 2 != half)
        return self._rough_axes(variances, self.n_axes)

    def _rough_axes(self, variances: Singles, count: int) -> Axes:
        vectors = rough_axes(self.markers, self.space, variances, count, self.rng)
        return Axes.of(self.markers, self.space, vectors)
