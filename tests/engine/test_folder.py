import json
import logging
import os
import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gwsieve.arrays import Floats
from gwsieve.engine import identity
from gwsieve.engine.parts import Part
from gwsieve.engine.run import open_run
from gwsieve.errors import InputError, RunError
from gwsieve.settings import make_settings
from gwsieve.stages.output import layout, write_table
from gwsieve.variables import Variable, design_matrix

N_BLOCKS = 4
OUT = Path("out")


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("g.vcf").write_bytes(b"genotypes" * 1000)
    Path("p.tsv").write_text("traits")


def opened(kind="scan", **values):
    settings = make_settings({"vcf": "g.vcf", "pheno": "p.tsv", "out": OUT} | values)
    return open_run(settings, layout(kind), [[Path(path)] for path in settings.vcf])


def part(index):
    """Block `index` has as many rows, so the first is empty."""
    tables = [
        pa.table({"phenotype": [trait] * 9, "chromosome": ["1"] * 9, "position": [index] * 9})
        for trait in "ab"
    ]
    return Part.of([table[:index] for table in tables], {"seen": 10})


def run(stop_at=None, error=KeyboardInterrupt, **values):
    """Do as a scan does. Returns the blocks that were computed, or None if it was finished."""
    with opened(**values) as started:
        folder = started.folder
        if folder.finished:
            return None
        parts = folder.parts("stage", N_BLOCKS)
        pending = parts.pending()
        for index in reversed(pending):
            if index == stop_at:
                raise error("stopped")
            parts.save(index, part(index))
        assert (parts.n_rows, parts.counts) == ([0, 1, 2, 3], {"seen": 40})
        write_table(started, parts, 2)
        (folder.path / "run.json").write_bytes(msgspec.json.encode(folder.identity))
        folder.complete()
        return pending


def stop(at=1, error=KeyboardInterrupt, **values):
    with pytest.raises(error, match="stopped"):
        run(at, error, **values)


def files(but=None):
    return {p: p.read_bytes() for p in OUT.rglob("*") if p.is_file() and p.name != but}


def test_a_whole_trait_comes_before_the_next_and_nothing_else_is_left():
    run()
    table = pq.read_table(OUT / "results.parquet").to_pydict()
    assert table["phenotype"] == ["a"] * 6 + ["b"] * 6
    assert table["position"] == [1, 2, 2, 3, 3, 3] * 2
    assert sorted(path.name for path in OUT.iterdir()) == [
        "gwsieve.log",
        "results.parquet",
        "run.json",
    ]


def test_continued_run_computes_only_the_rest_and_gives_the_same_bytes():
    run(out="whole")
    stop(threads=1)
    assert run(threads=5, cluster="local", workers=2, quiet=True, no_report=True) == [0, 1]
    assert (OUT / "results.parquet").read_bytes() == Path("whole/results.parquet").read_bytes()


@dataclass
class Found:
    name: str
    score: float
    values: Floats


def test_a_stages_values_come_in_order_and_are_not_computed_twice():
    computed = []

    def find(scale, task):
        if task == "stop":
            raise RunError("stopped")
        computed.append(task)
        return Found(task, np.float64("-inf"), scale * np.eye(2))

    def values(tasks):
        with opened(threads=1) as started, started.workers.sharing(3) as workers:
            return started.values("found", workers, find, tasks, Found)

    values(["a"])
    with pytest.raises(RunError):
        values(["a", "stop"])
    found = values(["a", "b"])
    assert [each.name for each in found] == computed == ["a", "b"]
    assert found[0].score == -np.inf and found[0].values.tolist() == [[3, 0], [0, 3]]


@pytest.mark.parametrize("end", [run, partial(stop, 3, InputError)])
def test_remembered_step_is_private_and_goes_when_the_run_completes_or_is_refused(end):
    for value in (1, 2):
        with opened() as started:
            assert started.remember("fit", int, partial(int, value)) == 1
    [saved] = OUT.rglob("fit*")
    assert saved.stat().st_mode & 0o077 == 0
    end()
    assert not saved.exists()


def test_finished_run_is_left_as_it_is():
    run()
    before = files()
    assert run() is None
    assert files() == before


def test_setting_newer_than_the_run_counts_as_its_default_there():
    run()
    record = json.loads((OUT / "run.json").read_text())
    for name in ("seed", "covar_name", "mac", "keep"):
        del record["settings"][name]
    (OUT / "run.json").write_text(json.dumps(record))
    assert run() is None
    with pytest.raises(InputError, match="--seed was 0 and is now 1"):
        run(seed=1)


def test_finished_run_whose_table_was_deleted_is_computed_again():
    run()
    (OUT / "results.parquet").unlink()
    assert run() == [0, 1, 2, 3]


def test_any_damage_to_a_part_is_noticed():
    stop()
    other, path = sorted(OUT.rglob("*.part"))
    sound = path.read_bytes()
    flips = [sound[:i] + bytes([sound[i] ^ 1]) + sound[i + 1 :] for i in range(len(sound))]
    with opened() as started:
        for damaged in [b"", sound[:5], sound[:-1], bytes(len(sound)), other.read_bytes(), *flips]:
            path.write_bytes(damaged)
            assert started.folder.parts("stage", N_BLOCKS).pending() == [0, 1, 3]


def test_part_damaged_during_the_run_gives_no_table():
    with pytest.raises(RunError, match=r"damaged.*same command"), opened() as started:
        parts = started.folder.parts("stage", N_BLOCKS)
        for index in range(N_BLOCKS):
            parts.save(index, part(index))
        last = max(OUT.rglob("*.part"))
        last.write_bytes(last.read_bytes()[:-20])
        write_table(started, parts, 2)
    assert not list(OUT.glob("*parquet"))
    assert run() == [3]


@pytest.mark.parametrize("earlier", [run, stop])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kind": "sets"}, "made by gwsieve scan"),
        ({"seed": 1}, "--seed was 0 and is now 1"),
        ({"covar_name": "age,sex"}, "--covar-name was not given and is now age,sex"),
        ({"keep": "p.tsv"}, r"--keep was not given and is now .*p\.tsv"),
        ({"pheno": "g.vcf"}, r"g\.vcf differs from .*p\.tsv"),
        ({"vcf": ["g.vcf", "p.tsv"]}, "had 2 input files and now has 3"),
    ],
)
def test_other_settings_are_refused_by_name(earlier, change, message):
    earlier()
    before = files()
    with pytest.raises(InputError, match=f"{message}.*--overwrite"):
        run(**change)
    assert files() == before


def test_another_version_uses_no_block_of_the_run_and_keeps_them_until_it_is_done(monkeypatch):
    stop()
    with monkeypatch.context() as patch:
        patch.setattr(identity, "__version__", "99")
        with pytest.raises(InputError, match="--seed was 0"):
            run(seed=1)
        stop(2)
        with opened() as started:
            assert started.folder.parts("stage", N_BLOCKS).pending() == [0, 1, 2]
    assert run() == [0, 1]
    assert not (OUT / "_parts").exists()


@pytest.mark.parametrize("name", ["g.vcf", "p.tsv"])
def test_edit_that_keeps_size_and_time_is_noticed(name):
    stop()
    status = Path(name).stat()
    Path(name).write_bytes(Path(name).read_bytes()[:-1] + b"!")
    os.utime(name, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(InputError, match=f"{name} has changed"):
        run()


def test_other_spellings_and_copies_are_the_same_run():
    stop(mac=5, maf=0)
    os.utime("p.tsv", (1, 1))
    shutil.copy("g.vcf", "copy.vcf")
    assert run(vcf="copy.vcf", pheno=Path("p.tsv").absolute(), out="out/../out") == [0, 1]


def test_huge_file_is_sampled_and_its_time_vouches_for_the_rest():
    os.truncate("g.vcf", 1 << 40)
    os.utime("g.vcf", (1e9, 1e9))
    stop()
    os.utime("g.vcf")
    with pytest.raises(InputError, match=r"new modification time.*touch -t 200109"):
        run()
    os.utime("g.vcf", (1e9, 1e9))
    assert run() == [0, 1]
    os.truncate("g.vcf", 0)


def test_dataframes_are_compared_by_content():
    frame = pd.DataFrame({"IID": ["a", "b"], "y": [1.0, 2.0]})
    run(pheno=frame)
    assert run(pheno=frame.copy()) is None
    for changed in (frame.assign(y=[2.0, 1.0]), frame.rename(columns={"y": "z"})):
        with pytest.raises(InputError, match="DataFrame has changed"):
            run(pheno=changed)


def test_pipe_is_not_read_and_never_taken_for_the_same():
    os.mkfifo("pipe")
    run(pheno="pipe")
    with pytest.raises(InputError, match="pipe"):
        run(pheno="pipe")


@pytest.mark.parametrize("at", [3, 1], ids=["before any block", "in mid-run"])
def test_command_corrected_after_bad_input_needs_no_overwrite(at):
    stop(at, InputError)
    Path("g.vcf").write_text("mended")
    assert run() == [0, 1, 2, 3]


def test_blocks_saved_before_bad_input_serve_the_same_command():
    stop(1, InputError)
    assert run() == [0, 1]


@pytest.mark.parametrize(("earlier", "left_to_do"), [(run, None), (stop, [0, 1])])
def test_overwrite_that_fails_on_bad_input_loses_nothing(earlier, left_to_do):
    earlier()
    before = files(but="gwsieve.log")
    stop(1, InputError, seed=1, overwrite=True)
    assert before.items() <= files().items()
    assert run() == left_to_do


def test_interrupted_overwrite_continues():
    run()
    stop(seed=1, overwrite=True)
    assert run(seed=1, overwrite=True) == [0, 1]


def test_overwrite_removes_only_the_earlier_run():
    run()
    (OUT / "_parts").mkdir()
    for name in ("report.html", "notes.txt", "_parts/mine.txt"):
        (OUT / name).write_text("text")
    run(seed=1, overwrite=True)
    names = {path.name for path in files()}
    assert names == {"results.parquet", "run.json", "gwsieve.log", "notes.txt", "mine.txt"}
    assert run(seed=1) is None


@pytest.mark.parametrize("name", ["results.parquet", "run.json", "report.html", "top_hits.tsv"])
def test_users_own_file_is_never_replaced(name):
    OUT.mkdir()
    (OUT / name).write_text("{}")
    with pytest.raises(InputError, match=f"holds {name}, but no gwsieve run"):
        run(overwrite=True)
    assert files() == {OUT / name: b"{}"}


def test_results_without_their_record_need_overwrite():
    run()
    (OUT / "run.json").unlink()
    with pytest.raises(InputError, match="--overwrite"):
        run()
    assert run(overwrite=True) == [0, 1, 2, 3]


def test_running_out_of_memory_says_what_to_reduce_and_keeps_the_blocks():
    with pytest.raises(RunError, match=r"out of memory.*--threads"):
        run(1, MemoryError)
    assert run() == [0, 1]


def test_need_for_memory_that_is_known_is_refused_beforehand():
    n_samples = 10**12
    ages = [Variable("age", np.broadcast_to(1.0, n_samples))]
    with pytest.raises(RunError, match=r"needs at least 16,000.0 GB.*fewer covariates"):
        design_matrix(ages, n_samples)


def test_folder_that_is_a_file_is_bad_input():
    with pytest.raises(InputError, match="It is a file"):
        run(out="p.tsv")


def test_log_gets_details_and_traceback_but_the_callers_handlers_do_not(caplog):
    with pytest.raises(ZeroDivisionError), opened():
        logging.getLogger("gwsieve.test").debug("sample 007")
        logging.getLogger("gwsieve.test").warning("take care")
        raise ZeroDivisionError
    log = (OUT / "gwsieve.log").read_text()
    assert all(text in log for text in ("sample 007", "take care", "Traceback", "ZeroDivision"))
    assert caplog.messages == ["take care"]
