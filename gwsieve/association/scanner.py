"""One trait in one set of samples, ready to test batches of variants by either method."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from gwsieve.arrays import Bools, Bytes, Floats, Ints, Singles
from gwsieve.association.adjusted import adjust
from gwsieve.association.alleles import Filters, describe_alleles, tally_features
from gwsieve.association.class_sums import ADDITIVE, ClassSums, FeatureRows
from gwsieve.association.crossfit import Crossfit
from gwsieve.association.genotype_rows import GenotypeRows
from gwsieve.association.null_model import covariate_basis, fit_null_model
from gwsieve.association.split import SplitTest
from gwsieve.variables import Trait, Variable, design_matrix

Keys = NDArray[np.uint64]

_SUMS_AT_ONCE = 2**17  # Variants times features: the algebra's arrays stay in cache.
_FEWEST_AT_ONCE = 2048  # The class-sum kernel builds its tables once for these.


@dataclass(frozen=True)
class Tested:
    """What became of consecutive variants.

    Attributes
    ----------
    columns : dict of float arrays
        Counts, and the method's statistics: NaN where not tested, and absent if none was.
    failures : dict of bool arrays
        By status, the variants that were not tested. The first that applies is the status.
    """

    columns: dict[str, Floats]
    failures: dict[str, Bools]


class Scanner:
    """Fits the null model. `columns` places the samples among the genotype file's `n_samples`.

    `first_half` is crossfit's split of the samples; `haploid` marks those who count half.
    """

    def __init__(
        self,
        trait: Trait,
        covariates: Sequence[Variable],
        columns: Ints,
        n_samples: int,
        *,
        first_half: Bools,
        haploid: Bools,
        method: Literal["crossfit", "split"] = "crossfit",
        seed: int = 0,
        filters: Filters = Filters(),  # noqa: B008 (frozen)
        hidden_sex: bool = False,
    ) -> None:
        self._columns, self._n_samples, self._filters = columns, n_samples, filters
        self._binary = trait.kind == "binary"
        self.method: Crossfit | SplitTest
        if method == "crossfit":
            null = fit_null_model(trait, covariates, first_half, seed)
            self.method = Crossfit(null, columns, n_samples, hidden_sex)
            basis, features, self.redundant = (
                null.basis,
                self.method.take_features(),
                null.redundant,
            )
        else:
            design = design_matrix(covariates, len(columns))
            basis, self.redundant = covariate_basis(trait, design), design.redundant
            self.method, features = SplitTest(trait.values, design.matrix, seed), list(basis)
        features += tally_features(trait, haploid)
        self._n_columns = len(basis)
        self._features = FeatureRows(features, columns, n_samples)
        self._step = max(_SUMS_AT_ONCE // len(features), _FEWEST_AT_ONCE)

    def test(self, genotypes: Bytes | Singles, keys: Keys | None = None) -> Tested:
        """Test each row of packed calls or dosages. `split` needs `keys` to draw its splits."""
        n_variants = len(genotypes)
        columns: dict[str, Floats] = defaultdict(lambda: np.full(n_variants, np.nan))
        failures: dict[str, Bools] = defaultdict(lambda: np.zeros(n_variants, bool))
        for piece in np.array_split(np.arange(n_variants), max(round(n_variants / self._step), 1)):
            sums = self._features.class_sums(genotypes[piece[0] : piece[-1] + 1])
            counts, failed = describe_alleles(sums, self._binary, self._filters)
            failed["collinear"] = adjust(sums, ADDITIVE, self._n_columns).collinear
            for name, values in counts.items():
                columns[name][piece] = values
            for name, marks in failed.items():
                failures[name][piece] = marks
            passed = np.flatnonzero(~np.any(list(failed.values()), axis=0))
            if len(passed):
                rows = GenotypeRows(genotypes, piece[passed], self._columns, self._n_samples)
                sums = sums if len(passed) == len(piece) else sums.take(passed)
                statistics = self._statistics(sums, rows, keys)
                lost = np.isnan(statistics["log_p"] + statistics.get("beta", 0))
                failures["fit_failed"][rows.rows] = lost
                for name, values in statistics.items():
                    columns[name][rows.rows] = np.where(lost, np.nan, values)
        return Tested(dict(columns), dict(failures))

    def _statistics(
        self, sums: ClassSums, genotypes: GenotypeRows, keys: Keys | None
    ) -> dict[str, np.ndarray]:
        if isinstance(self.method, Crossfit):
            return self.method.test(sums, genotypes)
        assert keys is not None
        pieces = [
            self.method.test(dosages, keys[genotypes.rows[piece]])
            for piece, dosages in genotypes.filled_pieces()
        ]
        return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
