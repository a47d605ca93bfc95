"""The published `split` test as a method of a scan."""

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from gwsieve.arrays import Floats
from gwsieve.association.adjusted import Adjusted
from gwsieve.association.adjustment import Adjustment
from gwsieve.association.genotype_rows import GenotypeRows, fill_missing
from gwsieve.association.method import Subjects
from gwsieve.association.split import SplitTest
from gwsieve.genotypes.regions import human_chromosome
from gwsieve.sums.class_sums import ClassSums


class SplitScan:
    """Gives `log_p`, `statistic`, `mse_null`, `mse_full` and `kappa`."""

    needs_sex = True
    learned: Floats | None = None
    genotypes_per_block: int | None = 500_000  # A few seconds of network fits.

    def __init__(self, subjects: Subjects, adjustment: Adjustment, seed: int) -> None:
        trait, design = subjects.trait, adjustment.design
        self._test = SplitTest(trait.values, design.matrix, seed)
        self.basis, self.redundant = adjustment.basis, design.redundant
        self.labels: dict[str, tuple[str, ...]] = {}
        note = f"For {trait.name}, a conservative chi-square tail replaced the normal one."
        self.notes: tuple[str, ...] = () if self._test.normal_tail else (note,)

    @classmethod
    def fit(
        cls, subjects: Subjects, adjustment: Adjustment, seed: int, learned: Floats | None = None
    ) -> SplitScan:
        return cls(subjects, adjustment, seed)

    def prepare(self) -> None:
        """There is nothing left to do."""

    def features(self) -> list[np.ndarray]:
        return list(self.basis)

    def test(
        self, sums: ClassSums, additive: Adjusted, genotypes: GenotypeRows
    ) -> dict[str, Floats]:
        keys = _split_keys(genotypes.batch.variants)[genotypes.rows]
        pieces = [
            self._test.test(fill_missing(dosages), keys[piece])
            for piece, dosages in genotypes.analysed_pieces()
        ]
        return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def _split_keys(variants: pa.Table) -> NDArray[np.uint64]:
    """Hash each variant's place and alleles, whichever way the file spells and orders them."""
    table = variants.to_pandas()
    alleles = table["effect_allele"].str.upper(), table["other_allele"].str.upper()
    in_order = alleles[0] <= alleles[1]
    identity = {
        "chromosome": table["chromosome"].map(human_chromosome),
        "position": table["position"],
        "first": alleles[0].where(in_order, alleles[1]),
        "second": alleles[1].where(in_order, alleles[0]),
    }
    return pd.util.hash_pandas_object(pd.DataFrame(identity), index=False).to_numpy()
