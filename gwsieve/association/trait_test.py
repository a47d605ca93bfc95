"""One trait in one set of samples: the filters, and a method's test of what passes them."""

from dataclasses import dataclass

import numpy as np

from gwsieve.arrays import Bools, Floats
from gwsieve.association.adjusted import adjust
from gwsieve.association.alleles import Filters, describe_alleles
from gwsieve.association.census import Census
from gwsieve.association.crossfit import Crossfit
from gwsieve.association.genotype_rows import GenotypeRows
from gwsieve.association.method import Method, Subjects
from gwsieve.association.split_scan import SplitScan
from gwsieve.genotypes.protocol import Batch
from gwsieve.sums.class_sums import ADDITIVE, ClassSums
from gwsieve.sums.missing_calls import MissingCalls

METHODS: dict[str, type[Method]] = {"crossfit": Crossfit, "split": SplitScan}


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
    def __init__(self, subjects: Subjects, method: Method, filters: Filters) -> None:
        self.subjects, self.method, self._filters = subjects, method, filters
        self.columns, self.n_samples = subjects.columns, subjects.n_samples
        self._missing_calls = MissingCalls(
            method.features, len(method.basis), self.columns, self.n_samples
        )

    def using(self, method: Method) -> TraitTest:
        return TraitTest(self.subjects, method, self._filters)

    def test(self, census: Census, cases: int | None, sums: ClassSums, batch: Batch) -> Tested:
        """`sums` are of the method's features. `cases` is a binary trait's group in `census`."""
        columns, failures = describe_alleles(census, cases, self._filters)
        filtered = np.any(list(failures.values()), axis=0)
        sums = self._missing_calls.fill(sums, batch.genotypes, ~filtered)
        additive = adjust(sums, ADDITIVE, len(self.method.basis))
        failures["collinear"] = additive.collinear
        passed = np.flatnonzero(~(filtered | additive.collinear))
        if len(passed):
            if len(passed) < len(filtered):
                sums, additive = sums.take(passed), additive.take(passed)
            rows = GenotypeRows(batch, passed, self.columns, self.n_samples)
            found = self.method.test(sums, additive, rows)
            lost = np.isnan(found["log_p"] + found.get("beta", 0))
            for name, values in found.items():
                columns[name] = np.full(len(filtered), np.nan)
                columns[name][passed] = np.where(lost, np.nan, values)
            failures["fit_failed"] = np.isnan(columns["log_p"])
        return Tested(columns, failures)
