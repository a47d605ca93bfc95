"""The samples that one trait is analysed in."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gwsieve.arrays import Bools, Ints
from gwsieve.genotypes.protocol import UNKNOWN_SEX, Samples
from gwsieve.variables import Taken, Trait, Variable

# Why a genotyped sample is not analysed, in order, as the log and report say them.
SAMPLE_LOSSES = {
    "filtered": "excluded by --keep or --remove",
    "high_missing": "excluded by --mind",
    "not_in_table": "not in the tables",
    "missing_trait": "without the trait",
    "missing_covariate": "without a covariate",
}


@dataclass(frozen=True)
class Cohort:
    """Genotyped samples that have the trait and every covariate, sorted by the table's ID.

    Attributes
    ----------
    ids : object array of str
        The phenotype table's IDs, unique, and the same whatever the genotype format.
    columns : int array
        Each sample's place in the genotype file.
    sex : int8 array
        MALE, FEMALE or UNKNOWN_SEX, from the genotype file or else a table's `sex` column.
    counts : dict
        What became of the genotyped samples: `genotyped`, then those of `SAMPLE_LOSSES`, then
        `analysed`. Also `table_only`, the table's rows without genotypes, and of the analysed
        samples, those with `few_calls` and with a `sex_mismatch`.
    """

    trait: Trait
    covariates: Sequence[Variable]
    ids: NDArray[np.object_]
    columns: Ints
    sex: NDArray[np.int8]
    counts: dict[str, int]

    def take(self, rows: Bools) -> Cohort:
        return replace(
            self,
            trait=self.trait.take(rows),
            covariates=Taken(self.covariates, rows),
            ids=self.ids[rows],
            columns=self.columns[rows],
            sex=self.sex[rows],
        )

    def adjusting_for(self, added: Iterable[Variable]) -> Cohort:
        everyone = np.ones(len(self.ids), bool)
        return replace(self, covariates=Taken(self.covariates, everyone, tuple(added)))


def sex_of_samples(samples: Samples, cohorts: Iterable[Cohort]) -> NDArray[np.int8]:
    """Every genotyped sample's sex, as far as the file or these cohorts know it."""
    sex = (
        np.full(len(samples.iid), UNKNOWN_SEX, np.int8)
        if samples.sex is None
        else samples.sex.copy()
    )
    for cohort in cohorts:
        sex[cohort.columns] = cohort.sex
    return sex
