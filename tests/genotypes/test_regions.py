"""Chromosomes, regions and genes."""

import gzip

import pyarrow as pa
import pytest

from gwsieve.errors import InputError
from gwsieve.genotypes.genes import gene_regions, load_genes, nearest_genes
from gwsieve.genotypes.genome import AUTOSOMAL, HAPLOID, X_LINKED, Y_LINKED, Genome
from gwsieve.genotypes.regions import (
    Region,
    human_chromosome,
    in_regions,
    parse_region,
    plink_numbers,
)


def places(*pairs):
    return pa.Table.from_pylist([{"chromosome": name, "position": at} for name, at in pairs])


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("1", "1 01 chr1 Chr01"),
        ("10", "10 chr10"),
        ("0", "0 00"),
        ("X", "X x chrX 23 0X NC_000023.11"),
        ("Y", "Y 24"),
        ("XY", "XY 25 PAR1 par2"),
        ("MT", "M chrM MT 26"),
        ("Un_gl000220", "chrUn_gl000220"),
    ],
)
def test_spellings_of_one_chromosome_agree(name, spellings):
    assert set(map(human_chromosome, spellings.split())) == {name}


@pytest.mark.parametrize(
    ("text", "region"),
    [
        ("chr19", Region("19")),
        (" 19:45,409,000-45,413,000 ", Region("19", 45_409_000, 45_413_000)),
        ("x:5", Region("X", 5, 5)),
        ("1:5-", Region("1", 5)),
        ("1:5-99999999999", Region("1", 5)),
    ],
)
def test_regions_are_read_as_people_write_them(text, region):
    assert parse_region(text) == region


@pytest.mark.parametrize(
    "text",
    ["", "1:", "1:9-5", "1:a-b", "1,2", "1:5-9,2:5-9", "1:5-9,20", "1:1.5-2", "1:3000000000"],
)
def test_an_unreadable_region_is_refused(text):
    with pytest.raises(InputError, match="region"):
        parse_region(text)


def test_a_region_includes_both_ends():
    variants = places(("chr1", 4), ("1", 5), ("chr1", 9), ("1", 10), ("2", 5))
    assert in_regions(variants, [Region("1", 5, 9)]).tolist() == [0, 1, 1, 0, 0]


@pytest.mark.parametrize(
    ("build", "x_ends"),
    [(None, [X_LINKED] * 2), ("GRCh37", [AUTOSOMAL, X_LINKED]), ("GRCh38", [AUTOSOMAL] * 2)],
)
def test_pseudo_autosomal_variants_are_autosomal(build, x_ends):
    others = [(name, 5_000_000) for name in ["22", "25", "PAR2", "MT", "23", "chrY"]]
    kinds = Genome(build, plink_numbers(22)).kinds(
        places(("X", 2_699_520), ("23", 2_699_521), *others)
    )
    assert kinds.tolist() == [*x_ends, *[AUTOSOMAL] * 3, HAPLOID, X_LINKED, Y_LINKED]


@pytest.mark.parametrize(
    ("build", "start", "end"),
    [("hg19", 45_409_048, 45_412_650), ("GRCh38", 44_905_791, 44_909_393)],
)
def test_apoe_is_found_in_any_letter_case(build, start, end):
    assert gene_regions(["Apoe"], 0, build, None) == [Region("19", start, end)]
    assert gene_regions(["APOE"], 10, build, None) == [Region("19", start - 10, end + 10)]


def test_a_pseudo_autosomal_gene_is_found_on_xy():
    assert in_regions(places(("XY", 600_000)), gene_regions(["SHOX"], 0, "GRCh37", None)).all()


def test_a_typo_gets_close_names():
    with pytest.raises(InputError, match="Close names: TOMM40"):
        gene_regions(["tom40"], 0, "GRCh37", None)


def test_the_build_is_never_guessed():
    assert load_genes(None, None) is None
    with pytest.raises(InputError, match="--build"):
        gene_regions(["APOE"], 0, None, None)


def test_the_nearest_gene_is_the_closest_then_the_shortest(tmp_path):
    (tmp_path / "g.bed").write_text("1 0 1000 long\n1 400 500 short\n1 2000 2100 far\n")
    genes = load_genes(None, str(tmp_path / "g.bed"))
    found = nearest_genes(genes, ["chr1"] * 4 + ["2"], [450, 900, 1500, 1501, 5])
    assert found == ["short", "long", "long", "far", None]


@pytest.mark.parametrize(
    "text",
    [
        "track name=mine\r\nchr2\t99\t500\tAbc\t0\t+\r\n\r\n",
        "chrom chromStart chromEnd name\n2 99 500 Abc",
        '#!note\n2\tmy lab\texon\t100\t200\t.\t+\t.\tgene_id "G1"; gene_name "Abc";\n'
        '2\tmy lab\texon\t400\t500\t.\t+\t.\tgene_id "G1"; gene_name "Abc";\n',
    ],
)
def test_bed_counts_from_zero_and_gtf_from_one(tmp_path, text):
    (tmp_path / "genes.gz").write_bytes(gzip.compress(text.encode()))
    assert gene_regions(["ABC"], 0, "GRCh37", str(tmp_path / "genes.gz")) == [Region("2", 100, 500)]


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "names no genes"), ("1 5 9 A\n1 5 9\n", "line 2 is neither"), ("1 9 5 A", "ends before")],
)
def test_a_bad_gene_file_is_refused(tmp_path, text, message):
    (tmp_path / "genes").write_text(text)
    with pytest.raises(InputError, match=message):
        load_genes(None, str(tmp_path / "genes"))


def test_a_region_inside_another_does_not_hide_its_end():
    regions = [Region("1", 20, 30), Region("1", 10, 100), Region("1", 200, 200), Region("2", 0, 5)]
    found = in_regions(places(*(("chr1", at) for at in (5, 10, 50, 100, 101, 200, 201))), regions)
    assert found.tolist() == [False, True, True, True, False, True, False]
