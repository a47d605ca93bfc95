"""Places throughout the genotype files, at each of which a few variants can be read quickly."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, groupby

from gwsieve.genotypes.fetch import Source
from gwsieve.genotypes.protocol import Divisible


class Places:
    """A place is a block, or a slice of one that can be divided. They are in the files' order."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        sizes = (s.block.n_slices if isinstance(s.block, Divisible) else 1 for s in sources)
        self._starts = list(accumulate(sizes, initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, place: int) -> Source:
        index = bisect_right(self._starts, place) - 1
        source = self._sources[index]
        if isinstance(source.block, Divisible):
            return Source(source.block.slice(place - self._starts[index]), source.sample_set)
        return source

    def file_ends(self) -> list[int]:
        """The first and the last place of each file."""
        files = groupby(self._sources, lambda source: source.block.path)
        cuts = [self._starts[cut] for cut in accumulate(len(list(blocks)) for _, blocks in files)]
        return sorted({0, *cuts[:-1], *(cut - 1 for cut in cuts)})
