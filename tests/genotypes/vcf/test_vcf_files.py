"""Headers, containers, blocks, and files that are cut or damaged."""

import gzip
import pickle
import re

import numpy as np
import pytest
from genotypes.vcf.vcf_files import (
    FORMS,
    META,
    bgzip_members,
    line,
    random_study,
    read,
    vcf_text,
    write,
)
from numpy.testing import assert_array_equal

from gwsieve.errors import InputError
from gwsieve.genotypes import blocks
from gwsieve.genotypes.builds import build_of_header
from gwsieve.genotypes.vcf import block, open_vcf, records, streams

LINES, COPIES = random_study(300, 131)
TEXT = vcf_text(LINES)


def assert_is_the_study(content):
    assert [variant[2] for variant in content.variants] == [f"v{k}" for k in range(len(COPIES))]
    assert_array_equal(content.dosages, COPIES)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("member_bytes", [101, 0xFF00])
@pytest.mark.parametrize("block_size", [None, 2, 37])
def test_blocks_hold_each_record_once(tmp_path, form, member_bytes, block_size):
    assert_is_the_study(read(write(tmp_path, TEXT, form, member_bytes), block_size=block_size))


@pytest.mark.parametrize("form", ["text", "bgzip", "bcf", "raw bcf"])
def test_blocks_have_roughly_the_size_asked_for_and_survive_pickling(tmp_path, form):
    path = write(tmp_path, TEXT, form)
    plan = pickle.loads(pickle.dumps(open_vcf(path, "auto").plan([], 30)))
    batches = [list(part.read(lambda table: np.ones(len(table), bool))) for part in plan]
    assert 15 <= np.median([len(batch[0].variants) for batch in batches if batch]) <= 60
    assert sum(part.size for part in plan) == pytest.approx(path.stat().st_size, rel=0.1)


@pytest.mark.parametrize("form", ["bgzip", "bcf"])
@pytest.mark.parametrize("keys", ["GT", "GT:DS"])
def test_records_longer_than_a_window_fill_bounded_batches(tmp_path, monkeypatch, form, keys):
    monkeypatch.setattr(block, "WINDOW_BYTES", 100)
    monkeypatch.setattr(blocks, "BATCH_BYTES", 30_000)
    lines, copies = random_study(9, 40_003)
    path = write(tmp_path, vcf_text([text.replace("GT", keys) for text in lines]), form)
    seen = []

    def select(variants):
        seen.extend(variants["variant_id"].to_pylist())
        return np.array([name != "v4" for name in variants["variant_id"].to_pylist()])

    assert_array_equal(read(path, block_size=4, select=select).dosages, np.delete(copies, 4, 0))
    assert seen == [f"v{k}" for k in range(9)]


def test_a_window_with_more_sites_than_its_table_is_read_whole(tmp_path):
    lines, copies = random_study(45_000, 1)
    assert_array_equal(read(write(tmp_path, vcf_text(lines)), block_size=10**6).dosages, copies)


def test_genotypes_that_look_like_a_bcf_record_never_give_a_wrong_row(tmp_path):
    site = b"\x1e\0\0\0\0\0\0\0" + bytes(16) + b"\0\0\2\0\1\0\0\0" + b"\x07\x17A\x17C\0"
    lines = [line("GT:FT", ["0/1:" + "x" * len(site)], position=k) for k in range(1, 40)]
    path = write(tmp_path, vcf_text(lines), "raw bcf")
    path.write_bytes(path.read_bytes().replace(b"x" * len(site), site))
    assert len(read(path).variants) == 39
    with pytest.raises(InputError, match="damaged"):
        read(path, block_size=2)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"\n", b"\n\n"),
        lambda text: text.replace(b"\n", b"\t\n"),
        lambda text: text.rstrip(),
        lambda text: text[text.index(b"#CHROM") :],
        lambda text: text.replace(b"Depth", b"Profondit\xe0"),
        lambda text: gzip.compress(text[:999]) + gzip.compress(text[999:]),
        lambda text: b"".join(bgzip_members(text[:9999]) + bgzip_members(text[9999:])),
    ],
    ids=["crlf", "bom", "blanks", "tabs", "no-break", "no-meta", "latin-1", "gzips", "bgzips"],
)
def test_a_file_as_users_save_it_reads_like_the_clean_one(tmp_path, save):
    path = write(tmp_path, save(TEXT))
    assert open_vcf(path, "auto").samples.iid == [f"s{i}" for i in range(131)]
    assert_is_the_study(read(path, block_size=20))


@pytest.mark.parametrize("form", FORMS)
def test_names_and_positions_are_kept_exactly(tmp_path, form):
    samples = ["007", "7", "1e5", "NA", "Muñoz 1"]
    positions = [0, 16_777_217, 2**31 - 1]
    lines = [line("GT", "0 0 0 0 0", "<DEL>", "chr3", at, "a;b") for at in positions]
    path = write(tmp_path, vcf_text(lines, samples=samples), form)
    assert open_vcf(path, "auto").samples.iid == samples
    assert read(path).variants == [("chr3", at, "a;b", "<DEL>", "A") for at in positions]


def test_bcf_dictionaries_are_numbered_by_idx_or_else_in_order(tmp_path):
    path = write(tmp_path, TEXT, "raw bcf")
    data = path.read_bytes()
    end = 9 + int.from_bytes(data[5:9], "little")
    first, *meta, columns, nul = data[9:end].split(b"\n")
    in_order = re.sub(rb",IDX=\d+>", b">", data[9:end])
    for header in (in_order, b"\n".join([first, *reversed(meta), columns, nul])):
        path.write_bytes(data[:5] + len(header).to_bytes(4, "little") + header + data[end:])
        assert_is_the_study(read(path))
        assert open_vcf(path, "auto").chromosomes() == ["1", "2", "chr3"]


@pytest.mark.parametrize("form", FORMS)
def test_a_file_with_no_records_has_no_variants(tmp_path, form):
    path = write(tmp_path, vcf_text([], samples=["a"]), form)
    assert read(path).variants == open_vcf(path, "auto").chromosomes() == []


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("lost", [2, 9, 30, 1001])
def test_a_truncated_file_is_an_error(tmp_path, form, lost):
    path = write(tmp_path, TEXT, form)
    path.write_bytes(path.read_bytes()[:-lost])
    with pytest.raises(InputError, match="truncated"):
        read(path, block_size=50, select=lambda table: np.zeros(len(table), bool))


def test_a_cut_anywhere_in_a_line_of_dosages_is_an_error(tmp_path):
    last = line("GT:DS", "0/1:0.95 1/1:1.95")
    text = vcf_text([last, last])
    for lost in range(1, len(last) + 1):
        with pytest.raises(InputError, match="truncated"):
            read(write(tmp_path, text[:-lost]))


def test_bgzip_cut_between_blocks_and_between_lines_is_an_error(tmp_path):
    members = bgzip_members(vcf_text(LINES[:100]))
    with pytest.raises(InputError, match=r"truncated.*end-of-file marker"):
        read(write(tmp_path, b"".join(members[:-1])))


@pytest.mark.parametrize("form", ["gzip", "bgzip", "bcf"])
def test_a_flipped_bit_in_compressed_data_is_an_error(tmp_path, form):
    path = write(tmp_path, TEXT, form, member_bytes=5000)
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 4
    path.write_bytes(data)
    with pytest.raises(InputError):
        read(path, block_size=20)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"", "is empty"),
        (b"IID\tage\n", "not a VCF or BCF"),
        (b"##fileformat=VCFv4.2\n", "no #CHROM line"),
        (TEXT[: TEXT.index(b"s100")], "ends within its header"),
        (b"BCF\2\2\xff\0\0\0##", "ends within its header"),
        (b"BCF\2\2\xff\xff\xff\xff", "longer than the limit"),
        (TEXT.replace(b"\t", b" "), "tab-separated columns #CHROM"),
        (TEXT[: TEXT.index(b"\tFORMAT")] + b"\n", "no sample columns"),
        (TEXT.replace(b"\ts7\t", b"\ts3\t"), "sample ID 's3' is repeated"),
        (TEXT.replace(b"\ts7\t", b"\t\xf1\t"), "not UTF-8"),
        (TEXT.replace(b"\tv7\t", b"\t\xf1\t"), "not UTF-8"),
        (TEXT + TEXT, "header line among the records"),
        (TEXT + b"1\t5\tx\n", "line that starts '1 5 x' has .* too few"),
        (vcf_text([line("GT", "0/0", alt="C,")]), "empty CHROM, REF or ALT"),
        (vcf_text([line("GT", "0/0", position="1e+05")]), "POS that is not a whole number"),
        (vcf_text([line("GT", "0/0", position=2**31)]), "POS that is not a whole number"),
        (vcf_text([line("GT", "0/0", position=2**64 + 5)]), "POS that is not a whole number"),
        (vcf_text([line("GT", "0/0", alt="C," * 10_000 + "G")]), "more alleles than the limit"),
        (vcf_text([line("PL", "0,3,9")], META[:1]), "no FORMAT field GT or DS or HDS or GP"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_file_is_refused_by_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(write(tmp_path, text))


def test_a_field_that_the_file_lacks_is_refused_but_an_undeclared_one_is_read(tmp_path):
    path = write(tmp_path, vcf_text([line("GT:DS", "0/1:0.5")], META[:1]))
    assert read(path, "DS").dosages == 0.5
    with pytest.raises(InputError, match="no FORMAT field GP"):
        open_vcf(path, "GP")


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        open_vcf(tmp_path / "absent.vcf", "auto")
    with pytest.raises(InputError, match="not an ordinary file"):
        open_vcf(tmp_path, "auto")


def test_input_past_the_limits_is_refused(tmp_path, monkeypatch):
    for module in (streams, records):
        monkeypatch.setattr(module, "MAX_RECORD_BYTES", 2**20)
    for text in (b"##" + b"x" * 2**21, TEXT + b"x" * 2**21):
        with pytest.raises(InputError, match="longer than the limit"):
            read(write(tmp_path, text, "bgzip"))
    monkeypatch.setattr(blocks, "MAX_SAMPLES", 100)
    with pytest.raises(InputError, match="131 samples, past the limit"):
        read(write(tmp_path, TEXT))


@pytest.mark.parametrize(
    ("lines", "build"),
    [
        (["##contig=<ID=19,length=59128983>"], "GRCh37"),
        (["##contig=<ID=chrX,length=156040895>", "##reference=hg19.fa"], "GRCh38"),
        (["##contig=<ID=1,assembly=b37>"], "GRCh37"),
        (["##reference=file:///ref/Homo_sapiens_assembly38.fasta"], "GRCh38"),
        (["##reference=ftp://ref/hs37d5.fa.gz"], "GRCh37"),
        (["##assembly=GRCh38.p13"], "GRCh38"),
        (["##reference=GRCm38.fa", "##contig=<ID=1,length=195471971>"], None),
        (["##reference=GRCh38.fa", "##contig=<ID=chr19,length=61707364>"], None),
        (["##reference=GRCh38.fa", "##contig=<ID=chr19,length=2147483647>"], "GRCh38"),
        (["##reference=/lab38/hg19_to_hg38.fa"], None),
        (["##source=liftover from hg19"], None),
    ],
)
def test_the_build_comes_from_lengths_and_then_from_names(tmp_path, lines, build):
    assert build_of_header("\n".join(lines)) == build
    path = write(tmp_path, vcf_text(LINES[:1], [META[0], *lines]))
    assert open_vcf(path, "auto").declared.build == build
