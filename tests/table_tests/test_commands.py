import json

import pandas as pd
import pytest

from gwsieve import survival_test

SURVIVAL = "--time time --event dead"
COMMANDS = {
    "significance": "--response y --test b --adjust c",
    "survival": f"{SURVIVAL} --test a --adjust c",
    "additivity": "--response y --terms a,b --terms c",
}


@pytest.mark.parametrize("command", COMMANDS)
def test_json_is_one_object_alone_on_standard_output(command, run):
    result = run(command, COMMANDS[command] + " --json")
    record = json.loads(result.stdout)
    assert (record["test"], record["n"], record["n_dropped"]) == (command, 193, 7)
    assert {"method", "statistic"} < record.keys()
    assert 0 < record["p_value"] < 0.05
    assert "Read 200 rows" in result.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_verdict_states_the_finding_and_quiet_hides_the_log(command, run):
    result = run(command, COMMANDS[command] + " --quiet")
    assert result.stdout.startswith("Evidence that")
    assert "n = 193 (7 dropped" in result.stdout
    assert result.stderr == ""


def test_each_prints_a_list_and_corrects_its_verdicts(run):
    records = json.loads(run("survival", f"{SURVIVAL} --test a,b --each --json").stdout)
    assert [record["columns"] for record in records] == [["a"], ["b"]]
    verdicts = run("survival", f"{SURVIVAL} --test a,b --each").stdout
    assert "No evidence that survival is related to b" in verdicts
    assert "0.05 over 2 tests" in verdicts


def test_additivity_names_the_pair_behind_a_rejection(run):
    verdict = run("additivity", COMMANDS["additivity"]).stdout
    assert verdict.count("Behind it") == verdict.count("Behind it: a:b") == 1
    assert run("additivity", COMMANDS["additivity"] + " --allow B:a").stdout.startswith("No evid")


def test_hsic_shows_progress_and_warns_of_unequal_variance(run):
    result = run("additivity", COMMANDS["additivity"] + " --method hsic --resamples 49")
    assert "49 resamples" in result.stderr
    assert "variance" in result.stderr
    assert "the least that 49 resamples can give" in result.stdout


@pytest.mark.parametrize("name", ["out.tsv", "out.parquet"])
def test_out_has_a_row_per_test(name, run, frame, tmp_path):
    run("survival", f"{SURVIVAL} --test a,site --adjust b,c --each --out", tmp_path / name)
    if name.endswith("tsv"):
        written = pd.read_csv(tmp_path / name, sep="\t")
    else:
        written = pd.read_parquet(tmp_path / name)
    results = survival_test(
        frame, time="time", event="dead", test="a,site", adjust="b,c", each=True
    )
    assert written.p_value.tolist() == pytest.approx([result.pvalue for result in results])
    assert written.adjusted_for.tolist() == ["b,c", "b,c"]


def test_column_name_does_not_become_a_formula(frame, tmp_path):
    frame = frame.rename(columns={"a": "=1+1"})
    survival_test(frame, time="time", event="dead", test="=1+1", out=tmp_path / "out.tsv")
    assert "\t'=1+1\t" in (tmp_path / "out.tsv").read_text()


@pytest.mark.parametrize(
    ("command", "name", "start"),
    [
        ("survival", "km.png", b"\x89PNG"),
        ("additivity", "fit.pdf", b"%PDF"),
        ("significance", "fit.svg", b"<?xml"),
    ],
)
def test_plot_is_written_in_the_format_of_its_name(command, name, start, run, tmp_path):
    run(command, COMMANDS[command] + " --plot", tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("flag", "name", "message"),
    [
        ("--out", "table.tsv", "would replace the input"),
        ("--out", "link.tsv", "would replace the input"),
        ("--out", "out.txt", ".tsv, .parquet"),
        ("--out", "absent/out.tsv", "no writable folder"),
        ("--plot", "plot.doc", ".png"),
    ],
)
def test_unusable_output_exits_2_and_keeps_the_input(flag, name, message, run, table, tmp_path):
    before = table.read_bytes()
    (tmp_path / "link.tsv").symlink_to(table)
    result = run("survival", f"{COMMANDS['survival']} {flag}", tmp_path / name)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert table.read_bytes() == before


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("name", ["IID", "Sample ID", "patient"])
def test_repeated_ids_are_refused(command, name, run, frame, table):
    pd.concat([frame] * 3).rename(columns={"IID": name}).to_csv(table, sep="\t", index=False)
    result = run(command, COMMANDS[command] + " --id-column patient" * (name == "patient"))
    assert result.exit_code == 2
    assert "'S0' is repeated" in result.stderr


def test_ids_may_repeat_across_families_or_as_strata(frame):
    pairs = frame.assign(IID=frame.index // 2)
    flags = {"time": "time", "event": "dead", "test": "a"}
    assert survival_test(pairs.assign(FID=frame.index % 2), **flags).n == 200
    assert survival_test(pairs, strata="IID", **flags).strata == ("IID",)


def test_survival_reports_ratios_medians_and_the_design(run, frame, table):
    frame.assign(start=frame.time * (frame.index % 3) / 4).to_csv(table, sep="\t", index=False)
    flags = f"{SURVIVAL} --test a --entry START --strata site"
    (effect,) = json.loads(run("survival", flags + " --json").stdout)["effects"]
    assert (effect["term"], effect["direction"]) == ("a", "higher")
    assert 1 < effect["ci_lower"] < effect["hazard_ratio"] < effect["ci_upper"]
    verdict = run("survival", flags).stdout
    assert "Efron's ties, entry at start, stratified by site" in verdict
    assert f"a per unit: {effect['hazard_ratio']:.2f} (95% CI" in verdict
    assert verdict.count(", median ") == 4


def test_entry_at_the_exit_names_the_row(run, frame, table):
    frame.assign(start=frame.time * (frame.index == 4)).to_csv(table, sep="\t", index=False)
    result = run("survival", f"{SURVIVAL} --test a --entry start")
    assert result.exit_code == 2
    assert "line 6" in result.stderr


@pytest.mark.parametrize(
    ("flag", "words"), [("", "log odds of dead"), ("--scale RISK", "risk of dead")]
)
def test_additivity_verdict_names_the_scale(flag, words, run):
    assert words in run("additivity", f"--response dead --terms a,b {flag}").stdout


def test_out_has_numbers_where_each_test_has_one_effect(frame, tmp_path):
    path = tmp_path / "out.parquet"
    results = survival_test(frame, time="time", event="dead", test="a,b", each=True, out=path)
    ratios = [result.effects[0].hazard_ratio for result in results]
    assert pd.read_parquet(path).effects_hazard_ratio.tolist() == ratios
