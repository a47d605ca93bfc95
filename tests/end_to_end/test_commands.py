import subprocess
import sys

import pandas as pd
import pytest
from end_to_end.studies import assert_same_table

import gwsieve
from gwsieve.cli.main import COMMANDS
from gwsieve.genetic_models import MODELS
from gwsieve.simulate.demo import CAUSAL_ID, write_demo_study

HEAVY = {"numpy", "numba", "pandas", "scipy", "pyarrow", "dask", "pysam", "matplotlib"}


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_imports_no_heavy_library(command):
    words = [sys.executable, "-X", "importtime", "-m", "gwsieve", *command.split(), "--help"]
    result = subprocess.run(words, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "Usage:" in result.stdout
    assert "click" in imported
    assert not imported & HEAVY


def test_the_demo_prints_its_hit_writes_a_report_and_can_run_twice(shell, tmp_path):
    first, second = (shell("demo", out=tmp_path) for _ in range(2))
    assert (first.exit_code, second.exit_code) == (0, 0)
    assert first.stdout == second.stdout
    assert first.stdout.startswith("Simulated")
    assert first.stdout.count(CAUSAL_ID) > 1
    assert CAUSAL_ID in (tmp_path / "report.html").read_text()
    table = gwsieve.read_results(tmp_path).table
    assert (len(table), set(table["n"])) == (169, {780})


@pytest.mark.parametrize("seed", range(5))
def test_the_demo_effect_is_found_and_a_linear_test_misses_it_for_any_seed(tmp_path, seed):
    write_demo_study(tmp_path / "data", seed)
    hits = gwsieve.scan(
        bfile=tmp_path / "data/genotypes",
        pheno=tmp_path / "data/traits.tsv",
        pheno_name="brain_volume",
        transform="log",
        covar_name="age,sex,site",
        out=tmp_path / "out",
        no_report=True,
    ).top_hits
    causal = hits.set_index("variant_id").loc[CAUSAL_ID]
    assert causal["p_value"] < 5e-8
    assert causal["p_additive"] > 0.05 / 169
    assert causal["best_model"] == "heterozygote"


def test_the_demo_leaves_a_data_folder_of_the_users_alone(shell, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/traits.tsv").write_text("mine")
    assert shell("demo", out=tmp_path).exit_code == 2
    assert (tmp_path / "data/traits.tsv").read_text() == "mine"


@pytest.mark.parametrize(
    "trait",
    [{"pheno_name": "y1"}, {"pheno_name": "case1"}, {"time": "time1", "event": "event1"}],
    ids=["quantitative", "binary", "survival"],
)
def test_a_scan_finds_exactly_what_simulate_planted(shell, tmp_path, trait):
    effects = [f"--effect={model}=0.04" for model in MODELS]
    sizes = {"samples": 6_000, "variants": 200, "binary": 1, "survival": 1, "case_rate": 0.4}
    shell("simulate", *effects, **sizes, missing_rate=0.01, out=tmp_path)
    truth = pd.read_csv(tmp_path / "truth.tsv", sep="\t")
    planted = truth["variant_id"][truth["phenotype"].isin(trait.values())]
    hits = gwsieve.scan(
        bfile=tmp_path / "genotypes",
        pheno=tmp_path / "traits.tsv",
        **trait,
        covar_name="age,sex",
        threshold=5e-8,
        out=tmp_path / "out",
    ).top_hits
    assert len(planted) == len(MODELS)
    assert set(hits["variant_id"][hits["significant"]]) == set(planted)


@pytest.mark.parametrize(
    "line",
    [
        "scan --maf 0.1 --maf=0.2",
        "scan --pheno a --pheno b",
        "survival t.tsv --time a --time b",
        "significance t.tsv --json --json",
        "export run --out a --out b",
        "simulate --out a --out b",
    ],
)
def test_a_flag_that_takes_one_value_is_refused_when_given_twice(shell, line):
    done = shell(*line.split())
    flag = next(word for word in line.split() if word.startswith("--"))
    assert done.exit_code == 2 and f"{flag} is given 2 times" in done.stderr


@pytest.mark.parametrize("n_traits", [1, 30])
def test_terminal_shows_a_screenful_of_many_hits_and_traits(shell, tmp_path, n_traits):
    shell("simulate", samples=100, variants=200, quantitative=n_traits, out=tmp_path)
    inputs = {"bfile": tmp_path / "genotypes", "pheno": tmp_path / "traits.tsv"}
    names = ",".join(f"y{number + 1}" for number in range(n_traits))
    out = tmp_path / "scan"
    done = shell("scan", **inputs, pheno_name=names, top=100_000, no_report=True, out=out)
    assert done.exit_code == 0 and 20 < len(done.output.splitlines()) < 55, done.output
    assert f"y{n_traits}: variants" in (out / "gwsieve.log").read_text()
    alone = gwsieve.scan(**inputs, pheno_name=f"y{n_traits}").table
    assert_same_table(gwsieve.read_results(out).table[-200:], alone)
