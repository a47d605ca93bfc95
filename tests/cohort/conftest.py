import numpy as np
import pandas as pd
import pytest

from gwsieve.cohort.study import load_cohorts
from gwsieve.genotypes.protocol import Samples
from gwsieve.settings import make_settings

N = 40


@pytest.fixture
def ids():
    return [f"S{number:02}" for number in range(N)]


@pytest.fixture
def frame(ids):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "IID": ids,
            "volume": rng.normal(1200, 100, N),
            "ill": rng.integers(0, 2, N),
            "age": rng.integers(40, 90, N),
            "sex": rng.choice(["female", "male"], N),
            "site": rng.choice(["Zürich", "New York", "Oslo"], N),
            "PC1": rng.normal(0, 1e-3, N),
        }
    )


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.txt"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return write


@pytest.fixture
def load_all(ids):
    def load_all(pheno, samples=None, **flags):
        settings = make_settings({"pheno": pheno, **flags})
        return load_cohorts(settings, [samples or Samples("calls.vcf", ids)])[0]

    return load_all


@pytest.fixture
def load(load_all):
    def load(pheno, samples=None, pheno_name="volume", **flags):
        (cohort,) = load_all(pheno, samples, pheno_name=pheno_name, **flags)
        return cohort

    return load


@pytest.fixture
def numbers():
    """Everything about a cohort that a test's result depends on."""

    def numbers(cohort):
        columns = [cohort.trait, *cohort.covariates]
        placed = cohort.ids.tolist(), cohort.columns.tolist(), cohort.sex.tolist()
        return cohort.trait.kind, placed, [column.values.tobytes() for column in columns]

    return numbers
