"""PLINK's files as people really have them."""

import codecs
import re
from pathlib import Path

import numpy as np
import pytest
from genotypes.files import (
    edit,
    load,
    random_calls,
    write_bed,
    write_multi_allelic,
    write_pgen,
    zstd,
)
from numpy.testing import assert_allclose, assert_array_equal

from gwsieve.errors import InputError
from gwsieve.genotypes import blocks, variant_files
from gwsieve.genotypes.protocol import FEMALE, MALE, UNKNOWN_SEX

CALLS = random_calls(25, 7)


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_bed("a", CALLS)
    write_pgen("a", CALLS)


def drop_line(number):
    return lambda raw: b"".join(np.delete(np.array(raw.splitlines(True), object), number))


@pytest.mark.parametrize(
    "change",
    [
        lambda raw: raw.replace(b"\t", b" "),
        lambda raw: re.sub(rb"(?m)^|[\t ]", b"  \t", raw),
        lambda raw: raw.replace(b"\n", b"\r\n"),
        lambda raw: b"\n" + raw.replace(b"\n", b"\n \r\n"),
        lambda raw: raw.rstrip(),
        lambda raw: codecs.BOM_UTF8 + raw,
    ],
    ids=["blanks", "padded", "crlf", "blank lines", "no last newline", "bom"],
)
@pytest.mark.parametrize(("flag", "lists"), [("bfile", "bim fam"), ("pfile", "pvar psam")])
def test_spacing_and_line_ends_change_nothing(small_buffers, change, flag, lists):
    clean = load(**{flag: "a"})
    for ending in lists.split():
        edit(f"a.{ending}", change)
    found = load(**{flag: "a"}, block_size=4)
    assert found.variants.equals(clean.variants)
    assert (found.samples.iid, found.samples.fid) == (clean.samples.iid, clean.samples.fid)
    assert_array_equal(found.dosages, CALLS)


def test_sample_ids_stay_text():
    ids = ["007", "7", "1e5", "NA", "1234567890123456789", "\"O'Neil", "#Muñoz"]
    Path("a.fam").write_text("".join(f"0 {name} 0 0 1 -9\n" for name in ids), "cp1252")
    assert load(bfile="a").samples.iid == ids


def test_variant_names_stay_text_and_missing_ids_are_made():
    edit("a.bim", lambda raw: raw.replace(b"rs0", b"007").replace(b"rs1\t", b'"NA\t'))
    edit("a.bim", lambda raw: raw.replace(b"rs2\t", b".\t"))
    assert load(bfile="a").column("variant_id")[:3] == ["007", '"NA', "1:300:A:G"]


def test_a_fam_gives_sex_and_trait():
    samples = load(bfile="a").samples
    assert samples.sex[:3].tolist() == [UNKNOWN_SEX, MALE, FEMALE]
    assert samples.traits == {"PHENO1": [f"{i}.5" for i in range(7)]}


def test_a_header_in_a_fam_is_not_a_sample():
    edit("a.fam", lambda raw: b"FID IID PAT MAT SEX height\n" + raw)
    samples = load(bfile="a").samples
    assert (samples.iid, list(samples.traits)) == ([f"s{i}" for i in range(7)], ["height"])


def test_a_psam_is_read_by_its_header():
    rows = "".join(f"f{i} s{i} {i} {'MF'[i % 2]} NA\n" for i in range(7))
    Path("a.psam").write_text("##note\n#FID IID bmi SEX ldl\n" + rows)
    samples = load(pfile="a").samples
    assert (samples.fid[1], samples.iid[1], samples.sex[1]) == ("f1", "s1", FEMALE)
    assert list(samples.traits) == ["bmi", "ldl"]


def test_a_bim_may_lack_genetic_distances():
    clean = load(bfile="a")
    edit("a.bim", lambda raw: raw.replace(b"\t0\t", b"\t"))
    assert load(bfile="a").variants.equals(clean.variants)


def test_a_pgen_may_come_with_a_bim_and_a_fam():
    Path("a.pvar").unlink()
    Path("a.psam").unlink()
    found = load(pfile="a")
    assert found.variants.equals(load(bfile="a").variants) and found.samples.fid[1] == "f1"
    assert_array_equal(found.dosages, CALLS)


@pytest.mark.parametrize(
    ("path", "change"),
    [
        ("a.bim", lambda raw: raw.replace(b"\n", b"\t0.3\tnote\n")),
        ("a.psam", lambda raw: re.sub(rb"(\d)\n", rb"\1 x y\n", raw)),
        ("a.psam", lambda raw: raw.replace(b"\n", b"\tcity\n").replace(b"2\tcity", b"2\tNew York")),
        ("a.psam", lambda raw: raw.replace(b"\n", b"\tcity\n").replace(b"2\tcity", b"2\t")),
        ("a.psam", bytes.lower),
        ("a.pvar", lambda raw: b"# made by hand\n##source=x\n#CHROMOSOMES 1 to 3\n" + raw),
    ],
)
def test_extra_columns_and_comments_change_nothing(path, change):
    flags = {"pfile" if ".p" in path else "bfile": "a"}
    clean = load(**flags)
    edit(path, change)
    found = load(**flags, block_size=4)
    assert found.variants.equals(clean.variants) and found.samples.iid == clean.samples.iid


def test_a_pvar_may_be_a_bim_or_have_more_columns():
    clean = load(pfile="a")
    edit("a.pvar", lambda raw: raw.replace(b"ALT", b"ALT\tINFO").replace(b"G\n", b"G\tA=b c\n"))
    assert load(pfile="a").variants.equals(clean.variants)
    Path("a.bim").replace("a.pvar")
    assert load(pfile="a").variants.equals(clean.variants)


@pytest.mark.parametrize(
    ("text", "position"),
    [("16777217", 16777217), ("1e+05", 100000), ("1.6e+07", 16000000), ("2147483647", 2**31 - 1)],
)
def test_positions_are_exact(text, position):
    edit("a.bim", lambda raw: raw.replace(b"\t100\t", f"\t{text}\t".encode(), 1))
    assert load(bfile="a").column("position")[:2] == [position, 200]


@pytest.mark.parametrize("text", ["1.67772e+07", "12.5", "NA", "-3", "2147483648", "0x10"])
def test_a_bad_position_is_refused_with_its_line(text):
    edit("a.bim", lambda raw: raw.replace(b"rs21\t0\t200", f"rs21\t0\t{text}".encode()))
    with pytest.raises(InputError, match=rf"a\.bim, line 22: the position '{re.escape(text)}'"):
        load(bfile="a", block_size=5)


@pytest.mark.parametrize(
    ("path", "change", "message"),
    [
        ("a.bed", lambda raw: raw[:-1], r"52 bytes, but 7 samples .* 25 variants .* need 53"),
        ("a.bed", lambda raw: b"\x6c\x1b\x30" + raw[3:], "not a PLINK 1 .bed"),
        ("a.bim", drop_line(3), r"24 variants \(a.bim\)"),
        ("a.bim", lambda raw: raw[:-3], "line 25 has 5 fields"),
        ("a.bim", lambda raw: raw.replace(b"rs7", b"rs 7"), "line 8 has 7 fields"),
        ("a.bim", lambda raw: raw.replace(b"rs7", b"rs\xe9"), "not UTF-8"),
        ("a.bim", lambda raw: b"", "lists no variants"),
        ("a.fam", drop_line(3), "a.fam, which seems to have lost a line"),
        ("a.fam", lambda raw: raw.replace(b"f2 ", b""), "line 3 has 5 fields"),
        ("a.fam", lambda raw: b"\n", "has no samples"),
        ("a.fam", lambda raw: b"a b\n" * 7, "2 columns and no header"),
        ("a.pvar", drop_line(3), "25 variants, but a.pvar lists 24"),
        ("a.pvar", lambda raw: raw.replace(b"ALT", b"A1"), "lacks ALT"),
        ("a.psam", drop_line(3), "7 samples, but a.psam lists 6"),
        ("a.pgen", lambda raw: b"\x6c\x1b\x20" + raw[3:], "storage mode 0x20"),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(small_buffers, path, change, message):
    edit(path, change)
    with pytest.raises(InputError, match=message):
        load(**{"pfile" if ".p" in path else "bfile": "a"})


def test_a_truncated_compressed_pvar_is_refused():
    edit("a.pvar", lambda raw: zstd(raw)[:-5])
    Path("a.pvar").rename("a.pvar.zst")
    with pytest.raises(InputError, match=r"Cannot decompress .*a\.pvar\.zst"):
        load(pfile="a")


@pytest.mark.parametrize(
    ("module", "limit"), [(blocks, "MAX_SAMPLES"), (variant_files, "MAX_LINE_BYTES")]
)
def test_input_past_a_limit_is_refused(monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 6)
    with pytest.raises(InputError, match="past the limit"):
        load(bfile="a")


def test_a_pgen_gives_dosages_only_where_it_has_them():
    dosages = CALLS.copy()
    dosages[22] *= 0.3
    found = load(pfile=write_pgen("a", dosages), block_size=10)
    assert_allclose(found.dosages, dosages, atol=1e-4)
    assert found.forms == ["calls", "calls", "dosages"]


def test_dosages_are_found_past_the_first_group_of_a_pgen_index():
    dosages = np.ones((2**16 + 14, 1))
    dosages[-3] = 0.25
    assert load(pfile=write_pgen("a", dosages), region="6555").dosages[-3] == 0.25


@pytest.mark.parametrize("block_size", [1, 2, 10])
def test_each_alt_of_a_pgen_is_a_row(block_size):
    expected = write_multi_allelic("a", ["G", "C,T", "G", "G", "C,G,T,AT"])
    edit("a.pvar", lambda raw: raw.replace(b"rs1", b"."))
    found = load(pfile="a", block_size=block_size)
    assert_array_equal(found.dosages, expected)
    assert found.column("effect_allele") == ["G", "C", "T", "G", "G", "C", "G", "T", "AT"]
    assert found.column("variant_id")[1:3] == ["1:200:A:C", "1:200:A:T"]
    assert_array_equal(load(keep={"1:200:A:T"}, pfile="a").dosages, expected[[2]])


def test_alleles_that_the_pvar_lacks_are_not_pooled():
    write_multi_allelic("a", ["G", "C,T"])
    edit("a.pvar", lambda raw: raw.replace(b"C,T", b"C"))
    with pytest.raises(InputError, match=r"rs1 has more alleles than a\.pvar lists"):
        load(pfile="a")


def test_multi_allelic_dosages_are_refused_by_name():
    write_pgen("a", CALLS / 3)
    edit("a.pvar", lambda raw: raw.replace(b"rs4\tA\tG", b"rs4\tA\tG,T"))
    with pytest.raises(InputError, match="rs4 is multi-allelic and has dosages"):
        load(pfile="a")
