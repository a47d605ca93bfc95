from dataclasses import replace

import numpy as np
import pytest
from end_to_end.studies import assert_calibrated, assert_same_table, null_study
from scipy import stats

import gwsieve


def sex_linked(chromosome, n_variants):
    """Null variants with haploid males, and a trait that differs much by sex."""
    study = null_study(600, n_variants, frequency=0.3)
    male = (study.people["sex"] == 1).to_numpy()
    study.dosages[:, male] = 2 * np.random.default_rng(1).binomial(1, 0.3, (n_variants, male.sum()))
    if chromosome == "Y":
        study.dosages[:, ~male] = np.nan
    study = study.with_columns(y=study.people["y"] + 3 * male)
    return study.with_variant_columns(chromosome=chromosome, position=lambda v: v.position + 10**7)


def without_sex_column(study):
    return study.people.drop(columns="sex")


@pytest.mark.parametrize(
    ("form", "diploid", "haploid"),
    [("vcf", ["0/0", "1/1"], ["0", "1"]), ("ds.vcf", ["0/0:0", "1/1:2"], ["0:0", "1:1"])],
)
def test_haploid_and_doubled_males_give_the_same_test(scan, tmp_path, form, diploid, haploid):
    study = sex_linked("X", 10)
    male = (study.people["sex"] == 1).to_numpy()
    settings = study.save(tmp_path / "x", form)
    path = tmp_path / f"x.{form}"
    lines = [line.split("\t") for line in path.read_text().splitlines()]
    for fields in lines[-10:]:
        for column in 9 + np.flatnonzero(male):
            fields[column] = haploid[diploid.index(fields[column])]
    path.write_text("".join("\t".join(fields) + "\n" for fields in lines))
    table = gwsieve.scan(**settings, out=tmp_path / "out", no_report=True).table
    assert_same_table(table, scan(study, form))
    assert_same_table(table.drop(columns="info"), scan(study).drop(columns="info"))


@pytest.mark.parametrize("form", ["bed", "ds.vcf"])
def test_frequencies_on_x_count_a_male_once(scan, form):
    study = sex_linked("X", 10)
    frequencies = np.average(study.dosages / 2, axis=1, weights=study.people["sex"])
    np.testing.assert_allclose(scan(study, form)["effect_allele_frequency"], frequencies, rtol=1e-6)


@pytest.mark.parametrize("chromosome", ["X", "Y"])
@pytest.mark.parametrize(("form", "sex_in_table"), [("bed", False), ("pgen", False), ("bcf", True)])
def test_a_sex_difference_in_the_trait_makes_no_hits(scan, chromosome, form, sex_in_table):
    study = sex_linked(chromosome, 1_500)
    people = study.people if sex_in_table else without_sex_column(study)
    table = scan(study, form, pheno=people, covar_name="age")
    assert_calibrated(table)
    assert set(table["n"]) == {600 if chromosome == "X" else (study.people["sex"] == 1).sum()}


def test_a_sex_difference_makes_no_hits_for_split(scan):
    study = sex_linked("X", 300)
    table = scan(study, pheno=without_sex_column(study), covar_name="age", method="split")
    assert stats.binomtest(int((table["p_value"] < 0.05).sum()), 300, 0.05).pvalue > 1e-3


def test_with_sex_unknown_x_gets_the_additive_test_alone_and_split_asks_for_it(scan):
    study = sex_linked("X", 1_500)
    study = replace(study, people=without_sex_column(study))
    table = scan(study, covar_name="age")
    assert_calibrated(table)
    assert table[["p_dominant", "p_recessive", "p_heterozygote"]].isna().all(axis=None)
    with pytest.raises(gwsieve.InputError, match="sex"):
        scan(study, method="split")


def test_a_y_file_of_males_alone_joins_the_other_files(scan, tmp_path):
    x, y = sex_linked("X", 5), sex_linked("Y", 5)
    males = y.of_samples(np.flatnonzero(y.people["sex"] == 1))
    settings = x.save(tmp_path / "x")
    settings["bfile"] = [settings["bfile"], males.save(tmp_path / "y")["bfile"]]
    table = gwsieve.scan(**settings, covar_name="age", out=tmp_path / "out", no_report=True).table
    assert_same_table(table[:5], scan(x, covar_name="age"))
    assert_same_table(table[5:], scan(y, covar_name="age"))


def test_y_without_males_fails_alone(scan):
    study = null_study(200, 4).with_columns(sex=2)
    table = scan(study.with_variant_columns(chromosome=["1", "X", "Y", "MT"]))
    assert table["status"].tolist() == ["ok", "ok", "fit_failed", "ok"]
