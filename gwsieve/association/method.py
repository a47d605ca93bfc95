"""What a per-variant method is given, and what it must offer."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gwsieve.arrays import Bools, Floats, Ints
from gwsieve.association.adjusted import Adjusted
from gwsieve.association.adjustment import Adjustment
from gwsieve.association.genotype_rows import GenotypeRows
from gwsieve.sums.class_sums import ClassSums
from gwsieve.variables import Trait


@dataclass(frozen=True)
class Subjects:
    """A trait's samples. `columns` places them among the genotype file's `n_samples`.

    Attributes
    ----------
    first_half : bool array
        The split that cross-fitting uses.
    haploid : bool array
        Those whose doubled genotype counts as one allele.
    hidden_sex : bool
        The variants are on X or Y, and the samples' sex is unknown.
    """

    trait: Trait
    columns: Ints
    n_samples: int
    first_half: Bools
    haploid: Bools
    hidden_sex: bool = False


class Method(Protocol):
    """A fitted test of one trait. A new one is a module, and a line in `trait_test.METHODS`.

    Attributes
    ----------
    needs_sex : bool
        It cannot test X without the samples' sex.
    genotypes_per_block : int or None
        For a slow method, the size of a task.
    basis : float array, shape (n_columns, n_samples)
        Orthogonal rows of mean square 1 that span the constant and the covariates.
    redundant : tuple of str
        The covariate columns left out.
    learned : float array or None
        With this, `fit` gives the same test again, far sooner.
    labels : dict
        For each column of codes that `test` gives, their texts.
    notes : tuple of str
        Where it departs from its plain form, in sentences for the report.
    """

    needs_sex: bool
    genotypes_per_block: int | None
    basis: Floats
    redundant: tuple[str, ...]
    learned: Floats | None
    labels: dict[str, tuple[str, ...]]
    notes: tuple[str, ...]

    @classmethod
    def fit(
        cls, subjects: Subjects, adjustment: Adjustment, seed: int, learned: Floats | None = None
    ) -> Method: ...

    def prepare(self) -> None:
        """Do now whatever the first `test` would."""

    def features(self) -> list[np.ndarray]:
        """What `test` needs the class sums of, the basis first."""

    def test(
        self, sums: ClassSums, additive: Adjusted, genotypes: GenotypeRows
    ) -> dict[str, Floats]:
        """Give `log_p` and the method's other columns, for variants that passed the filters."""
