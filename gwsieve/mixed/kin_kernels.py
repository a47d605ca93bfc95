"""Finding samples whose sketches, a bit for each of many directions, mostly agree."""

import numpy as np
from numpy.typing import NDArray

from gwsieve.arrays import Ints
from gwsieve.kernels.compiling import kernel
from gwsieve.kernels.lanes import count_ones

type Sketches = NDArray[np.uint64]

TILE = 256  # Samples whose sketches stay in the first-level cache.


@kernel()
def find_alike(sketches: Sketches, chosen: Ints, most_unlike: int, pairs: Ints) -> int:
    """Fill rows of `pairs` with a chosen sample, a later one, and the bits in which they differ.

    `sketches` has shape (samples / TILE, words, TILE). Returns the number of pairs, which may be
    more than there is room for.
    """
    n_pairs, unlike = 0, np.empty(TILE, np.int64)
    own = np.empty((len(chosen), sketches.shape[1]), np.uint64)
    for index, sample in enumerate(chosen):
        own[index] = sketches[sample // TILE, :, sample % TILE]
    for tile in range(len(sketches)):
        for index, sample in enumerate(chosen):
            if tile < sample // TILE:
                continue
            unlike[:] = 0
            for word in range(0, sketches.shape[1], 2):
                one, two = own[index, word], own[index, word + 1]
                for other in range(TILE):
                    unlike[other] += count_ones(one ^ sketches[tile, word, other])
                    unlike[other] += count_ones(two ^ sketches[tile, word + 1, other])
            n_close = 0
            for other in range(TILE):
                n_close += unlike[other] <= most_unlike
            for other in range(TILE if n_close else 0):
                if unlike[other] <= most_unlike and tile * TILE + other > sample:
                    if n_pairs < len(pairs):
                        pairs[n_pairs] = sample, tile * TILE + other, unlike[other]
                    n_pairs += 1
    return n_pairs
