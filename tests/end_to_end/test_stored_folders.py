"""Folders that gwsieve 0.1.0 wrote for a simulated study. They are never made anew."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import gwsieve

SCAN = {
    "bfile": "data/genotypes",
    "pheno": "data/traits.tsv",
    "pheno_name": "y1",
    "covar_name": "age,sex",
    "block_size": 8,
    "no_report": True,
}


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parent / "stored" / "format-1", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_finished_run_is_read_reported_and_exported(shell):
    result = gwsieve.read_results("finished")
    assert len(result.table) == 24
    assert result.top_hits.variant_id[0] == "snp8"
    assert shell("report", "finished").exit_code == 0
    assert "snp8" in Path("finished/report.html").read_text()
    assert shell("export", "finished", format="tsv", out="all.tsv").exit_code == 0
    exported = pd.read_csv("all.tsv", sep="\t")
    assert exported.p_value.tolist() == pytest.approx(result.table.p_value.tolist(), nan_ok=True)


def test_same_command_leaves_the_finished_run_as_it_is(shell):
    before = {path: path.read_bytes() for path in Path("finished").iterdir()}
    done = shell("scan", out="finished", **SCAN)
    assert done.exit_code == 0 and "results of gwsieve 0.1.0" in done.stderr
    assert {path: path.read_bytes() for path in before} == before


def test_same_command_completes_the_unfinished_run(shell):
    assert "blocks of gwsieve 0.1.0" in shell("scan", out="unfinished", **SCAN).stderr
    pd.testing.assert_frame_equal(
        gwsieve.read_results("unfinished").table, gwsieve.scan(**SCAN).table, check_exact=True
    )
