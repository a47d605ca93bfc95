import numpy as np
import pytest
from end_to_end.studies import null_study
from statsmodels.duration.hazard_regression import PHReg

import gwsieve

SURVIVAL = {"pheno_name": None, "time": "exit", "event": "died"}


@pytest.fixture
def study():
    study, rng = null_study(1500, 3), np.random.default_rng(1)
    site = rng.integers(3, size=1500)
    entry = study.people["age"] + 6 * study.dosages[0]
    wait = rng.exponential(20 * np.exp(-0.4 * study.dosages[0] - site))
    return study.with_columns(
        entry=entry, exit=entry + np.minimum(wait, 10), died=1 * (wait < 10), site=site
    )


@pytest.mark.parametrize("chromosome", ["1", "X"])
def test_a_scan_with_entry_and_strata_gives_the_hazard_ratio_of_a_cox_fit(scan, study, chromosome):
    study = study.with_variant_columns(chromosome=chromosome)
    found = scan(study, **SURVIVAL, entry="entry", strata="site,sex").iloc[0]
    people = study.people
    strata = (people["site"] * 2 + people["sex"]).to_numpy()
    fit = PHReg(people["exit"], study.dosages[0], people["died"], people["entry"], strata).fit()
    assert found["beta"] == pytest.approx(fit.params[0], abs=0.1 * fit.bse[0])
    assert found["ci_upper"] - found["ci_lower"] == pytest.approx(3.92 * fit.bse[0], rel=0.02)


def test_a_sample_without_entry_or_stratum_is_dropped(scan, study):
    study = study.with_columns(site=study.people["site"].where(lambda site: site.index != 3))
    study.people.loc[5, "entry"] = np.nan
    table = scan(study, **SURVIVAL, entry="entry", strata="site", covar_name="entry")
    assert set(table["n"]) == {1498}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (SURVIVAL | {"entry": "late"}, r"line 9, column 'late': .* is not before the exit"),
        (SURVIVAL | {"strata": "entry"}, "a row alone in its stratum"),
        (SURVIVAL | {"entry": "exit"}, "--time and --entry both name"),
        (SURVIVAL | {"strata": "site", "method": "split"}, "split"),
        ({"entry": "entry"}, "need a survival trait"),
    ],
)
def test_entry_and_strata_that_cannot_be_used_are_refused(scan, study, settings, message):
    people = study.people
    study = study.with_columns(late=people["entry"].where(people.index != 7, people["exit"]))
    study.people["entry"] += np.linspace(0, 1e-3, 1500)
    with pytest.raises(gwsieve.InputError, match=message):
        scan(study, **settings)


def test_report_and_log_name_the_rule_for_ties_and_the_coding_on_x(study, tmp_path):
    study, out = study.with_variant_columns(chromosome="X"), tmp_path / "out"
    settings = study.save(tmp_path / "study", "bed") | SURVIVAL
    gwsieve.scan(**settings, entry="entry", strata="site", out=out)
    for name in ("report.html", "gwsieve.log"):
        text = (out / name).read_text()
        assert "rule for tied times, with delayed entry at entry, stratified by site" in text
        assert "Males on X (or females on Z) were coded 0 or 2" in text
