"""Folders that released versions wrote for a simulated study. They are never made anew."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import gwsieve

STORED = Path(__file__).parent / "stored"
COMMON = {"bfile": "data/genotypes", "covar_name": "age,sex", "block_size": 8, "no_report": True}
SCAN = COMMON | {"pheno": "data/traits.tsv", "pheno_name": "y1"}
OUTCOMES = COMMON | {"pheno": "data/outcomes.tsv"}
SURVIVAL = {"time": "years", "event": "died", "keep": "data/genotypes.fam"}
FINISHED = {
    "0.1.0/finished": SCAN,
    "0.2.0/traits": OUTCOMES | {"pheno_name": "y1,ill", "top": 3, "region": ["3", "4", "5"]},
    "0.2.0/survival": OUTCOMES | SURVIVAL | {"region": "4:1-23000000", "build": "GRCh38"},
    "0.2.0/split": OUTCOMES | {"pheno_name": "y1", "method": "split", "region": "4"},
}
AGAIN = "Scan again"


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("folder", FINISHED)
def test_finished_run_opens_whole_and_says_to_scan_again(folder, caplog):
    result = gwsieve.read_results(folder)
    assert AGAIN in caplog.text
    pd.testing.assert_frame_equal(result.table, pd.read_parquet(f"{folder}/results.parquet"))
    hits = pd.read_csv(f"{folder}/top_hits.tsv", sep="\t")
    assert set(hits) <= set(result.top_hits)
    assert result.top_hits.p_value.tolist() == pytest.approx(hits.p_value.tolist())
    traits = json.loads(Path(folder, "run.json").read_text())["traits"]
    assert len(result.findings()) >= len(traits)
    for trait in traits:
        for plot in (result.plot_manhattan, result.plot_qq, result.plot_genotypes):
            assert plot(trait["name"]).has_data()


@pytest.mark.parametrize("folder", FINISHED)
def test_finished_run_is_reported_and_exported_with_the_warning(folder, shell):
    table = pd.read_parquet(f"{folder}/results.parquet")
    assert AGAIN in shell("report", folder).stderr
    page = Path(folder, "report.html").read_text()
    assert AGAIN in page and table.variant_id[table.p_value.idxmin()] in page
    assert AGAIN in shell("export", folder, format="tsv", out="all.tsv").stderr
    exported = pd.read_csv("all.tsv", sep="\t")
    assert exported.p_value.tolist() == pytest.approx(table.p_value.tolist(), nan_ok=True)
    for form in ("plink2", "gwas-ssf") if "beta" in table else ():
        one = {"pheno_name": table.phenotype[0], "build": "GRCh38", "out": f"{form}.tsv"}
        assert shell("export", folder, format=form, **one).exit_code == 0


@pytest.mark.parametrize("folder", FINISHED)
def test_same_command_leaves_the_finished_run_as_it_is(folder, shell):
    before = {path: path.read_bytes() for path in Path(folder).iterdir()}
    settings = FINISHED[folder].copy()
    regions = settings.pop("region") if isinstance(settings.get("region"), list) else []
    done = shell("scan", *(f"--region={each}" for each in regions), out=folder, **settings)
    assert done.exit_code == 0 and AGAIN in done.stderr
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
def test_same_command_completes_the_unfinished_run(version, shell):
    done = shell("scan", out=f"{version}/unfinished", **SCAN)
    assert f"blocks of gwsieve {version}" in done.stderr and AGAIN not in done.stderr
    table = gwsieve.read_results(f"{version}/unfinished").table
    pd.testing.assert_frame_equal(table, gwsieve.scan(**SCAN).table, check_exact=True)
