"""Runs over different variants, merged, against one run over all of them."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from end_to_end.studies import assert_same_table, null_study

import gwsieve

CHROMOSOMES = ["1", "2", "10"]


@pytest.fixture
def study(tmp_path, monkeypatch):
    """A strong effect on 2, and on 10 a weaker one."""
    monkeypatch.chdir(tmp_path)
    study = null_study(400, 90).with_variant_columns(chromosome=np.repeat(CHROMOSOMES, 30))
    y = study.people["y"] + 0.8 * study.dosages[40] + 0.3 * study.dosages[70]
    return study.with_columns(y=y, z=y[::-1].to_numpy())


def scan(out, files, **settings):
    usual = {"pheno_name": "y,z", "covar_name": "age,sex", "no_report": True, "out": out}
    return gwsieve.scan(**files | usual | settings)


def assert_same_run(found, expected):
    assert_same_table(found.table, expected.table)
    assert_same_table(found.top_hits, expected.top_hits)
    signals = [pd.read_csv(run.folder / "signals.tsv", sep="\t") for run in (found, expected)]
    pd.testing.assert_frame_equal(*signals, rtol=1e-3)
    assert found.findings() == expected.findings()
    assert found.record.traits[0].threshold == 0.05 / 90


@pytest.mark.parametrize("by", ["region", "extract"])
def test_parts_of_one_file_merge_into_the_whole_scan(study, shell, by):
    files = study.save("all")
    for start, chromosome in enumerate(CHROMOSOMES):
        Path(f"{chromosome}.txt").write_text("\n".join(study.variants["variant_id"][start::3]))
        scan(chromosome, files, **{by: chromosome if by == "region" else f"{chromosome}.txt"})
    done = shell("merge", "10", "1", "2", out="merged")
    assert done.exit_code == 0 and Path("merged/report.html").exists(), done.output
    merged = gwsieve.read_results("merged")
    assert_same_run(merged, scan("whole", files))
    assert "already holds this run" in shell(*shlex.split(merged.record.command)[1:]).stderr


@pytest.mark.parametrize("form", ["bed", "vcf.gz"])
def test_runs_on_a_file_each_merge_in_the_files_natural_order(study, shell, form):
    table, genotypes = {"pheno": study.save("all")["pheno"]}, []
    for chromosome in CHROMOSOMES:
        rows = np.flatnonzero(study.variants["chromosome"] == chromosome)
        flag, path = next(iter(study.of_variants(rows).save(f"chr{chromosome}", form).items()))
        scan(chromosome, table | {flag: path})
        genotypes.append(path)
    done = shell("merge", *sorted(CHROMOSOMES), out="merged", no_report=True)
    assert done.exit_code == 0, done.output
    merged = gwsieve.read_results("merged")
    assert_same_run(merged, scan("whole", table | {flag: genotypes}, unrelated=True))
    assert all("shared no background" in text for text in (done.stderr, merged.record.notes[-1]))


def test_runs_must_share_their_mixed_model(shell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = null_study(150, 2400).with_variant_columns(chromosome=np.repeat([*"1234"], 600))
    y = study.people["y"] + 0.04 * study.dosages.sum(axis=0)
    study = study.with_columns(y=y, z=y[::-1].to_numpy())
    files = study.save("all")
    for name, rows in ("a", slice(1200)), ("b", slice(1200, None)):
        own = study.of_variants(rows).save(f"half_{name}") | {"pheno": files["pheno"]}
        scan(f"{name}_alone", own)
        scan(name, own, background="all.bed")
    assert "did not share one mixed model" in shell("merge", "a_alone", "b_alone", out="m").stderr
    assert shell("merge", "a", "b", out="m", no_report=True).exit_code == 0
    merged, whole = gwsieve.read_results("m"), scan("whole", files)
    assert merged.record.traits[0].heritability > 0
    assert_same_table(merged.top_hits, whole.top_hits)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"region": "1:20000-"}, "overlap: both have 1 20000 v19"),
        ({"region": None}, "overlap"),
        ({"covar_name": "age"}, "--covar-name was age,sex and is now age"),
        ({"seed": 1}, "--seed was 0 and is now 1"),
        ({"pheno": "other.tsv"}, "other.tsv differs from"),
        ({"extract": "ids.txt"}, "would test 2 32000 v31"),
    ],
)
def test_overlaps_gaps_and_other_studies_are_refused(study, shell, other, message):
    files = study.save("all")
    study.with_columns(y=study.people["z"]).save("other")
    Path("ids.txt").write_text("v30")
    scan("a", files, region="1")
    scan("b", files, **{"region": "2"} | other)
    done = shell("merge", "a", "b", out="merged")
    assert done.exit_code == 2 and message in done.stderr, done.stderr
    assert not Path("merged/results.parquet").exists()


def test_changed_inputs_and_a_run_as_the_output_are_refused(study, shell):
    files = study.save("all")
    scan("a", files, region="1")
    assert "one of the runs" in shell("merge", "a", out="a", overwrite=True).stderr
    study.with_columns(y=study.people["z"]).save("all")
    assert "all.tsv has changed since" in shell("merge", "a", out="merged").stderr
