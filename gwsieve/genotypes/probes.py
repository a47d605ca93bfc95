"""A few variants' genotypes from each chromosome whose name leaves its kind in doubt.

Files hold one chromosome after another, so bisection finds them without reading the rest.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gwsieve.arrays import Bools, Ints, Singles
from gwsieve.errors import InputError
from gwsieve.genotypes.fetch import Source
from gwsieve.genotypes.packing import unpack
from gwsieve.genotypes.places import Places
from gwsieve.genotypes.protocol import Batch
from gwsieve.genotypes.regions import encode_chromosomes

_SAMPLES = 4096
_VARIANTS_PER_VISIT = 48
_VARIANTS_WANTED = 128
_MOST_VISITS = 1000  # An assembly of thousands of scaffolds has only its largest looked at.
_SPREAD = (4, 2, 6, 1, 3, 5, 7)  # Eighths of the way along a chromosome.

type InDoubt = Callable[[str, Collection[str]], bool]  # Is this name, beside the others seen?


@dataclass(frozen=True)
class Probe:
    """Some variants of one chromosome, in up to a few thousand samples.

    Attributes
    ----------
    dosages, haploid : arrays of shape (n_variants, n_samples)
        As in a `Batch`, but unpacked.
    lacks_ploidy : bool
        Whether the file has dosages here without saying who is haploid.
    """

    positions: Ints
    dosages: Singles
    haploid: Bools
    sex: NDArray[np.int8]
    lacks_ploidy: bool


def probe_chromosomes(
    sources: Sequence[Source], sexes: Sequence[NDArray[np.int8]], in_doubt: InDoubt
) -> tuple[set[str], dict[str, Probe]]:
    """The names seen, and a probe of each that is `in_doubt`. `sexes` is by set of samples."""
    walk = _Walk(Places(sources), sexes, in_doubt)
    gaps = deque(pairwise(walk.places.file_ends()))
    for place in walk.places.file_ends()[::-1]:
        walk.visit(place)
    while gaps and len(walk.visited) < _MOST_VISITS:
        low, high = gaps.popleft()
        if high - low > 1 and walk.may_hide_a_doubt(low, high):
            walk.visit(middle := (low + high) // 2)
            gaps += [(middle, high), (low, middle)]
    for name in [name for name in walk.found if in_doubt(name, walk.names)]:
        places = [place for place, names in walk.visited.items() if name in names]
        for eighths in _SPREAD:
            n_variants = sum(len(piece.positions) for _, piece in walk.found[name])
            if eighths == _SPREAD[0] or n_variants < _VARIANTS_WANTED:
                walk.visit(min(places) + (max(places) - min(places)) * eighths // 8)
    doubted = [name for name in walk.found if in_doubt(name, walk.names)]
    return walk.names, {name: _join(walk.found[name]) for name in doubted}


class _Walk:
    """The chromosomes at each place that was visited, and what was read of the doubtful ones."""

    def __init__(
        self, places: Places, sexes: Sequence[NDArray[np.int8]], in_doubt: InDoubt
    ) -> None:
        self.places, self._sexes, self._in_doubt = places, sexes, in_doubt
        self.names: set[str] = set()
        self.visited: dict[int, list[str]] = {}
        self.found: dict[str, list[tuple[int, Probe]]] = defaultdict(list)

    def may_hide_a_doubt(self, low: int, high: int) -> bool:
        if not (self.visited[low] and self.visited[high]):
            return True
        before, after = self.visited[low][-1], self.visited[high][0]
        if before.isdecimal() and after.isdecimal() and int(before) < int(after):
            return self._in_doubt(after, self.names)
        return before != after

    def visit(self, place: int) -> None:
        if place in self.visited or len(self.visited) >= _MOST_VISITS:
            self.visited.setdefault(place, [])
            return
        source = self.places[place]
        seen, tables_with = self.visited.setdefault(place, []), Counter[str]()

        def select(variants: pa.Table) -> Bools:
            names, codes = encode_chromosomes(variants)
            seen.extend(names)
            self.names.update(names)
            chosen = np.zeros(len(variants), bool)
            for code, name in enumerate(names[:_MOST_VISITS]):
                if self._in_doubt(name, self.names):
                    rows = np.flatnonzero(codes == code)
                    count = max(_VARIANTS_PER_VISIT >> tables_with[name], 1)
                    chosen[rows[np.arange(1, 2 * count, 2) * len(rows) // (2 * count)]] = True
                    tables_with[name] += 1
            return chosen

        with suppress(InputError):  # The scan reports a fault, unless the variant is left out.
            for batch in source.block.read(select):
                self._keep(batch, source.sample_set)

    def _keep(self, batch: Batch, sample_set: int) -> None:
        sex = self._sexes[sample_set]
        step = -(-len(sex) // _SAMPLES)
        samples = np.flatnonzero(np.arange(len(sex)) // 4 % step == 0)

        def of_samples(packed: np.ndarray) -> Singles:
            return unpack(packed[:, ::step], len(samples))

        genotypes = batch.genotypes
        dosages = of_samples(genotypes) if genotypes.dtype == np.uint8 else genotypes[:, samples]
        haploid = np.zeros(dosages.shape, bool)
        if batch.haploid is not None:
            haploid = batch.haploid[:, samples // 4] >> 2 * (samples % 4) & 1 > 0
        names, codes = encode_chromosomes(batch.variants)
        positions = batch.variants["position"].to_numpy().astype(np.int64)
        for code, name in enumerate(names):
            rows = codes == code
            probe = Probe(
                positions[rows], dosages[rows], haploid[rows], sex[samples], batch.lacks_ploidy
            )
            self.found[name].append((sample_set, probe))


def _join(found: Sequence[tuple[int, Probe]]) -> Probe:
    """One probe, of the set of samples that has the most variants there."""
    sizes: Counter[int] = Counter()
    for sample_set, probe in found:
        sizes[sample_set] += len(probe.positions)
    probes = [probe for sample_set, probe in found if sample_set == sizes.most_common(1)[0][0]]
    return Probe(
        np.concatenate([probe.positions for probe in probes]),
        np.concatenate([probe.dosages for probe in probes]),
        np.concatenate([probe.haploid for probe in probes]),
        probes[0].sex,
        any(probe.lacks_ploidy for probe in probes),
    )
