import json
import shlex

import click
import pandas as pd
import pytest
from report.fake_runs import null_scores, results_table, write_run

from gwsieve import InputError, read_results
from gwsieve.cli.options import setting_options
from gwsieve.results.record import reproducing_command
from gwsieve.settings import SETTINGS, make_settings


@pytest.fixture
def folder(tmp_path):
    return write_run(tmp_path, [results_table(null_scores(20), binary=True)], kind="binary")


def test_the_command_gives_back_the_settings_but_for_those_of_the_machine():
    kept = {
        "vcf": ["my data/chr*.vcf", "it's.vcf"],
        "pheno_name": ["$(x)", "a b"],
        "missing": ["-9", "NA"],
        "region": ["19:1,000-2,000", "X"],
        "threshold": 1e-8 / 3,
        "mac": 0,
        "no_report": True,
    }
    settings = make_settings(kept | {"scheduler": "tcp://head:8786", "overwrite": True})
    command = click.command()(setting_options(*SETTINGS)(lambda **flags: make_settings(flags)))
    words = shlex.split(reproducing_command(settings))
    assert command.main(words[2:], standalone_mode=False) == make_settings(kept)


def test_a_dataframe_is_a_placeholder_in_the_command():
    settings = make_settings({"pheno": pd.DataFrame({"IID": ["ann"], "y": [1]})})
    assert reproducing_command(settings) == "gwsieve scan --pheno PHENO_DATAFRAME.tsv"


def test_the_record_counts_cases(folder):
    counts = json.loads((folder / "run.json").read_text())["traits"][0]["sample_counts"]
    assert 100 < counts["cases"] < counts["analysed"] == 400


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder / "run.json").write_text('{"version": "9.0", "format_version": 99, "traits": 1}')
    with pytest.raises(InputError, match=r"gwsieve 9\.0 in format 99.*Upgrade"):
        read_results(folder)


def test_a_folder_without_a_run_says_so(tmp_path):
    with pytest.raises(InputError, match="holds no finished scan"):
        read_results(tmp_path)


@pytest.mark.parametrize("name", ["run.json", "summaries.json", "top_hits.tsv", "results.parquet"])
def test_a_damaged_file_is_named(folder, name):
    content = (folder / name).read_bytes()
    (folder / name).write_bytes(content[: len(content) - 30])
    with pytest.raises(InputError, match=f"Cannot read .*{name}"):
        result = read_results(folder)
        result.findings()
        len(result.table)


def test_top_hits_that_were_sorted_in_a_spreadsheet_are_refused(folder):
    header, *rows = (folder / "top_hits.tsv").read_text().splitlines(keepends=True)
    (folder / "top_hits.tsv").write_text("".join([header, *reversed(rows)]))
    with pytest.raises(InputError, match="rows or columns have been changed"):
        read_results(folder).findings()
