"""One trait in one set of samples: its fitted model, the filters, and either method's test."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from gwsieve.arrays import Bools, Bytes, Floats, Ints, Singles
from gwsieve.association.adjusted import Adjusted, adjust
from gwsieve.association.alleles import Filters, describe_alleles, tally_features
from gwsieve.association.crossfit import Crossfit
from gwsieve.association.genotype_rows import GenotypeRows
from gwsieve.association.null_model import covariate_basis, fit_null_model
from gwsieve.association.split import SplitTest
from gwsieve.sums.class_sums import ADDITIVE, ClassSums
from gwsieve.variables import Trait, Variable, design_matrix

Keys = NDArray[np.uint64]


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


class TraitTest:
    """Fits the null model. `columns` places the samples among the genotype file's `n_samples`.

    `first_half` is crossfit's split of the samples; `haploid` marks those who count half.

    Attributes
    ----------
    features : list of arrays
        What `test` needs the class sums of. A `Scanner` takes them over.
    redundant : tuple of str
        The covariate columns left out.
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
        self.columns, self.n_samples = columns, n_samples
        self._binary, self._filters = trait.kind == "binary", filters
        self.method: Crossfit | SplitTest
        if method == "crossfit":
            null = fit_null_model(trait, covariates, first_half, seed)
            self.method = Crossfit(null, columns, n_samples, hidden_sex)
            basis, scores, self.redundant = null.basis, self.method.take_scores(), null.redundant
        else:
            design = design_matrix(covariates, len(columns))
            self.method = SplitTest(trait.values, design.matrix, seed)
            basis, scores, self.redundant = covariate_basis(trait, design), [], design.redundant
        self._n_columns = len(basis)
        self.features = [*basis, *scores, *tally_features(trait, haploid)]

    def test(self, sums: ClassSums, genotypes: Bytes | Singles, keys: Keys | None) -> Tested:
        columns, failures = describe_alleles(sums, self._binary, self._filters)
        additive = adjust(sums, ADDITIVE, self._n_columns)
        failures["collinear"] = additive.collinear
        passed = np.flatnonzero(~np.any(list(failures.values()), axis=0))
        if len(passed):
            rows = GenotypeRows(genotypes, passed, self.columns, self.n_samples)
            if len(passed) < len(genotypes):
                sums, additive = sums.take(passed), additive.take(passed)
            for name, values in self._statistics(sums, additive, rows, keys).items():
                columns[name] = np.full(len(genotypes), np.nan)
                columns[name][passed] = values
            failures["fit_failed"] = np.isnan(columns["log_p"])
        return Tested(columns, failures)

    def _statistics(
        self, sums: ClassSums, additive: Adjusted, genotypes: GenotypeRows, keys: Keys | None
    ) -> dict[str, Floats]:
        if isinstance(self.method, Crossfit):
            found = self.method.test(sums, additive, genotypes)
        else:
            assert keys is not None
            pieces = [
                self.method.test(dosages, keys[genotypes.rows[piece]])
                for piece, dosages in genotypes.filled_pieces()
            ]
            found = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
        lost = np.isnan(found["log_p"] + found.get("beta", 0))
        return {name: np.where(lost, np.nan, values) for name, values in found.items()}
