"""What the exports share: the order of their rows, tiny p-values, and a tabix index."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Ints
from gwsieve.atomic import atomic_write
from gwsieve.results.reader import ResultsReader

_ROWS_AT_ONCE = 1_000_000
_LAST_TABIX_POSITION = 2**29 - 1  # Longer chromosomes, such as wheat's, need a CSI index.
_SMALLEST_PLAIN_P = 1e-300


class Rows:
    """Some traits' results, for a file that is sorted by position if it is to be indexed.

    `rank` puts the chromosomes, as the results spell them, in order. By default they keep theirs.
    """

    def __init__(
        self,
        reader: ResultsReader,
        traits: Sequence[str],
        rank: Callable[[list[str]], Sequence[int]] = lambda names: range(len(names)),
    ) -> None:
        self._reader, self._traits = reader, traits
        places = pa.concat_tables(reader.tables(traits[0], ["chromosome", "position"]))
        chromosomes = places["chromosome"].cast(pa.string()).combine_chunks().dictionary_encode()
        ranks = np.array(rank(chromosomes.dictionary.to_pylist()), np.int64)[chromosomes.indices]
        self._positions = places["position"].to_numpy()
        self._keys: Ints = ranks << 32 | self._positions
        self.is_sorted = bool((np.diff(self._keys[ranks >= 0]) >= 0).all())

    def tables(self, out: Path) -> Iterator[pa.Table]:
        if not is_indexed(out) or (self.is_sorted and len(self._traits) == 1):
            for trait in self._traits:
                yield from self._reader.tables(trait)
            return
        order, n_traits = np.argsort(self._keys, kind="stable"), len(self._traits)
        step = max(_ROWS_AT_ONCE // n_traits, 1)
        for rows in np.split(order, range(step, len(order), step)):
            table = pa.concat_tables(self._reader.take(trait, rows) for trait in self._traits)
            yield table.take(np.arange(len(table)).reshape(n_traits, -1).T.ravel())

    def index(self, out: Path, chromosome_column: int) -> list[Path]:
        """Index `out`, if it is compressed. The position is in the column after the chromosome."""
        if not is_indexed(out):
            return []
        import pysam

        is_long = bool(self._positions.max() > _LAST_TABIX_POSITION)
        path, other = (Path(f"{out}.{end}") for end in ["tbi", "csi"][:: -1 if is_long else 1])
        other.unlink(missing_ok=True)
        with atomic_write(path) as temporary:
            pysam.tabix_index(
                str(out),
                force=True,
                seq_col=chromosome_column,
                start_col=chromosome_column + 1,
                end_col=chromosome_column + 1,
                meta_char="\t" if chromosome_column else "#",  # A trait's name may start with #.
                line_skip=1,
                index=str(temporary),
                csi=is_long,
            )
        return [path]


def is_indexed(out: Path) -> bool:
    return out.suffix == ".gz"


def additive_p(table: pa.Table) -> pa.Array:
    """`p_additive`; as text where one is too small for a float."""
    p = table["p_additive"].combine_chunks()
    is_tiny = pc.less(p, _SMALLEST_PLAIN_P).fill_null(False)
    if not pc.any(is_tiny).as_py():
        return p
    logs = (-table["neg_log10_p_additive"].filter(is_tiny).to_numpy()).tolist()
    texts = [f"{min(10 ** (log % 1), 9.99999):.6g}e{log // 1:.0f}" for log in logs]
    return pc.replace_with_mask(p.cast(pa.string()), is_tiny, pa.array(texts))
