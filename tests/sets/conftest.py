import numpy as np
import pytest

from gwsieve.association.adjustment import Adjustment
from gwsieve.association.null_model import fit_null_model
from gwsieve.genotypes.packing import pack
from gwsieve.sets.carriers import CarrierFinder
from gwsieve.sets.set_test import SetTest
from gwsieve.sets.sparse import starts_of


@pytest.fixture
def run_sets():
    """Test genes, each a matrix of calls, in samples that are in order."""

    def run(trait, covariates, genes, max_maf=0.01):
        n = len(trait.values)
        null = fit_null_model(trait, Adjustment(covariates, trait), np.arange(n) % 2 == 0, 0)
        finder = CarrierFinder(np.arange(n), n, np.zeros(n, bool), max_maf)
        variants, missing = finder.find(pack(np.vstack(genes)))
        rare, owners = variants.count > 0, np.arange(len(genes)).repeat([len(g) for g in genes])
        test, starts = SetTest(null, max_maf), starts_of(np.bincount(owners[rare]))
        corrections = test.scorer.corrections(variants, missing)
        return null, test.test(variants, corrections, starts, np.flatnonzero(rare))

    return run
