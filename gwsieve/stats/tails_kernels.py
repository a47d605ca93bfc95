"""Tail probabilities in natural logs: normal and saddlepoint."""

import math

import numpy as np

from gwsieve.arrays import Floats, Ints
from gwsieve.kernels.compiling import kernel
from gwsieve.stats.permutation_kernels import permutation_tail

# Up to this |z|, log p / |z| is a polynomial to 1e-13, which is far cheaper than erfc.
_CENTRAL = 3.0
_NODES = (1 + np.cos(np.pi * (np.arange(19) + 0.5) / 19)) / 2
_SLOPES = [math.log(math.erfc(z / math.sqrt(2))) / z for z in _CENTRAL * _NODES]
_CENTRAL_SLOPE = np.linalg.solve(np.vander(_NODES - 0.5), _SLOPES)

_LEAST_SHARE = 0.25  # Of the level, for the shorter tail of a skewed score.
_EXACT_UNDER, _EXACT_FROM_Z = math.log(0.0015), 3.0  # One-sided; no decision rests on the rest.
_AGREEING = 1.05  # A z further above its plain score has a variance that permuting ignores.
_CROWDED = 0.05  # From there, replacement matters.
_STEEP = 0.5  # From there, a total must not exceed the plain score: the tail would magnify that.


@kernel(error_model="numpy")
def log_normal_tail(z: float) -> float:
    if z < 30:
        return math.log(0.5 * math.erfc(z / math.sqrt(2)))
    return -0.5 * z * z - math.log(z * math.sqrt(2 * math.pi)) + math.log1p(3 / z**4 - 1 / z**2)


@kernel(error_model="numpy")
def bin_ordered(ordered: Floats, n_by_value: int, bins: Floats) -> None:
    """Fill zero `bins` with standardised means and counts. Those not cut by value go by rank."""
    n = len(ordered)
    low, high = [math.copysign(math.sqrt(abs(ordered[end])), ordered[end]) for end in (0, -1)]
    roots = np.linspace(low, high, n_by_value)
    by_rank = n / (1 + float(n) ** np.linspace(-1, 1, bins.shape[1] - n_by_value))
    is_start = np.zeros(n + 1, np.bool_)
    for start in np.searchsorted(ordered, roots[1:] * np.abs(roots[1:])):
        is_start[min(start, n - 1)] = True
    for rank in by_rank:
        is_start[min(int(np.rint(rank)), n - 1)] = True
    is_start[0] = is_start[n] = True
    edges, mean, squares = np.flatnonzero(is_start), ordered.mean(), 0.0
    for b in range(len(edges) - 1):
        bins[0, b], bins[1, b] = (
            ordered[edges[b] : edges[b + 1]].mean() - mean,
            edges[b + 1] - edges[b],
        )
        squares += bins[1, b] * bins[0, b] ** 2
    bins[0, len(edges) - 1 :] = bins[0, len(edges) - 2]
    bins[0] /= math.sqrt(squares / n)


@kernel(error_model="numpy")
def _fill_row(tables: Floats, bins: Floats, table: int, row: int) -> None:
    """Threads that fill a row at once write the same numbers."""
    t = tables[table, row, 0]
    edge, n_samples, total, first, second = bins[table, 0, -1 if t > 0 else 0], 0.0, 0.0, 0.0, 0.0
    for b in range(bins.shape[2]):
        count, gap = bins[table, 1, b], bins[table, 0, b] - edge
        term = count * math.exp(t * gap)
        n_samples, total = n_samples + count, total + term
        first, second = first + term * gap, second + term * gap * gap
    tables[table, row, 1] = math.log(total / n_samples) + t * edge
    tables[table, row, 2] = edge + first / total
    tables[table, row, 3] = second / total - (first / total) ** 2


@kernel(inline="always")
def _row(tables: Floats, bins: Floats, table: int, row: int) -> tuple:
    """A tuple, since counting the references to a view would cost more than the arithmetic."""
    if math.isnan(tables[table, row, 1] + tables[table, row, 2] + tables[table, row, 3]):
        _fill_row(tables, bins, table, row)
    return (
        tables[table, row, 0],
        tables[table, row, 1],
        tables[table, row, 2],
        tables[table, row, 3],
    )


@kernel(error_model="numpy")
def _cgf_of_sum(
    t: float, values: Floats, counts: Floats, tables: Floats, bins: Floats, which: Ints
) -> tuple:
    """Σ count·K(t·value) and two derivatives, by cubic interpolation in the table."""
    cgf = slope = curvature = 0.0
    for index in range(len(values)):
        value, count, table = values[index], counts[index], which[index]
        if count <= 0:
            continue
        at = min(max(t * value, tables[table, 0, 0]), tables[table, -1, 0])
        beyond = t * value - at  # Past its table, K goes on in a straight line.
        cell, stride = 0, tables.shape[1] // 2
        while stride:  # The table has 2^k + 1 rows.
            cell += stride * (tables[table, np.uint64(cell + stride), 0] <= at)
            stride >>= 1
        left, right = _row(tables, bins, table, cell), _row(tables, bins, table, cell + 1)
        step = right[0] - left[0]
        b = (at - left[0]) / step
        a = 1 - b
        wa, wb, da, db = a * a * (1 + 2 * b), b * b * (1 + 2 * a), a * a * b, -b * b * a
        cgf += count * (wa * left[1] + wb * right[1] + step * (da * left[2] + db * right[2]))
        first = wa * left[2] + wb * right[2] + step * (da * left[3] + db * right[3])
        cgf += count * first * beyond
        slope += count * value * first
        second = a * (a - 2 * b) * left[3] + b * (b - 2 * a) * right[3]
        second += 6 * a * b * (right[2] - left[2]) / step
        curvature += count * value * value * max(second, 0.0) * (beyond == 0)
    return cgf, slope, curvature


@kernel(error_model="numpy")
def _reach(sign: float, values: Floats, counts: Floats, tables: Floats, which: Ints) -> float:
    """The tilt at which the class that carries most of the variance leaves its table."""
    main = 0
    for c in range(len(values)):
        if counts[c] * values[c] ** 2 > counts[main] * values[main] ** 2:
            main = c
    return abs(tables[which[main], -1 if sign * values[main] > 0 else 0, 0] / values[main])


@kernel(error_model="numpy")
def _saddlepoint(
    total: float,
    variance: float,
    values: Floats,
    counts: Floats,
    tables: Floats,
    bins: Floats,
    which: Ints,
) -> tuple[float, float, float]:
    """The log chance that the sum lies beyond `total`, Chernoff's bound on it, and the tilt."""
    sign, target = math.copysign(1.0, total), abs(total)
    reach = _reach(sign, values, counts, tables, which)
    low, high = 0.0, reach * (1 + 1e-10)  # The reach itself is tried before any halving.
    t = min(target / variance, reach)
    for _ in range(60):
        cgf, slope, curvature = _cgf_of_sum(sign * t, values, counts, tables, bins, which)
        chernoff, gap, spread = cgf - t * target, target - sign * slope, math.sqrt(curvature)
        if abs(gap) < 1e-5 * spread and chernoff < 0:
            w = math.sqrt(-2 * chernoff)
            log_p = log_normal_tail(w + math.log(t * spread / w) / w)
            return min(log_p, chernoff), chernoff, sign * t
        low, high = (t, high) if gap > 0 else (low, t)
        if high - low <= 1e-9 * high:
            break
        t = min(t + gap / max(curvature, 1e-300), reach)
        if not low < t < high:
            t = 0.5 * (low + high)
    chernoff = min(chernoff, 0.0)  # At the edge of what the residuals can sum to.
    return chernoff, chernoff, sign * t


@kernel(error_model="numpy")
def _crowding(
    t: float, values: Floats, counts: Floats, tables: Floats, bins: Floats, which: Ints
) -> float:
    """How far from once the tilted classes would draw the least or the greatest residual."""
    least, greatest, column = 0.0, 0.0, bins[which[0]]
    for c in range(len(values)):
        cgf = _cgf_of_sum(t, values[c : c + 1], counts[c : c + 1], tables, bins, which)[0]
        if counts[c] > 0:
            least += counts[c] * math.expm1(t * values[c] * column[0, 0] - cgf / counts[c])
            greatest += counts[c] * math.expm1(t * values[c] * column[0, -1] - cgf / counts[c])
    return max(abs(least), abs(greatest)) / column[1].sum()


@kernel(error_model="numpy")
def saddlepoint_tails(
    z: Floats,
    scores: Floats,
    values: Floats,
    counts: Floats,
    tables: Floats,
    which: Ints,
    bins: Floats,
    log_p: Floats,
) -> None:
    """Overwrite `log_p` with two-sided tails; see `Cumulants.log_p`."""
    for test in range(len(z)):
        variance = 0.0
        for index in range(values.shape[1]):
            variance += counts[test, index] * values[test, index] ** 2
        total = z[test] * math.sqrt(variance)
        classes = values[test], counts[test], tables, bins, which[test]
        near, chernoff, t = _saddlepoint(total, variance, *classes)
        far = _saddlepoint(-total, variance, *classes)[0]
        share = min(max(1 / (1 + math.exp(far - near)), _LEAST_SHARE), 1 - _LEAST_SHARE)
        small = near < _EXACT_UNDER or abs(z[test]) > _EXACT_FROM_Z
        if small and abs(total) < _AGREEING * abs(scores[test]):
            crowding = _crowding(t, *classes)
            if crowding > _CROWDED:
                if crowding > _STEEP:
                    total = math.copysign(min(abs(total), abs(scores[test])), total)
                reach = _reach(math.copysign(1.0, t), *classes[:3], which[test])
                column = bins[which[test, 0]]
                deviate, bound = permutation_tail(total, t, reach, *classes[:2], column)
                if not math.isnan(bound):
                    near = min(chernoff, bound, log_normal_tail(deviate) if deviate > 0 else 0.0)
        log_p[test] = min(near - math.log(share), 0.0)


@kernel(error_model="numpy")
def normal_tails(z: Floats, log_p: Floats) -> None:
    """Overwrite the flat `log_p` with two-sided tails."""
    for test in range(len(z)):
        size, slope = abs(z[test]), 0.0
        for power in range(len(_CENTRAL_SLOPE)):
            slope = slope * (size / _CENTRAL - 0.5) + _CENTRAL_SLOPE[power]
        log_p[test] = size * slope
    for test in range(len(z)):
        if abs(z[test]) > _CENTRAL:
            log_p[test] = math.log(2) + log_normal_tail(abs(z[test]))
