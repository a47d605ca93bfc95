import numpy as np
import pandas as pd
import pytest

from gwsieve import InputError, additivity_test, significance_test, survival_test
from gwsieve.table_tests.statistics.survival import survival
from gwsieve.variables import Trait, Variable

SURVIVAL = {"time": "time", "event": "dead"}
RANDOMISED = [
    (significance_test, {"response": "y", "test": "b,site", "adjust": "c"}),
    (significance_test, {"response": "y", "test": ["b"], "method": "split"}),
    (survival_test, {**SURVIVAL, "test": "b", "method": "bdc1", "resamples": 99}),
    (additivity_test, {"response": "y", "terms": "b,c", "method": "hsic", "resamples": 99}),
]


def test_the_named_columns_complete_rows_reach_the_test(frame):
    result = survival_test(frame, **SURVIVAL, test="A", adjust=["c"])
    rows = frame.dropna()
    trait = Trait("time", "survival", rows.time.to_numpy(), rows.dead.to_numpy())
    direct = survival(trait, [Variable("a", rows.a.to_numpy())], [Variable("c", rows.c.to_numpy())])
    assert (result.n, result.n_dropped, result.columns) == (193, 7, ("a",))
    assert result.pvalue == pytest.approx(direct.pvalue, rel=1e-6)


@pytest.mark.parametrize(("test", "flags"), RANDOMISED)
def test_row_order_file_type_and_units_do_not_matter(test, flags, frame, table):
    result = test(frame, **flags)
    assert test(table, **flags) == result
    assert test(frame.sample(frac=1, random_state=0), **flags) == result
    rescaled = frame.assign(b=1000 * frame.b + 5, y=frame.y / 12, time=frame.time * 365)
    assert test(rescaled, **flags).pvalue == pytest.approx(result.pvalue, rel=0.05)


@pytest.mark.parametrize(("test", "flags"), RANDOMISED[1:3])
def test_rng_is_a_seed_or_a_generator(test, flags, frame):
    result = test(frame, **flags, rng=5)
    assert (
        result == test(frame, **flags, rng=np.random.default_rng(5)) == test(frame, **flags, seed=5)
    )
    assert result.statistic != test(frame, **flags).statistic


def test_one_seed_does_not_split_every_study_alike():
    """Sorted rows would give each seed its own bias, in every study of one size."""
    rng = np.random.default_rng(0)
    studies = [pd.DataFrame(rng.normal(size=(100, 2)), columns=["y", "x"]) for _ in range(60)]
    results = [significance_test(s, response="y", test="x", method="split") for s in studies]
    assert 0.7 < np.std([result.statistic for result in results]) < 1.4


def test_each_gives_every_column_its_result_alone(frame):
    results = survival_test(frame, **SURVIVAL, test="a-site", each=True)
    assert results == [survival_test(frame, **SURVIVAL, test=c) for c in ("a", "b", "c", "site")]


@pytest.mark.parametrize("categorical", [None, "rs1"])
def test_snp_is_a_column_joined_by_id(categorical, frame, dosages, bfile):
    flags = {**SURVIVAL, "adjust": "a", "categorical": categorical}
    expected = survival_test(frame.assign(rs1=[*dosages[0, :-1], np.nan]), test="rs1", **flags)
    assert survival_test(frame, snp="rs1", bfile=bfile, **flags) == expected
    assert survival_test(frame, snp="rs1,1:20:A:G", test="rs1", bfile=bfile, **flags) == expected
    assert expected.n_dropped == 2


@pytest.mark.parametrize("allow", ["1:20:A:G:A", [("a", "1:20:A:G")]])
def test_allow_takes_names_with_colons(allow, frame, bfile):
    flags = {"response": "y", "terms": "a,b,1:20:A:G", "snp": "1:20:A:G", "bfile": bfile}
    assert additivity_test(frame, allow=allow, **flags).allowed == (("a", "1:20:A:G"),)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"snp": "rs9"}, "no variant rs9"),
        ({"snp": "rs1", "region": "1:15-30"}, "within --region"),
        ({"snp": "rs2"}, "1:20:A:C and 1:20:A:G"),
        ({"snp": "site"}, "already has a column"),
        ({"test": "a"}, "serve --snp"),
    ],
)
def test_wrong_snp_names_the_cause(flags, message, frame, bfile):
    with pytest.raises(InputError, match=message):
        survival_test(frame, **SURVIVAL, bfile=bfile, **flags)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({}, "Name the columns to test"),
        ({"test": "y"}, "both the outcome and a covariate"),
        ({"test": "a", "adjust": "A"}, "both tested and adjusted for"),
        ({"test": "IID"}, "like an ID"),
        ({"test": "one"}, "constant"),
        ({"test": "a", "ajust": "b"}, "no keyword 'ajust'"),
        ({"test": "a", "method": "other"}, "crossfit"),
        ({"snp": "rs1"}, "--vcf"),
    ],
)
def test_wrong_flags_name_the_cause(flags, message, frame):
    with pytest.raises(InputError, match=message):
        significance_test(frame.assign(one=1), response="y", **flags)


def test_numbered_batches_are_groups_as_if_declared_and_the_log_says_so(caplog):
    rng = np.random.default_rng(0)
    batch = rng.integers(1, 41, 1_000)
    risk, x = rng.normal(size=(2, 41))[:, batch] + [[0], [1]] * rng.normal(size=1_000)
    table = pd.DataFrame(
        {"time": rng.exponential(np.exp(-risk)), "dead": 1, "x": x, "batch": batch}
    )
    with caplog.at_level("INFO", "gwsieve"):
        (effect,) = survival_test(table, **SURVIVAL, test="x", adjust="batch").effects
    assert "the 40 values of 'batch' matter beyond a curve" in caplog.text
    declared = survival_test(table, **SURVIVAL, test="x", adjust="batch", categorical="batch")
    assert effect.hazard_ratio == pytest.approx(declared.effects[0].hazard_ratio)
