"""The scan's one pass over the genotypes, which gives their class sums."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from deflate import crc32

from gwsieve.arrays import Bools, Bytes, Floats, Ints, Singles
from gwsieve.kernels.lanes import LANES, row_values, zero_rows
from gwsieve.sums.call_sums_kernels import SPAN, STEPS, TABLE_ROWS, sum_calls, survey_calls
from gwsieve.sums.class_sums import ClassSums
from gwsieve.sums.dosage_sums_kernels import sum_dosages
from gwsieve.sums.layout_kernels import gather_planes, is_in_steps, largest_sums

_PANEL_WIDTHS = (2 * LANES, 3 * LANES)  # Wider rows would overflow the registers.
_DOSAGE_PROBES = 256


class FeatureRows:
    """Per-sample features, laid out for the kernels in the order of the genotype file.

    Samples outside the analysis are masked, so genotypes are never repacked.

    Parameters
    ----------
    features : sequence of arrays, each of shape (n_analysed,)
        The first is all ones.
    columns : int array, shape (n_analysed,)
        Each analysed sample's place among the file's `n_samples`.
    """

    def __init__(self, features: Sequence[np.ndarray], columns: Ints, n_samples: int) -> None:
        singles = [np.ascontiguousarray(feature, np.float32) for feature in features]
        self._totals = np.array([[feature.sum(dtype=float)] for feature in singles])
        # A feature that is mostly on one side, as a group's is, would overflow the integers.
        balanced = np.abs(self._totals[:, 0]) < len(columns) / 4
        stepped = balanced & [is_in_steps(feature) for feature in singles]
        order = np.argsort(stepped, kind="stable")
        self._places, self._columns, self._n_samples = np.argsort(order), columns, n_samples

        widths = _PANEL_WIDTHS if len(features) > LANES else (LANES,)
        self._width = min(widths, key=lambda width: -len(features) % width)
        shape = -(-len(features) // self._width), -(-n_samples // SPAN) * SPAN
        self._panels = zero_rows(shape, self._width)
        for panel, start in zip(self._values, range(0, len(order), self._width), strict=True):
            values = np.array([singles[k] for k in order[start : start + self._width]])
            panel[columns, : len(values)] = values.T
        self._short = self._fits_shorts(int(np.sum(~stepped)))
        used = np.zeros(shape[1], bool)
        used[columns] = True
        self._used = np.packbits(used, bitorder="little").view(np.uint64)
        interleaved = used.reshape(-1, 2, 32).transpose(0, 2, 1)
        self._used_interleaved = np.packbits(interleaved, bitorder="little").view(np.uint64)

    @property
    def _values(self) -> Singles:
        return row_values(self._panels)

    def _fits_shorts(self, n_floats: int) -> Bools:
        """By span of samples, the vectors that make 16-bit sums with the next one."""
        largest = np.hstack([largest_sums(panel) for panel in self._values])
        fits = largest.reshape(len(largest), -1, LANES).max(axis=2) * STEPS < 2**15
        first, stop = -(-n_floats // LANES), -(-len(self._totals) // LANES)
        short = np.zeros((len(fits), stop), bool)
        short[:, first : stop - 1] = fits[:, first : stop - 1] & fits[:, first + 1 : stop]
        return short

    def __setstate__(self, state: dict) -> None:
        """Unpickle with the rows aligned again."""
        self.__dict__.update(state, _panels=zero_rows(state["_panels"].shape, state["_width"]))
        self._values[:] = row_values(state["_panels"])

    def class_sums(self, genotypes: Bytes | Singles) -> ClassSums:
        """Sum the features over each variant's classes, from packed calls or dosages."""
        return next(self.class_sums_of(genotypes, [np.arange(len(self._totals))]))

    def class_sums_of(
        self, genotypes: Bytes | Singles, subsets: Sequence[Ints]
    ) -> Iterator[ClassSums]:
        """The same for each of some subsets of the features, from one pass."""
        packed = genotypes.dtype == np.uint8
        expected = -(-self._n_samples // 4) if packed else self._n_samples
        if genotypes.shape[1] != expected:
            raise ValueError(f"Genotype rows are {genotypes.shape[1]} wide, not {expected}.")
        shape = len(genotypes), 3 if packed else 5
        sums = np.zeros((*shape, len(self._panels), self._width))
        add_to = self._add_calls if packed else self._add_dosages
        flipped = add_to(np.ascontiguousarray(genotypes), sums)
        flat = sums.reshape(*shape, len(self._panels) * self._width)
        for features in subsets:
            planes = np.empty((shape[1], len(features), shape[0]))
            gather_planes(flat, self._places[features], planes)
            yield ClassSums(planes, self._totals[features], flipped)

    def _add_calls(self, calls: np.ndarray, sums: Floats) -> Bools:
        used = self._used_interleaved
        flipped, common = np.empty(len(calls), bool), np.empty((len(calls), 3), bool)
        survey_calls(calls, used, flipped, common)
        slots = np.where(common, common.cumsum().reshape(-1, 3) - 1, -1)
        table, partial = zero_rows((TABLE_ROWS,), LANES), zero_rows((2, int(common.sum())), LANES)
        vectors = self._values.view(table.dtype)
        sum_calls(
            calls, used, flipped, slots, self._panels, vectors, self._short, table, partial, sums
        )
        return flipped

    def _add_dosages(self, dosages: np.ndarray, sums: Floats) -> Bools:
        probes = self._columns[:: max(len(self._columns) // _DOSAGE_PROBES, 1)]
        flipped = np.nansum(dosages[:, probes] - 1, axis=1) > 0
        sum_dosages(dosages, self._used, flipped, self._panels, sums)
        return flipped


class SharedRows:
    """Several users' features in the same samples. One that they share is summed once."""

    def __init__(
        self, features: Iterable[Sequence[np.ndarray]], columns: Ints, n_samples: int
    ) -> None:
        shared: list[Singles] = []
        by_checksum: dict[int, int] = {}

        def place(feature: np.ndarray) -> int:
            single = np.ascontiguousarray(feature, np.float32)
            known = by_checksum.setdefault(crc32(single), len(shared))
            if known < len(shared) and np.array_equal(shared[known], single):
                return known
            shared.append(single)
            return len(shared) - 1

        self._places = [np.array(list(map(place, own))) for own in features]
        self._rows = FeatureRows(shared, columns, n_samples)

    def class_sums(self, genotypes: Bytes | Singles) -> Iterator[ClassSums]:
        """Each user's, in turn."""
        return self._rows.class_sums_of(genotypes, self._places)
