"""Counts at each genotype's ploidy, Hardy-Weinberg, and the checks on samples."""

import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from end_to_end.studies import null_study
from numpy.testing import assert_allclose, assert_array_equal

import gwsieve
from gwsieve.genotypes import call_rates

needs_plink = pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")
N = 1000
MALE = np.arange(N) % 2 == 0
SITES = {"auto": "1", "par": "X", "x": "X", "y": "Y", "mt": "MT"}
COPIES = np.array(np.broadcast_arrays(2, 2, 2 - MALE, 1 * MALE, 1))


def plink(folder, flags):
    subprocess.run(
        ["plink2", *flags.split(), "--threads", "1"], cwd=folder, check=True, capture_output=True
    )


def report(path):
    return pd.read_csv(path, sep="\t", index_col="ID")


@pytest.fixture(scope="module")
def imputed(tmp_path_factory):
    """A VCF of exact posterior means at the true ploidy, and each variant's frequency and r²."""
    folder, rng = tmp_path_factory.mktemp("ploidy"), np.random.default_rng(0)
    truth = rng.random((len(SITES), N, 2)) < 0.3
    log_odds = np.log(3 / 7) + 2.6 * (2.6 * truth + rng.normal(size=truth.shape)) - 2.6**2 / 2
    means = np.round(1 / (1 + np.exp(-log_odds)), 3)
    ids = [f"s{i}" for i in range(N)]
    lines = [
        "##fileformat=VCFv4.2",
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="">',
        '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">',
        "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *ids]),
    ]
    expected = {}
    for (name, chromosome), mean, copies in zip(SITES.items(), means, COPIES, strict=True):
        own = [row[:count] for row, count in zip(mean, copies, strict=True)]
        cells = [
            f"{'|'.join(f'{v:.0f}' for v in row)}:{row.sum():.3f}" if len(row) else ".:."
            for row in own
        ]
        position = 100_000 if name == "par" else 5_000_000
        lines.append(f"{chromosome}\t{position}\t{name}\tA\tG\t.\t.\t.\tGT:DS\t" + "\t".join(cells))
        haplotypes = np.concatenate(own)
        frequency = haplotypes.mean()
        expected[name] = frequency, haplotypes.var() / (frequency * (1 - frequency))
    (folder / "g.vcf").write_text("\n".join(lines) + "\n")
    y = rng.normal(size=N) + 0.3 * truth[:, :, 0].sum(axis=0)
    table = pd.DataFrame({"#IID": ids, "SEX": 2 - MALE, "y": y})
    table.to_csv(folder / "t.tsv", sep="\t", index=False)
    return folder, pd.DataFrame(expected, ["effect_allele_frequency", "info"]).T


@pytest.mark.parametrize("columns", [["#IID", "SEX", "y"], ["#IID", "y"]], ids=["sex", "no sex"])
@pytest.mark.parametrize("build", [None, "GRCh38"])
def test_frequency_and_info_follow_the_ploidy_of_the_file(imputed, build, columns):
    folder, expected = imputed
    pheno = pd.read_csv(folder / "t.tsv", sep="\t")[columns]
    table = gwsieve.scan(vcf=folder / "g.vcf", pheno=pheno, build=build, geno=0.6).table
    assert_allclose(table["effect_allele_frequency"], expected["effect_allele_frequency"], 1e-4)
    assert_allclose(table["info"], expected["info"], atol=0.03)


@needs_plink
@pytest.mark.parametrize("build", [None, "GRCh38"])
@pytest.mark.parametrize("form", ["vcf", "bcf", "pgen", "bgen", "bed"])
def test_plink2_agrees_on_frequency_and_beta(imputed, form, build):
    folder, expected = imputed
    plink(folder, "--vcf g.vcf dosage=DS --psam t.tsv --split-par b38 --make-pgen --out p")
    source = "--bfile b --pheno t.tsv --pheno-name y" if form == "bed" else "--pfile p"
    making, settings = {
        "vcf": ("", {"vcf": "g.vcf"}),
        "bcf": ("--export bcf vcf-dosage=DS-force", {"vcf": "b.bcf"}),
        "pgen": ("--merge-par --make-pgen", {"pfile": "b"}),
        "bgen": ("--export bgen-1.2 ref-first id-paste=iid", {"bgen": "b.bgen"}),
        "bed": ("--make-bed", {"bfile": "b"}),
    }[form]
    if making:
        plink(folder, f"--pfile p {making} --out b")
    plink(folder, f"{source} --freq --glm allow-no-covars omit-ref hide-covar --out theirs")
    settings = {flag: folder / name for flag, name in settings.items()}
    table = gwsieve.scan(**settings, pheno=folder / "t.tsv", build=build, geno=1).table
    table = table.set_index("variant_id").loc[list(SITES)]
    frequencies = report(folder / "theirs.afreq").loc[list(SITES), "ALT_FREQS"]
    glm = report(folder / "theirs.y.glm.linear").loc[list(SITES)]
    assert_allclose(table["effect_allele_frequency"], frequencies, 1e-3)
    assert_allclose((table["beta"] - glm["BETA"]) / glm["SE"], 0, atol=0.1)
    assert_allclose(table["standard_error"], glm["SE"], 0.03)
    if form != "bed":
        assert_allclose(table["info"], expected["info"], atol=0.03)


def test_three_carriers_on_mt_are_three_alleles(scan):
    study = null_study(200, 2).with_variant_columns(chromosome="MT")
    study.dosages[:] = 2 * (np.arange(200) < np.array([[3], [5]]))
    assert scan(study)["status"].tolist() == ["low_count", "ok"]


@needs_plink
@pytest.mark.parametrize("form", ["bed", "pgen"])
def test_plink2_agrees_on_genotype_counts_and_hardy_weinberg(tmp_path, form):
    study, rng = null_study(3000, 60, missing_rate=0.02), np.random.default_rng(1)
    lost = (study.dosages == 1) & (
        rng.random(study.dosages.shape) < np.linspace(0, 0.3, 60)[:, None] ** 2 * 5
    )
    study.dosages[lost] = 0
    male = (study.people["sex"] == 1).to_numpy()
    study.dosages[1::2, male] = 2 * rng.binomial(1, 0.4, (30, male.sum()))
    if form == "pgen":
        study.dosages[:] = np.abs(study.dosages - rng.choice([0, 0.05, 0.09], study.dosages.shape))
    study = study.with_variant_columns(chromosome=["1", "X"] * 30).of_variants(
        np.r_[0:60:2, 1:60:2]
    )
    settings = study.save(tmp_path / "g", form)
    source = "--bfile g" if form == "bed" else "--pfile g"
    plink(tmp_path, f"{source} --hard-call-threshold 0.1 --make-pgen erase-dosage --out calls")
    plink(tmp_path, "--pfile calls --chr 1 --hardy --out all")
    plink(tmp_path, "--pfile calls --chr X --keep-females --hardy --out females")
    on_x = report(tmp_path / "females.hardy.x").rename(
        columns=lambda name: name.removeprefix("FEMALE_")
    )
    theirs = pd.concat([report(tmp_path / "all.hardy"), on_x])
    table = gwsieve.scan(**settings, hwe=1e-4).table
    assert_array_equal(
        table[["n_hom_other", "n_het", "n_hom_effect"]],
        theirs[["HOM_A1_CT", "HET_A1_CT", "TWO_AX_CT"]],
    )
    assert_allclose(table["p_hwe"], theirs["P"], 1e-5)
    assert_array_equal(table["status"] == "out_of_hwe", theirs["P"] < 1e-4)
    assert 5 < (theirs["P"] < 1e-4).sum() < 55


def test_uncertain_dosages_are_not_counted_and_fail_no_sound_variant(scan):
    study = null_study(4000, 3, frequency=0.4)
    first, hets = np.arange(4000) < 1000, study.dosages == 1
    study.dosages[0, first & hets[0]] = 0.7
    study.dosages[1, first & ~hets[1]] = np.abs(study.dosages[1, first & ~hets[1]] - 0.3)
    study.dosages[2, hets[2]] = np.where(np.arange(hets[2].sum()) < 20, 0.7, 0)
    table = scan(study, "pgen", hwe=0.01)
    assert table["n_het"].tolist() == [(hets[0] & ~first).sum(), hets[1].sum(), 0]
    assert table["status"].tolist() == ["ok", "ok", "out_of_hwe"]


def test_x_has_no_hardy_weinberg_test_while_sex_is_unknown(scan):
    study = null_study(200, 2).with_variant_columns(chromosome=["1", "X"])
    table = scan(study, "vcf", pheno=study.people.drop(columns="sex"))
    assert table["p_hwe"].isna().tolist() == [False, True]


@pytest.mark.parametrize("form", ["bed", "ds.vcf.gz"])
def test_samples_with_few_calls_are_counted_and_dropped_by_mind(tmp_path, form):
    study = null_study(101, 200)
    study.dosages[::2, :3] = study.dosages[::10, 3] = np.nan
    settings = study.save(tmp_path / "g", form) | {"no_report": True, "overwrite": True}

    def counts(**more):
        found = gwsieve.scan(**settings, **more, out=tmp_path / "o").record.traits[0].sample_counts
        return found["few_calls"], found["high_missing"], found["analysed"]

    assert counts() == (3, 0, 101)
    assert "miss over 10% of their calls" in (tmp_path / "o" / "gwsieve.log").read_text()
    assert counts(mind=0.1, block_size=30) == (0, 3, 98)
    assert counts(mind=0.09) == (0, 4, 97)


def test_a_large_file_is_sampled_for_samples_with_few_calls(tmp_path, monkeypatch):
    monkeypatch.setattr(call_rates, "_WHOLE_BYTES", 0)
    study = null_study(100, 3000, missing_rate=0.02)
    study.dosages[np.random.default_rng(2).random(3000) < 0.3, :4] = np.nan
    found = gwsieve.scan(**study.save(tmp_path / "g"), block_size=100)
    assert found.record.traits[0].sample_counts["few_calls"] == 4


def test_a_sex_that_differs_from_the_genotype_file_is_counted(tmp_path):
    study = null_study(100, 3)
    settings = study.save(tmp_path / "g")
    study.people.loc[:1, "sex"] = 3 - study.people["sex"]
    gwsieve.scan(**settings | {"pheno": study.people}, out=tmp_path / "o", no_report=True)
    (trait,) = json.loads((tmp_path / "o" / "run.json").read_text())["traits"]
    assert trait["sample_counts"]["sex_mismatch"] == 2
    assert "may have been swapped: s0, s1" in (tmp_path / "o" / "gwsieve.log").read_text()
