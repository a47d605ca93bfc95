from pathlib import Path

import pytest
from genotypes.files import (
    called_sites,
    edit,
    load,
    random_calls,
    write_bed,
    write_bgen,
    write_pgen,
)

from gwsieve.errors import InputError
from gwsieve.genotypes.sources import open_genotypes
from gwsieve.settings import make_settings

CALLS = random_calls(3, 4)
IN_ORDER = ["c.1", "c.2", "c.10", "c.X"]


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in IN_ORDER:
        write_bed(name, CALLS)


def opened(**values):
    paths = [file.paths[0] for file in open_genotypes(make_settings(values))]
    assert all(path.is_absolute() for path in paths)
    return [path.stem for path in paths]


@pytest.mark.parametrize("pattern", ["c.*", "c*", "c.*.bed", "c*.fam"])
def test_a_glob_gives_natural_order(pattern):
    assert opened(bfile=pattern) == IN_ORDER


def test_repeated_flags_keep_their_order_and_may_carry_an_extension():
    assert opened(bfile=["c.X.bim", "c.10.bed", "c.1"]) == ["c.X", "c.10", "c.1"]


def test_a_glob_skips_indexes():
    write_bgen(Path("b1.bgen"), called_sites(CALLS), index=True)
    assert opened(bgen="b*") == ["b1"]


def test_a_name_with_brackets_is_no_glob():
    assert opened(bfile=write_bed("c.[12]", CALLS)) == ["c.[12]"]


def test_files_of_the_same_samples_share_one_list():
    first, second = open_genotypes(make_settings({"bfile": "c.[12]"}))
    assert first.samples.iid is second.samples.iid


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_one_file_under_two_names_is_refused(link):
    link(Path("d.bed"), "c.1.bed")
    with pytest.raises(InputError, match=r"d\.bed is given twice"):
        opened(bfile=["c.1", "d"])


@pytest.mark.parametrize("ending", ["bed", "bim", "fam"])
def test_a_missing_file_of_the_set_is_named(ending):
    Path(f"c.1.{ending}").unlink()
    with pytest.raises(InputError, match=rf"no file .*c\.1\.{ending}"):
        opened(bfile="c.1")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({}, "but got none"),
        ({"bfile": "c.1", "pfile": "c.1"}, "--bfile and --pfile"),
        ({"bfile": ["c*", "c.2"]}, "given twice"),
        ({"bfile": "d*"}, "No file matches"),
        ({"bgen": "."}, "folder"),
        ({"bgen": "c.1.bed"}, "not a BGEN"),
        ({"bfile": "c.1", "sample": "c.1.fam"}, "--sample belongs to --bgen"),
        ({"bfile": "c.1", "flank": 5}, "--flank"),
    ],
)
def test_flags_that_make_no_sense_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        load(**values)


def test_a_header_that_contradicts_the_build_stops_the_run():
    write_pgen("p", CALLS)
    edit("p.pvar", lambda raw: b"##contig=<ID=1,length=248956422>\n" + raw)
    assert len(load(pfile="p", build="hg38").variants) == 3
    with pytest.raises(InputError, match="shows GRCh38, but --build is hg19"):
        load(pfile="p", build="hg19")


@pytest.mark.parametrize(
    ("bgen", "sample"),
    [
        (["c1.bgen", "c2.bgen", "x.bgen"], ["c.sample", "c.sample", "x.sample"]),
        (["c*.bgen", "x.bgen"], ["c.sample", "x.sample"]),
        (["c*.bgen", "x.bgen"], "*.sample"),
    ],
)
def test_each_bgen_may_have_its_own_sample_file(bgen, sample):
    for name, n_samples in ("c1", 4), ("c2", 4), ("x", 3):
        write_bgen(Path(f"{name}.bgen"), called_sites(CALLS[:, :n_samples]), ids=None)
        Path(f"{name[0]}.sample").write_text("ID\n0\n" + "\n".join("abcd"[:n_samples]))
    files = open_genotypes(make_settings({"bgen": bgen, "sample": sample}))
    assert ["".join(file.samples.iid) for file in files] == ["abcd", "abcd", "abc"]
    with pytest.raises(InputError, match="2 --sample files for 3 BGEN"):
        open_genotypes(make_settings({"bgen": "*.bgen", "sample": "*.sample"}))
