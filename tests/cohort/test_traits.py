"""A trait's kind, its cases, its events and its transform."""

import logging

import numpy as np
import pytest
from scipy import stats

from gwsieve import InputError
from gwsieve.genotypes.protocol import Samples


@pytest.fixture
def load_values(frame, load):
    def load_values(values, **flags):
        repeated = np.resize(np.array(values, object), len(frame))
        return load(frame.assign(y=repeated), pheno_name="y", **flags).trait

    return load_values


@pytest.fixture
def load_survival(frame, load):
    def load_survival(events, times=(0, 1.5, 3, 4)):
        columns = {"t": np.resize(times, 40), "d": np.resize(np.array(events, object), 40)}
        return load(frame.assign(**columns), pheno_name=None, time="t", event="d").trait

    return load_survival


@pytest.fixture
def load_fam(ids, load):
    def load_fam(values, **flags):
        sex = np.resize(np.array([1, 2, 0], np.int8), 40)
        samples = Samples("calls.fam", ids, ids, sex, {"PHENO1": values * (40 // len(values))})
        return load(None, samples, pheno_name=None, **flags)

    return load_fam


@pytest.mark.parametrize(
    ("case", "control"),
    [(1, 0), (2, 1), (2.0, 1.0), ("Case", "control"), ("YES", "No"), (True, False)],
)
def test_two_usual_values_are_binary_and_the_log_names_the_case(case, control, load_values, caplog):
    with caplog.at_level(logging.INFO):
        trait = load_values([case, control])
    assert (trait.kind, trait.values[:2].tolist()) == ("binary", [1, 0])
    assert f"{str(case).removesuffix('.0')} is a case" in caplog.text


@pytest.mark.parametrize("values", [["AD", "CN"], [3, 7]])
def test_other_pairs_need_the_case_flag(values, load_values):
    with pytest.raises(InputError, match="--case"):
        load_values(values)
    assert load_values(values, case=str(values[0])).values[:2].tolist() == [1, 0]


def test_score_of_0_1_2_needs_the_trait_flag(load_values):
    with pytest.raises(InputError, match="--trait"):
        load_values([0, 1, 2, 2])
    assert load_values([0, 1, 2, 2], trait="quantitative").values.tolist() == [0, 1, 2, 2] * 10
    assert load_values([0, 1, 2, 2], trait="binary").values.tolist() == [0, 1, 1] * 10


def test_fam_trait_follows_plink(load_fam):
    assert load_fam(["0", "-9", "1", "2"]).trait.values.tolist() == [0, 1] * 10
    assert load_fam(["0", "-9", "1", "2.5"]).trait.values.tolist() == [0, 1, 2.5] * 10
    assert load_fam(["0", "1"], case="1").trait.values.tolist() == [0, 1] * 20
    for values in ["-9"], ["0", "1"]:
        with pytest.raises(InputError, match="0 and -9 are missing: give --pheno"):
            load_fam(values)


def test_fam_sex_can_be_a_covariate(load_fam):
    (sex,) = load_fam(["1.5", "2", "3", "4"], covar_name="sex").covariates
    assert sex.values.tolist() == [1, 2] * 13 + [1]


def test_vcf_without_a_table_asks_for_one(load):
    with pytest.raises(InputError, match=r"calls.vcf holds no trait.*--pheno"):
        load(None)


@pytest.mark.parametrize(
    ("values", "flags", "message"),
    [
        ([5], {}, "constant"),
        (["yes", "no"] * 9 + ["maybe"], {}, "row 19, column 'y': 'maybe' is one of more than two"),
        ([1, 2, 3], {"trait": "binary"}, "more than two values"),
        (["yes", "no"], {"trait": "quantitative"}, "not a number"),
        ([0, 1], {"case": "2"}, "holds 0, 1"),
        ([1, 2, 3], {"case": "3"}, "--case needs"),
        ([0, 1], {"transform": "log"}, "--transform needs"),
        ([3, 4, 0], {"transform": "log"}, "row 3, column 'y': '0' is not positive"),
    ],
)
def test_untestable_trait_names_the_cause(values, flags, message, load_values):
    with pytest.raises(InputError, match=message):
        load_values(values, **flags)


def test_trait_that_is_constant_once_samples_are_dropped_is_refused(frame, load):
    with pytest.raises(InputError, match="constant"):
        load(frame.assign(age=frame.age.where(frame.ill == 0)), pheno_name="ill", covar_name="age")


def test_transforms_see_only_the_analysed_samples(frame, load):
    frame.loc[0, ["volume", "PC1"]] = -1, np.nan
    logged = load(frame, covar_name="PC1", transform="log").trait.values
    np.testing.assert_allclose(logged, np.log(frame.volume[1:]))
    ranked = load(frame, pheno_name="age", covar_name="PC1", transform="rank").trait.values
    np.testing.assert_allclose(ranked, stats.norm.ppf((stats.rankdata(frame.age[1:]) - 0.5) / 39))


def test_transform_leaves_a_binary_trait_alone(frame, load_all):
    _, ill = load_all(frame, pheno_name="volume,ill", transform="rank")
    assert ill.trait.values.tolist() == frame.ill.tolist()


@pytest.mark.parametrize("events", [[1, 0], [2, 1], ["TRUE", "FALSE"], ["dead", "alive"]])
def test_event_codings(events, load_survival):
    trait = load_survival([*events, None, events[0]])
    assert trait.values.tolist() == [0, 1.5, 4] * 10
    assert trait.event.tolist() == [True, False, True] * 10


@pytest.mark.parametrize(
    ("events", "times", "message"),
    [
        ([0], [1, 2], "no events"),
        ([1, 0], [np.nan, 2], "no events"),
        ([0, 1, 2], [1, 2], "more than two values"),
        ([3, 4], [1, 2], "--case"),
        ([0, 1], [1, -2], "row 2, column 't': '-2' is a negative time"),
    ],
)
def test_untestable_survival_names_the_cause(events, times, message, load_survival):
    with pytest.raises(InputError, match=message):
        load_survival(events, times)
