"""Effects and their intervals, against PLINK 2 and statsmodels."""

import logging
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from validation.effects import trait_from
from validation.scans import OneTrait

from gwsieve.genotypes.packing import pack
from gwsieve.variables import Variable

N = 4_000


@pytest.fixture
def rng():
    return np.random.default_rng(11)


def rare_and_common(rng, n_variants):
    frequencies = np.geomspace(0.002, 0.3, n_variants)
    return rng.binomial(2, frequencies[:, None], (n_variants, N)) * 1.0


@pytest.mark.skipif(not shutil.which("plink2"), reason="needs plink2")
def test_every_odds_ratio_is_firths(rng, tmp_path):
    dosages, age = rare_and_common(rng, 150), rng.normal(size=N)
    trait = trait_from(rng, "binary", 0.7 * age + 2 * dosages[:30].sum(axis=0), 0.05)
    scanner = OneTrait(trait, [Variable("age", age)], rng)
    found, ids = scanner.test(pack(dosages)).columns, [f"s{i}" for i in range(N)]
    (tmp_path / "g.bed").write_bytes(b"\x6c\x1b\x01" + pack(dosages).tobytes())
    (tmp_path / "g.bim").write_text("".join(f"1 v{j} 0 {j + 1} G A\n" for j in range(150)))
    cases = zip(ids, trait.values + 1, strict=True)
    (tmp_path / "g.fam").write_text("".join(f"{s} {s} 0 0 0 {y:.0f}\n" for s, y in cases))
    basis = pd.DataFrame(scanner.method.basis[1:].T, [ids, ids]).add_prefix("q")
    basis.to_csv(tmp_path / "c.tsv", sep="\t", index_label=["FID", "IID"])
    command = "plink2 --threads 1 --bfile g --covar c.tsv --glm firth omit-ref hide-covar"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    firth = pd.read_csv(tmp_path / "plink2.PHENO1.glm.firth", sep="\t")
    errors = (found["beta"] - np.log(firth["OR"])) / firth["LOG(OR)_SE"]
    assert errors.count() > 140
    assert errors.abs().max() < 0.1
    assert np.nanmin(found["standard_error"] / firth["LOG(OR)_SE"]) > 0.9


def test_every_hazard_ratio_and_its_interval_are_coxs(rng):
    dosages = rare_and_common(rng, 8)
    trait = trait_from(rng, "survival", 2 * dosages[:3].sum(axis=0), 0.2)
    found = OneTrait(trait, [], rng).test(pack(dosages)).columns
    for variant, x in enumerate(dosages):
        fit = sm.PHReg(trait.values, x[:, None], trait.event, ties="efron").fit(method="bfgs")
        close = {"abs": 0.1 * fit.bse[0]}
        assert found["beta"][variant] == pytest.approx(fit.params[0], **close)
        interval = found["ci_lower"][variant], found["ci_upper"][variant]
        assert interval == pytest.approx(fit.conf_int()[0], **close)


@pytest.mark.parametrize("kind", ["quantitative", "binary", "survival"])
def test_numbered_batches_are_groups_and_whole_years_are_not(kind, rng, caplog):
    batch, years = rng.integers(20, size=N), rng.integers(40, 70, N) * 1.0
    trait = trait_from(rng, kind, rng.normal(size=20)[batch] + 0.03 * years, 0.3)
    with caplog.at_level(logging.INFO):
        scanner = OneTrait(trait, [Variable("batch", batch + 1.0), Variable("age", years)], rng)
    assert np.abs(np.bincount(batch, scanner.method.null.residual)).max() < 1e-3
    assert "20 values of 'batch'" in caplog.text
    assert "'age'" not in caplog.text
