"""A scan's numbers, against other programs and on the inputs that have broken those."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from end_to_end.studies import FORMATS, assert_calibrated, assert_same_table, null_study
from scipy import stats

import gwsieve


def with_effect(study, size, variant=0):
    return study.with_columns(y=study.people["y"] + size * np.nan_to_num(study.dosages[variant]))


@pytest.mark.parametrize("form", ["bed", "ds.vcf.gz"])
def test_beta_is_the_least_squares_slope(scan, form):
    study = with_effect(null_study(501, 50), 0.5)
    table = scan(study, form)
    fits = [stats.linregress(calls, study.people["y"]) for calls in study.dosages]
    slopes, errors = np.transpose([(fit.slope, fit.stderr) for fit in fits])
    assert (np.abs(table["beta"] - slopes) < 0.001 * errors).all()
    np.testing.assert_allclose(table["standard_error"], errors, rtol=0.06)
    np.testing.assert_allclose(table["effect_allele_frequency"], study.dosages.mean(axis=1) / 2)


@pytest.mark.skipif(not shutil.which("plink2"), reason="needs plink2")
def test_beta_and_its_allele_are_those_of_plink2(tmp_path):
    study = with_effect(null_study(501, 50), 0.5)
    settings = study.with_columns(y=study.people["y"].mask(lambda y: y > 5)).save(tmp_path / "x")
    people = pd.read_csv(settings["pheno"], sep="\t")
    people[["IID", "IID", "y"]].dropna().to_csv(tmp_path / "y", sep=" ", header=False, index=False)
    command = "plink2 --bfile x --pheno y --glm omit-ref allow-no-covars --threads 1 --memory 640"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    plink = pd.read_csv(tmp_path / "plink2.PHENO1.glm.linear", sep="\t")
    table = gwsieve.scan(**settings, out=tmp_path / "out", no_report=True).table
    assert table["effect_allele"].tolist() == plink["A1"].tolist()
    assert table["n"].tolist() == plink["OBS_CT"].tolist()
    assert (np.abs(table["beta"] - plink["BETA"]) < 0.001 * plink["SE"]).all()


@pytest.mark.parametrize("form", FORMATS)
def test_swapping_the_alleles_flips_beta_and_frequency_and_keeps_p(scan, form):
    study = with_effect(null_study(600, 8, frequency=0.8, missing_rate=0.01), 0.7)
    table = scan(study, form, covar_name="age,sex")
    swapped = scan(study.with_alleles_swapped(), form, covar_name="age,sex")
    assert (table["effect_allele"][0], swapped["effect_allele"][0]) == ("A", "G")
    assert table["effect_allele_frequency"][0] == pytest.approx(0.8, abs=0.04)
    assert table["beta"][0] == pytest.approx(0.7, abs=0.2)
    frequency = "effect_allele_frequency"
    np.testing.assert_allclose(swapped[frequency], 1 - table[frequency], rtol=1e-5)
    np.testing.assert_allclose(swapped["beta"], -table["beta"], atol=1e-5)
    np.testing.assert_allclose(swapped["neg_log10_p"], table["neg_log10_p"], rtol=1e-4)
    np.testing.assert_allclose(swapped["p_dominant"], table["p_recessive"], rtol=1e-3)


def test_swapping_the_alleles_keeps_the_split_statistic(scan):
    study = null_study(600, 8, frequency=0.8, missing_rate=0.01)
    table, swapped = (
        scan(version, covar_name="age,sex", method="split")
        for version in (study, study.with_alleles_swapped())
    )
    np.testing.assert_allclose(swapped["neg_log10_p"], table["neg_log10_p"], rtol=1e-4)


@pytest.mark.parametrize("form", ["bed", "ds.vcf.gz"])
def test_a_variant_heterozygous_in_exactly_the_males_is_collinear_with_sex(scan, form):
    study = null_study(50, 3, frequency=0.4)
    study.dosages[1] = study.people["sex"] == 1
    table = scan(study, form, covar_name="sex")
    assert table["status"].tolist() == ["ok", "collinear", "ok"]
    assert table.loc[1, ["p_value", "beta", "standard_error"]].isna().all()


@pytest.mark.parametrize("form", ["bed", "ds.vcf.gz"])
@pytest.mark.parametrize("covariates", [None, "age,sex"])
def test_a_huge_effect_keeps_finite_statistics(scan, form, covariates):
    study = null_study(5_000, 4, frequency=0.3)
    noise = np.random.default_rng(1).normal(0, 0.01, 5_000)
    hit = scan(study.with_columns(y=study.dosages[0] + noise), form, covar_name=covariates).iloc[0]
    assert 308 < hit["neg_log10_p"] < np.inf
    assert 308 < hit["neg_log10_p_additive"] < np.inf
    assert hit["p_value"] > 0
    assert 0 < hit["standard_error"] < 0.05
    assert hit["beta"] == pytest.approx(1, abs=0.01)


def test_a_one_sample_batch_and_a_repeated_column_leave_null_variants_null(scan, tmp_path):
    study = null_study(500, 3_000)
    batch = np.append(np.random.default_rng(1).integers(3, size=499), 3)
    study = study.with_columns(y=study.people["y"] + 0.5 * batch)
    named, renamed = (
        study.with_columns(batch=np.take(names, batch), plate=np.take(list("pqrs"), batch))
        for names in (list("abcd"), list("zxya"))
    )
    table = scan(named, covar_name="age,batch,plate", out=tmp_path / "out")
    assert_calibrated(table)
    log = (tmp_path / "out/gwsieve.log").read_text().lower()
    assert any("redundant" in line and "plate" in line for line in log.splitlines())
    assert_same_table(scan(renamed, covar_name="age,batch,plate"), table)


def test_a_score_of_0_1_and_2_needs_its_kind_and_then_keeps_its_zeros(scan):
    study = null_study(300, 3).with_columns(y=np.arange(300) % 3)
    with pytest.raises(gwsieve.InputError, match="--trait"):
        scan(study)
    assert scan(study, trait="quantitative")["n"].tolist() == [300] * 3


@pytest.mark.parametrize("form", ["bed", "vcf", "bcf", "pgen", "bgen"])
def test_ids_that_look_alike_as_numbers_are_different_people(scan, form):
    tricky = ["007", "7", "1e5", "100000", "NA", "1234567890123456788", "1234567890123456789"]
    study = null_study(60, 3, frequency=0.4)
    renamed = study.with_columns(IID=[*tricky, *study.people["IID"][7:]])
    table = scan(renamed, form)
    assert table["n"].tolist() == [60] * 3
    assert_same_table(table, scan(study, form))


def test_a_vcf_of_joined_ids_matches_a_table_of_fid_and_iid(scan):
    study = null_study(60, 3, frequency=0.4)
    joined = study.with_columns(IID="F1_" + study.people["IID"])
    assert_same_table(scan(joined, "vcf", pheno=study.people.assign(FID="F1")), scan(study, "vcf"))


def test_a_padded_n_a_is_a_missing_value(scan):
    study = null_study(60, 3, frequency=0.4)
    padded = study.with_columns(y=["n/a ", *study.people["y"][1:]])
    assert_same_table(scan(padded), scan(study.of_samples(np.s_[1:])))


@pytest.mark.parametrize("form", FORMATS)
def test_positions_stay_exact_integers_in_every_output(scan, shell, tmp_path, form):
    positions = [100_000, 16_000_000, 16_777_217]
    study = null_study(100, 3, frequency=0.4).with_variant_columns(position=positions)
    table = scan(study, form, build="GRCh38", out=tmp_path / "out")
    assert (table["position"].tolist(), table["position"].dtype) == (positions, np.int32)
    columns = {tmp_path / "out/top_hits.tsv": "position"}
    exports = {"tsv": "position", "plink2": "POS", "gwas-ssf": "base_pair_location"}
    for export, column in exports.items():
        path = tmp_path / f"{export}.tsv"
        assert shell("export", tmp_path / "out", format=export, out=path).exit_code == 0
        columns[path] = column
    for path, column in columns.items():
        assert set(pd.read_csv(path, sep="\t", dtype=str)[column]) == set(map(str, positions))
