"""Samples are joined by ID, as text."""

import numpy as np
import pandas as pd
import pytest

from gwsieve import InputError
from gwsieve.cohort.lists import read_variant_ids
from gwsieve.cohort.study import load_cohorts
from gwsieve.genotypes.protocol import FEMALE, MALE, UNKNOWN_SEX, Samples
from gwsieve.settings import make_settings

TRICKY = ["007", "7", "1e5", "100000", "NA", "1234567890123456788", "1234567890123456789"]


def in_genotype_order(cohort):
    return cohort.trait.values[np.argsort(cohort.columns)].tolist()


@pytest.mark.parametrize("name", ["table.csv", "table.xlsx"])
def test_ids_that_look_like_numbers_stay_apart(name, frame, tmp_path, load):
    frame = frame.round(3)
    frame.loc[:6, "IID"] = TRICKY
    save = frame[::-1].to_excel if name.endswith("xlsx") else frame[::-1].to_csv
    save(tmp_path / name, index=False)
    cohort = load(tmp_path / name, Samples("calls.vcf", frame.IID.tolist()))
    assert in_genotype_order(cohort) == frame.volume.tolist()
    assert cohort.ids.tolist() == sorted(frame.IID)


@pytest.mark.parametrize("dtype", [int, float])
def test_ids_stored_as_numbers_match(dtype, frame, tmp_path, load):
    frame["IID"] = np.arange(1_000_000, 1_000_040, dtype=dtype)
    frame.to_excel(tmp_path / "table.xlsx", index=False)
    samples = Samples("calls.vcf", [str(number) for number in range(1_000_000, 1_000_040)])
    assert len(load(frame, samples).ids) == len(load(tmp_path / "table.xlsx", samples).ids) == 40


PARTS = {"a": slice(15), "b": slice(15, 30), "c": slice(2), "d": slice(28, 35)}


def test_order_of_the_genotypes_changes_only_the_columns(ids, frame, load):
    cohort = load(frame, Samples("calls.vcf", ids[::-1]))
    assert cohort.ids.tolist() == ids
    assert cohort.columns.tolist() == list(range(39, -1, -1))
    assert cohort.trait.values.tolist() == frame.volume.tolist()


def test_fid_iid_in_a_vcf_needs_the_tables_fid(ids, frame, load):
    samples = Samples("calls.vcf", [f"F1_{name}" for name in ids])
    assert load(frame.assign(FID="F1"), samples).ids.tolist() == ids
    with pytest.raises(InputError, match=r"no samples in common.*'S00'.*'F1_S00'"):
        load(frame, samples)


def test_fid_joins_where_iids_repeat(frame, load, numbers):
    frame = frame.assign(FID=[f"F{row // 2}" for row in range(40)], IID=["1", "2"] * 20)
    fam = Samples("calls.fam", frame.IID.tolist(), frame.FID.tolist())
    vcf = Samples("calls.vcf", (frame.FID + "_" + frame.IID).tolist())
    assert in_genotype_order(load(frame[::-1], fam)) == frame.volume.tolist()
    assert numbers(load(frame, fam)) == numbers(load(frame, vcf))
    with pytest.raises(InputError, match=r"'1' is repeated in calls.fam.* no FID"):
        load(frame[:2].drop(columns="FID"), fam)


def test_repeated_id_is_refused_on_either_side(ids, frame, load):
    with pytest.raises(InputError, match=r"'S03' is repeated in the DataFrame \(2 times\)"):
        load(pd.concat([frame, frame[3:4]]))
    with pytest.raises(InputError, match=r"'S03' is repeated in calls.vcf"):
        load(frame, Samples("calls.vcf", [*ids, "S03"]))


def test_two_columns_of_ids_need_the_id_column_flag(ids, frame, load):
    frame = frame.rename(columns={"IID": "person"}).assign(partner=ids[::-1])
    with pytest.raises(InputError, match=r"person, partner.*--id-column"):
        load(frame)
    assert in_genotype_order(load(frame, id_column="partner")) == frame.volume[::-1].tolist()


def test_row_numbers_are_never_taken_for_ids(frame, write, load):
    path = write(frame.drop(columns="IID").to_csv())
    with pytest.raises(InputError, match="--id-column"):
        load(path, Samples("calls.vcf", [str(number) for number in range(40)]))


def test_counts_account_for_every_sample(ids, frame, write, load):
    frame.loc[2:3, "volume"] = frame.loc[3:6, "PC1"] = np.nan
    samples = Samples("calls.vcf", [*ids[:-5], "other"])
    covar = frame[["IID", "PC1"]][:0:-1].rename(columns={"IID": "eid"})
    cohort = load(frame, samples, covar=covar, remove=write("S01\n"))
    assert cohort.counts == {
        "genotyped": 36,
        "filtered": 1,
        "not_in_table": 2,
        "missing_trait": 2,
        "missing_covariate": 3,
        "analysed": 28,
        "table_only": 5,
        **dict.fromkeys(["high_missing", "few_calls", "sex_mismatch"], 0),
    }
    assert cohort.covariates[0].values.tolist() == frame.PC1[7:35].tolist()


def test_lists_of_samples_add_up(ids, frame, write, load):
    lists = {name: write("\n".join(ids[part]), name) for name, part in PARTS.items()}
    cohort = load(frame, keep=[lists["a"], lists["b"]], remove=[lists["c"], lists["d"]])
    assert cohort.ids.tolist() == ids[2:28]


@pytest.mark.parametrize(
    ("tables", "names"),
    [
        (["age sex", "PC1"], None),
        (["PC1"], "age,sex"),
        (["age sex ill", "PC1"], "age-sex"),
        (["age sex", "sex PC1"], None),
        (["PC1 ill"], "age,sex,PC1"),
    ],
)
def test_covariates_come_from_several_tables(tables, names, frame, write, load, numbers):
    covar = [frame[["IID", *columns.split()]][::-1] for columns in tables]
    covar[0] = write(covar[0].to_csv(index=False))
    found = load(frame.drop(columns="PC1"), covar=covar, covar_name=names)
    assert numbers(found) == numbers(load(frame, covar_name="age,sex,PC1"))


def test_two_tables_that_differ_on_a_covariate_are_refused(frame, load):
    ages = frame[["IID", "age"]]
    with pytest.raises(InputError, match="both have a covariate 'age', with different values"):
        load(frame, covar=[ages, ages.assign(age=ages.age + 1)])


def test_each_trait_has_the_samples_that_it_has_alone(frame, load, load_all, numbers):
    frame = frame.astype({"ill": float, "age": float})
    frame.loc[:4, "volume"] = frame.loc[10:25, "ill"] = frame.loc[30:, "age"] = np.nan
    names = ["age", "volume", "ill"]
    together = load_all(frame, pheno_name=names, covar_name="site")
    alone = [load(frame, pheno_name=name, covar_name="site") for name in names]
    assert list(map(numbers, together)) == list(map(numbers, alone))


def test_each_set_of_samples_gets_its_own_cohort(ids, frame):
    males = frame.IID[frame.sex == "male"].tolist()
    settings = make_settings({"pheno": frame, "pheno_name": "volume"})
    (everyone,), (on_y,) = load_cohorts(settings, [Samples("1.vcf", ids), Samples("Y.vcf", males)])
    assert (everyone.ids.tolist(), on_y.ids.tolist()) == (ids, males)


@pytest.mark.parametrize("genotyped", ["{}", "F_{}"])
@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("", "{}"),
        ("", "F {}"),
        ("Withdrawn, 2024\n", "{}"),
        ("", "F\t{}\t0\t0\t1\t-9"),
        ("#FID IID\n", "F  {} "),
        ("why,IID\r\n", 'moved,"{}"\r'),
        ("", "{0}\n{0}\n"),
    ],
)
def test_keep_and_remove_lists(header, line, genotyped, ids, frame, write, load):
    path = write(header + "\n".join(line.format(name) for name in ids[:15]))
    samples = Samples("calls.vcf", [genotyped.format(name) for name in ids])
    assert load(frame.assign(FID="F"), samples, keep=path).ids.tolist() == ids[:15]
    assert load(frame.assign(FID="F"), samples, remove=path).ids.tolist() == ids[15:]


def test_list_of_strangers_stops_keep_and_warns_for_remove(frame, write, load, caplog):
    with pytest.raises(InputError, match=r"no samples in common.*'X1'"):
        load(frame, keep=write("X1\n"))
    assert len(load(frame, remove=write("")).ids) == 40
    assert "lists no sample" in caplog.text


def test_variant_lists_may_use_any_separator(write):
    listed = read_variant_ids([write('rs1 rs2\r\n\n"rs3"\nrs4;rs5\n'.encode("utf-16"))])
    assert set(listed) == {"rs1", "rs2", "rs3", "rs4;rs5", "rs4", "rs5"}


@pytest.mark.parametrize(
    ("male", "female", "expected"),
    [
        ("M", "f", [MALE, FEMALE]),
        ("Male", "FEMALE", [MALE, FEMALE]),
        (1, 2, [MALE, FEMALE]),
        (1, 0, [UNKNOWN_SEX, UNKNOWN_SEX]),
    ],
)
def test_sex_comes_from_the_table_only_if_its_coding_is_clear(male, female, expected, frame, load):
    assert load(frame.assign(sex=[male, female] * 20)).sex.tolist() == expected * 20


def test_sex_in_the_genotype_file_wins_where_it_is_known(ids, frame, load):
    samples = Samples("calls.fam", ids, sex=np.array([FEMALE, UNKNOWN_SEX] * 20, np.int8))
    assert load(frame.assign(sex="male"), samples).sex.tolist() == [FEMALE, MALE] * 20
