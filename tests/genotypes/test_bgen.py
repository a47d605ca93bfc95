import sqlite3
import struct
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from bgen import BgenReader
from genotypes.files import Site, called_sites, edit, load, random_calls, write_bgen
from numpy.testing import assert_allclose, assert_array_equal

from gwsieve.errors import InputError
from gwsieve.genotypes.protocol import FEMALE, MALE, UNKNOWN_SEX

CALLS = random_calls(30, 3)
PATH = Path("a.bgen")


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def random_site(rng, n_alleles, ploidies, phased):
    """A site with random probabilities, and each allele's dosage in each sample."""
    alleles, lists, dosages = np.eye(n_alleles), [], []
    pairs = np.array([alleles[i] + alleles[j] for j in range(n_alleles) for i in range(j + 1)])
    for ploidy in ploidies:
        copies, n_lists = (alleles, ploidy) if phased or ploidy == 1 else (pairs, 1)
        lists.append(rng.dirichlet(np.ones(len(copies)), n_lists))
        dosages.append(lists[-1].sum(axis=0) @ copies * 2 / ploidy)
    dosages[1] *= np.nan
    return Site(lists, tuple("AGCT"[:n_alleles]), ploidies, (1,), phased), np.transpose(dosages)


@pytest.mark.parametrize("phased", [False, True])
@pytest.mark.parametrize("bits", [1, 2, 7, 8, 9, 16, 23, 31, 32])
def test_every_bit_depth_matches_the_bgen_package(bits, phased):
    rng = np.random.default_rng(bits)
    write_bgen(PATH, [random_site(rng, 2, [2] * 70, phased)[0] for _ in range(3)], bits=bits)
    with BgenReader(str(PATH)) as reader:
        stored = np.array([variant.probabilities for variant in reader])
    expected = stored @ ([0, 1, 0, 1] if phased else [0, 1, 2])
    assert_allclose(load(bgen=PATH).dosages, expected, atol=1e-6)
    assert_allclose(load(bgen=PATH, bgen_ref="last").dosages, 2 - expected, atol=1e-6)


@pytest.mark.parametrize("phased", [False, True])
@pytest.mark.parametrize("n_alleles", [2, 3, 4])
@pytest.mark.parametrize("ploidies", [[2] * 5, [1] * 5, [1, 2, 2, 1, 2]])
def test_each_alt_is_a_row_and_haploids_are_doubled(ploidies, n_alleles, phased):
    site, dosages = random_site(np.random.default_rng(0), n_alleles, ploidies, phased)
    write_bgen(PATH, [site], bits=16)
    for reference, other, alts in [("first", 0, slice(1, None)), ("last", -1, slice(-1))]:
        found = load(bgen=PATH, bgen_ref=reference)
        assert_allclose(found.dosages, dosages[alts], atol=5e-4)
        assert found.column("effect_allele") == list(site.alleles[alts])
        assert set(found.column("other_allele")) == {site.alleles[other]}


def test_layout_1_probabilities_are_scaled_to_add_up_to_one():
    write_bgen(PATH, [Site([[[0.125, 0.25, 0.125]], [[0, 0, 0]], [[0, 0.5, 0.5]]])], layout=1)
    assert_array_equal(load(bgen=PATH).dosages, [[1, np.nan, 1.5]])
    assert_array_equal(load(bgen=PATH, bgen_ref="last").dosages, [[1, np.nan, 0.5]])


@pytest.mark.parametrize("reference", ["first", "last"])
def test_a_site_with_one_allele_is_a_row_of_zeros(reference):
    write_bgen(PATH, [Site([[[1]], [[1]]], alleles=("A",))])
    found = load(bgen=PATH, bgen_ref=reference)
    assert found.dosages.tolist() == [[0, 0]]
    assert (found.column("effect_allele"), found.column("other_allele")) == (["."], ["A"])


def test_calls_are_packed_until_the_first_fraction(monkeypatch):
    monkeypatch.setattr("gwsieve.genotypes.bgen.block.CACHE_BYTES", 24)
    sites, expected = called_sites(CALLS), CALLS.copy()
    sites[7], expected[7] = Site([[[0.6, 0.4, 0]]] * 3), 0.4
    found = load(bgen=write_bgen(PATH, sites))
    assert_allclose(found.dosages, expected, atol=1e-6)
    assert found.forms == ["calls", "dosages"]


def test_ids_fall_back_from_rsid_to_snp_id_to_the_place():
    sites = called_sites(CALLS[:3])
    sites[0].snp_id, sites[1].snp_id = "first", "second"
    sites[1].rsid, sites[2].rsid = ".", ""
    assert load(bgen=write_bgen(PATH, sites)).column("variant_id") == ["rs0", "second", "1:300:A:G"]


def test_a_very_long_allele_is_read():
    sites = called_sites(CALLS)
    sites[4].alleles = ("A", "ACGT" * 100_000)
    assert len(load(bgen=write_bgen(PATH, sites)).column("effect_allele")[4]) == 400_000


@pytest.mark.parametrize(
    ("site", "message"),
    [
        (Site([[[1, 0]], [[1, 0, 0]], [[1, 0, 0, 0]]], ploidies=[1, 2, 3]), "ploidy above 2"),
        (Site([[[0.9, 0.9, 0]]] * 3), "probabilities that add up to more than 1"),
    ],
)
def test_an_untestable_variant_is_refused_by_name_unless_left_out(site, message):
    write_bgen(PATH, [*called_sites(CALLS[:1]), site])
    with pytest.raises(InputError, match=f"rs1 at 1:200 has {message}"):
        load(bgen=PATH)
    assert_array_equal(load(keep={"rs0"}, bgen=PATH).dosages, CALLS[:1])


@pytest.mark.parametrize("compression", [1, 2])
@pytest.mark.parametrize(
    ("size", "message"), [(18, "is damaged"), (20, "is damaged"), (2**32 - 1, "passes the limit")]
)
def test_a_false_inflated_size_is_refused(compression, size, message):
    write_bgen(PATH, called_sites(CALLS[:1]), compression=compression)
    at = PATH.read_bytes().index(b"\x01\0\0\0G") + 9
    edit(PATH, lambda raw: raw[:at] + struct.pack("<I", size) + raw[at + 4 :])
    with pytest.raises(InputError, match=f"rs0 at 1:100 {message}"):
        load(bgen=PATH)


@pytest.mark.parametrize("index", [True, "without metadata"])
def test_an_index_spares_reading_the_rest_of_the_file(index):
    write_bgen(PATH, called_sites(CALLS), index=index)
    edit(PATH, lambda raw: raw.replace(b"\x04\0rs29", b"\xff\xffrs29"))
    assert_array_equal(load(bgen=PATH, region="2").dosages, CALLS[10:20])


@pytest.mark.parametrize("index", [True, "without metadata"])
def test_an_index_of_another_file_is_refused(index):
    write_bgen(PATH, called_sites(CALLS[:25]), index=index)
    write_bgen(PATH, called_sites(CALLS))
    with pytest.raises(InputError, match=r"a\.bgen\.bgi does not fit a\.bgen"):
        load(bgen=PATH, region="3")


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE Variant SET position = position + 1",
        "UPDATE Variant SET file_start_position = file_start_position - 2",
        "DELETE FROM Variant WHERE position = 500",
        "DROP TABLE Variant",
    ],
)
def test_an_index_whose_rows_are_wrong_is_refused(change):
    write_bgen(PATH, called_sites(CALLS), index=True)
    with closing(sqlite3.connect("a.bgen.bgi")) as database, database:
        database.execute(change)
    with pytest.raises(InputError, match=r"index .*a\.bgen\.bgi"):
        load(bgen=PATH, region="2")


SAMPLE = "ID_1 ID_2 missing sex\r\n0 0 0 D\r\nF1 007 0 1\r\nF1 7 0 2\r\n\r\nF2 NA 0 NA\r\n"


@pytest.mark.parametrize(
    "ids",
    [
        None,
        ["007", "7", "NA"],
        ["F1_007", "F1_7", "F2_NA"],
        [f"(anonymous_sample_{i})" for i in (1, 2, 3)],
    ],
)
def test_a_sample_file_that_agrees_gives_ids_and_sex(ids):
    Path("b.sample").write_text(SAMPLE)
    samples = load(bgen=write_bgen(PATH, called_sites(CALLS), ids=ids), sample="b.sample").samples
    assert (samples.fid, samples.iid) == (["F1", "F1", "F2"], ["007", "7", "NA"])
    assert samples.sex.tolist() == [MALE, FEMALE, UNKNOWN_SEX]


@pytest.mark.parametrize(
    ("ids", "text", "message"),
    [
        (["F1_007", "F2_NA", "F1_7"], SAMPLE, "contradicts .* sample 2 is 'F1 7' .* 'F2_NA'"),
        (None, SAMPLE + "F3 8 0 1\n", "3 samples, but .* lists 4"),
        (None, SAMPLE.replace("0 0 0 D", "F0 6 0 1"), "not a .sample file"),
    ],
)
def test_a_sample_file_that_does_not_fit_is_refused(ids, text, message):
    Path("b.sample").write_text(text)
    with pytest.raises(InputError, match=message):
        load(bgen=write_bgen(PATH, called_sites(CALLS), ids=ids), sample="b.sample")


def test_a_bgen_without_ids_needs_the_sample_file_beside_it():
    write_bgen(PATH, called_sites(CALLS), ids=None)
    with pytest.raises(InputError, match=r"stores no sample IDs.*--sample"):
        load(bgen=PATH)
    Path("a.sample").write_text("ID\n0\nx\ny\nz\n")
    samples = load(bgen=PATH).samples
    assert (samples.fid, samples.iid) == (None, ["x", "y", "z"])


@pytest.mark.parametrize("flags", [{}, {"sample": "a.sample"}])
def test_a_sample_file_replaces_ids_that_only_count(flags):
    write_bgen(PATH, called_sites(CALLS), ids=["sample_0", "sample_1", "sample_2"])
    assert load(bgen=PATH).samples.iid[0] == "sample_0"
    Path("a.sample").write_text(SAMPLE)
    assert load(bgen=PATH, **flags).samples.iid == ["007", "7", "NA"]


def test_the_index_names_the_chromosomes_where_the_records_do_not():
    named = load(bgen=write_bgen(Path("named.bgen"), called_sites(CALLS))).variants
    write_bgen(PATH, called_sites(CALLS), index=True, named=False)
    assert load(bgen=PATH, block_size=7).variants.equals(named)
    assert load(bgen=PATH, region="2").variants.equals(named[10:20])
