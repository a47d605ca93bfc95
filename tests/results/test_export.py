import hashlib
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pysam
import pytest
import yaml
from click.testing import CliRunner
from end_to_end.studies import null_study
from report.fake_runs import null_scores, results_table, write_run

from gwsieve import read_results, scan
from gwsieve.cli.main import main

SSF_MANDATORY = (
    "chromosome base_pair_location effect_allele other_allele beta standard_error "
    "effect_allele_frequency p_value"
)


def export(folder, out, *flags):
    return CliRunner().invoke(main, ["export", str(folder), "--out", str(out), *flags])


def test_gwas_ssf_holds_the_additive_test_of_the_variants_that_fit(tmp_path):
    table = results_table(
        [1, 2, 3, 4, 5, np.nan, 7, 8, 9],
        binary=True,
        chromosome=["chr2", "X", "XY", "Y", "chrM", "3", "chrUn_1", "4", "5"],
        position=[10, 20, 30, 40, 50, 60, 70, 80, 0],
        effect_allele=["t", "TA", "T", "T", "T", "T", "T", "<DEL>", "T"],
        variant_id=["rs1", "probe", *["rs2"] * 7],
        p_additive=[0.5] * 9,
    )
    run, out = write_run(tmp_path / "run", [table], kind="binary"), tmp_path / "y.tsv.gz"
    done = export(run, out, "--format", "gwas-ssf", "--build", "hg19")
    assert "Left out 3 tested variants" in done.stderr

    ssf = pd.read_csv(out, sep="\t", keep_default_na=False)
    assert " ".join(ssf.columns[:8]) == SSF_MANDATORY
    assert ssf["chromosome"].tolist() == [2, 23, 23, 24, 25]
    assert ssf["rsid"][:2].tolist() == ["rs1", "#NA"]
    assert set(ssf["p_value"]) == {0.5}
    np.testing.assert_allclose(ssf["beta"], table["beta"][:5])

    metadata = yaml.safe_load((tmp_path / "y.tsv.gz-meta.yaml").read_text())
    assert metadata["data_file_md5sum"] == hashlib.md5(out.read_bytes()).hexdigest()
    assert (metadata["genome_assembly"], metadata["is_sorted"]) == ("GRCh37", True)
    (sample,) = metadata["samples"]
    assert sample["case_count"] + sample["control_count"] == sample["sample_size"] == 400


def test_gwas_ssf_is_not_called_sorted_when_it_is_not(tmp_path):
    run = write_run(tmp_path / "run", [results_table([1, 2], position=[9, 3])], build="GRCh38")
    export(run, tmp_path / "y.tsv", "--format", "gwas-ssf")
    assert yaml.safe_load((tmp_path / "y.tsv-meta.yaml").read_text())["is_sorted"] is False


def test_plink2_columns_give_odds_ratios_and_mark_untested_variants(tmp_path):
    table = results_table([3, np.nan], binary=True, ci_lower=[-1, None], ci_upper=[0, None])
    export(write_run(tmp_path, [table], kind="binary"), tmp_path / "y.glm", "--format", "plink2")
    glm = pd.read_csv(tmp_path / "y.glm", sep="\t")
    assert " ".join(glm.columns) == (
        "#CHROM POS ID REF ALT A1 A1_FREQ TEST OBS_CT OR LOG(OR)_SE L95 U95 Z_STAT P ERRCODE"
    )
    assert glm.loc[0, ["OR", "Z_STAT", "P"]].tolist() == pytest.approx(
        [0.7196, -3.2905, 1e-3], 1e-4
    )
    assert glm.loc[0, ["L95", "U95"]].tolist() == pytest.approx([np.exp(-1), 1])
    assert glm["ERRCODE"].tolist() == [".", "LOW_COUNT"]


@pytest.mark.skipif(not shutil.which("plink1.9"), reason="plink1.9 is not installed")
def test_plink_clumps_the_plink2_export(tmp_path):
    calls = np.random.default_rng(0).choice(["C C", "C T", "T T"], (200, 4))
    calls[:, 1] = calls[:, 0]
    people = [f"f{i} i{i} 0 0 1 1 {' '.join(row)}\n" for i, row in enumerate(calls)]
    (tmp_path / "g.ped").write_text("".join(people))
    (tmp_path / "g.map").write_text("".join(f"1 rs{i} 0 {1000 * i + 1000}\n" for i in range(4)))
    run = write_run(tmp_path / "run", [results_table([8, 9, np.nan, 6])])
    export(run, tmp_path / "y.glm", "--format", "plink2")
    command = "plink1.9 --file g --clump y.glm --clump-snp-field ID --memory 200"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    clumps = pd.read_csv(tmp_path / "plink.clumped", sep=r"\s+")
    assert clumps[["SNP", "SP2"]].to_numpy().tolist() == [["rs1", "rs0(1)"], ["rs3", "NONE"]]


@pytest.mark.parametrize(("form", "column"), [("plink2", "P"), ("gwas-ssf", "p_value")])
def test_a_p_value_too_small_for_a_float_is_exported_whole(tmp_path, form, column):
    run = write_run(tmp_path / "run", [results_table([2, 1234.5, 400])], build="GRCh38")
    export(run, tmp_path / "y.tsv", "--format", form)
    found = pd.read_csv(tmp_path / "y.tsv", sep="\t", dtype=str)[column]
    assert found.tolist() == ["0.01", "3.16228e-1235", "1e-400"]


@pytest.mark.parametrize("last", [9, 2**30])
@pytest.mark.parametrize("form", ["tsv", "plink2", "gwas-ssf"])
def test_a_compressed_export_is_sorted_and_indexed(tmp_path, form, last):
    places = {"chromosome": ["2", "1", "2", "1"], "position": [last, 7, 3, 8]}
    tables = [results_table([1, 2, 3, 4], name, **places) for name in ("a", "b")]
    run, out = write_run(tmp_path / "run", tables, build="GRCh38"), tmp_path / "y.gz"
    done = export(run, out, "--format", form, *["--pheno-name", "b"] * (form != "tsv"))
    with pysam.TabixFile(str(out), index=done.stdout.split()[-1]) as file:
        found = [re.search(r"rs\d", line)[0] for line in file.fetch("2")]
    assert found == (["rs2", "rs2", "rs0", "rs0"] if form == "tsv" else ["rs2", "rs0"])


def test_gwas_ssf_numbers_the_chromosomes_of_another_species(tmp_path):
    table = results_table([1] * 5, chromosome=["23", "29", "X", "Y", "MT"])
    out = tmp_path / "y.tsv"
    export(write_run(tmp_path / "run", [table]), out, "--format=gwas-ssf", "--build=ARS-UCD1.2")
    assert pd.read_csv(out, sep="\t")["chromosome"].tolist() == [23, 29, 30, 31, 32]
    assert "genome_assembly: ARS-UCD1.2" in (tmp_path / "y.tsv-meta.yaml").read_text()


@pytest.mark.parametrize("form", ["vcf", "pgen", "provisional vcf", "bed", "bgen"])
def test_gwas_ssf_names_a_reference_allele_only_where_it_is_certain(tmp_path, form):
    settings = null_study(50, 1).save(tmp_path / "g", form.split()[-1])
    if form == "provisional vcf":
        flag = '##INFO=<ID=PR,Number=0,Type=Flag,Description="Provisional">\n#CHROM'
        (tmp_path / "g.vcf").write_text((tmp_path / "g.vcf").read_text().replace("#CHROM", flag))
    scan(**settings, out=tmp_path / "run", no_report=True)
    export(tmp_path / "run", tmp_path / "y.tsv", "--format=gwas-ssf", "--build=GRCh37")
    row = pd.read_csv(tmp_path / "y.tsv", sep="\t", keep_default_na=False).loc[0]
    expected = ["1_1000_G_A", "OA"] if form in ("vcf", "pgen") else ["#NA", "#NA"]
    assert row[["variant_id", "ref_allele"]].tolist() == expected
    assert row["ci_lower"] < row["beta"] < row["ci_upper"]


def test_tsv_holds_every_row_in_full(tmp_path):
    write_run(tmp_path, [results_table(null_scores(50, seed), f"y{seed}") for seed in range(2)])
    export(tmp_path, tmp_path / "all.tsv")
    table = read_results(tmp_path).table
    exported = pd.read_csv(tmp_path / "all.tsv", sep="\t", dtype=table.dtypes.to_dict())
    pd.testing.assert_frame_equal(exported, table, rtol=1e-12, atol=0)
    export(tmp_path, tmp_path / "one.tsv", "--pheno-name", "y1")
    assert pd.read_csv(tmp_path / "one.tsv", sep="\t")["phenotype"].tolist() == ["y1"] * 50


@pytest.mark.parametrize(
    ("columns", "flags", "message"),
    [
        ({}, "--format plink2", "traits with --pheno-name: a, b"),
        ({}, "--pheno-name c", "traits with --pheno-name: a, b"),
        ({}, "--format gwas-ssf --pheno-name a", "Add --build"),
        ({"method": "split"}, "--format plink2", "needs effect sizes"),
        (
            {"other_allele": ["2"]},
            "--format gwas-ssf --pheno-name a --build hg38",
            "No variant fits",
        ),
        ({}, "--out top_hits.tsv", "is part of the run"),
        ({}, "--out absent/out.tsv", "a folder that exists"),
    ],
)
def test_an_export_that_cannot_be_made_says_why(tmp_path, monkeypatch, columns, flags, message):
    write_run(tmp_path, [results_table([1], name, **columns) for name in "ab"])
    monkeypatch.chdir(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    flags, _, out = flags.partition("--out ")
    done = export(tmp_path, out or "out.tsv", *flags.split())
    assert done.exit_code == 2 and message in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
