"""What each kind of sample column means."""

import numpy as np
import pysam
import pytest
from genotypes.vcf.vcf_files import FORMS, META, line, read, vcf_text, write
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from gwsieve.errors import InputError
from gwsieve.genotypes.packing import pack_codes
from gwsieve.genotypes.vcf import open_vcf

both_encodings = pytest.mark.parametrize("form", ["text", "bcf"])
MANY_ALTS = ",".join("C" * k for k in range(1, 201))


def random_line(rng, n_samples, position):
    n_alleles = rng.choice([2, 2, 2, 3, 12])
    keys = rng.choice(["GT", "GT", "GT:DP", "GT:DS", "GT:FT:GP:DS", "DS", "DP:GP", "GT:GP", "DP"])
    haploid, missing, cut = rng.choice([0, 0, 0.3], 3)
    columns = []
    for _ in range(n_samples):
        ploidy = 1 if rng.random() < haploid else 2
        alleles = [
            "." if rng.random() < missing else str(a) for a in rng.integers(n_alleles, size=2)
        ]
        if ploidy == 1:
            alleles = [str(rng.integers(n_alleles))]
        style = rng.choice([".3g", ".3f", ".9f", ".4e"])
        n_genotypes = n_alleles if ploidy == 1 else n_alleles * (n_alleles + 1) // 2
        values = {
            "GT": rng.choice(["/", "|"]).join(alleles),
            "DP": str(rng.integers(100_000)),
            "FT": "x" * rng.integers(1, 70),
            "DS": ",".join(f"{v:{style}}" for v in ploidy * rng.dirichlet([0.3] * n_alleles)[1:]),
            "GP": ",".join(f"{v:{style}}" for v in rng.dirichlet([0.3] * n_genotypes)),
        }
        parts = [
            "." if key != "GT" and rng.random() < missing else values[key]
            for key in keys.split(":")
        ]
        columns.append(":".join(parts[: 1 if rng.random() < cut else None]))
    return line(keys, columns, ",".join("C" * k for k in range(1, n_alleles)), position=position)


def dosage_by_pysam(record, sample, allele, field):
    call = sample.get("GT") or (None, None)
    if field == "auto":
        field = next((key for key in ("DS", "GT", "GP") if key in record.format), "GT")
    values = sample.get(field) if field != "GT" else None
    if not values or None in values:
        return nan if None in call else 2 * call.count(allele) / len(call)
    if field == "DS":
        return 2 * values[allele - 1] / len(call)
    alleles = range(len(record.alleles))
    pairs = [(a, b) for b in alleles for a in range(b + 1)]
    if len(values) == len(alleles):
        pairs = [(a, a) for a in alleles]
    return np.average([pair.count(allele) for pair in pairs], weights=values)


@pytest.mark.parametrize("form", FORMS)
@given(
    seed=st.integers(0, 2**32),
    n_samples=st.sampled_from([1, 2, 3, 5, 31, 67]),
    field=st.sampled_from(["auto", "GT", "DS", "GP"]),
    block_size=st.sampled_from([None, 1, 3]),
)
def test_random_records_match_pysam(tmp_path_factory, form, seed, n_samples, field, block_size):
    rng = np.random.default_rng(seed)
    text = vcf_text([random_line(rng, n_samples, position) for position in range(1, 7)])
    folder = tmp_path_factory.mktemp("random")
    variants, dosages = [], []
    with pysam.VariantFile(write(folder, text)) as file:
        for record in file:
            for allele, alt in enumerate(record.alts, 1):
                variants.append(("1", record.pos, f"1:{record.pos}:A:{alt}", alt, "A"))
                samples = record.samples.values()
                dosages.append([dosage_by_pysam(record, s, allele, field) for s in samples])
    content = read(write(folder, text, form, member_bytes=997), field, block_size)
    assert content.variants == variants
    assert_allclose(content.dosages, dosages, atol=1e-6)


@both_encodings
@pytest.mark.parametrize(
    ("keys", "columns", "alt", "expected"),
    [
        ("GT", "0/0 1|0 1/1 ./. .|1 0/.", "C", [[0, 1, 2, nan, nan, nan]]),
        ("GT", "0 1 . 0/1", "C", [[0, 2, nan, 1]]),
        ("GT", "0 1 .", "C", [[0, 2, nan]]),
        ("GT", "0/2 1/2 2/2 1/1 2", "C,G", [[0, 1, 0, 2, 0], [1, 1, 2, 0, 2]]),
        ("GT", "0/0 ./. 0/1", ".", [[0, nan, nan]]),
        ("GT:DS", "0:0.25 1:1 0/1:0.9 .:0.5", "C", [[0.5, 2, 0.9, 1]]),
        ("GT:DS", ".:1.5 ./.:0.5 0/1:1", "C", [[1.5, 0.5, 1]]),
        ("GT:DS", "0/1 1/1:. ./. 1 0/0:0.1", "C", [[1, 2, nan, 2, 0.1]]),
        ("GT:DS", "0/1:0.9 1/2:1.8", "C,G", [[1, 1], [0, 1]]),
        (
            "DS",
            "2.001 -0.001 1e-3 +.5 1. nan 0.12345678",
            "C",
            [[2, 0, 1e-3, 0.5, 1, nan, 0.1234568]],
        ),
        ("GP", "0,0,0 .,.,. 0.33,0.33,0.33 0.25,0.75", "C", [[nan, nan, 1, 1.5]]),
        ("GP", "0,0,0,0.5,0.5,0 0,0.25,0.75", "C,G", [[0.5, 0.5], [1, 1.5]]),
        ("GT:GP", "0/0:0,0,1", "C", [[0]]),
        ("GT:HDS", "0|0:0.25,0.125 1:0.75 1:0.75,. 0|1:. 1|1:.,.", "C", [[0.375, 1.5, 1.5, 1, 2]]),
        ("HDS", "0.5,1 0.25 0.25,. .", "C", [[1.5, 0.5, 0.5, nan]]),
        ("GT:HDS:DS", "0|0:0.25,0.25:0.4", "C", [[0.4]]),
        ("GT:HDS", "1|2:1,1", "C,G", [[1], [1]]),
        ("DP", "3 4", "C", [[nan, nan]]),
    ],
)
def test_columns_read_as_documented(tmp_path, form, keys, columns, alt, expected):
    content = read(write(tmp_path, vcf_text([line(keys, columns, alt)]), form))
    assert [variant[3] for variant in content.variants] == alt.split(",")
    assert_allclose(content.dosages, expected, atol=1e-7)


@both_encodings
@pytest.mark.parametrize("columns", ["200/130 1/128 0/0", "1/9 0/0 9/9"])
def test_high_allele_numbers_count_for_their_own_alt(tmp_path, form, columns):
    content = read(write(tmp_path, vcf_text([line("GT", columns, MANY_ALTS)]), form))
    calls = [call.split("/") for call in columns.split()]
    assert_array_equal(content.dosages, [[c.count(str(k)) for c in calls] for k in range(1, 201)])


def test_text_and_bcf_give_the_same_bits_for_every_dosage_of_four_decimals(tmp_path):
    text = vcf_text([line("DS", [f"{step / 10_000:g}" for step in range(20_001)])])
    assert_array_equal(*(read(write(tmp_path, text, form)).dosages for form in ("text", "bcf")))


@both_encodings
def test_dosages_declared_as_integers_are_read(tmp_path, form):
    meta = [entry.replace("A,Type=Float", "A,Type=Integer") for entry in META]
    content = read(write(tmp_path, vcf_text([line("DS", "0 2 . 1")], meta), form))
    assert_array_equal(content.dosages, [[0, 2, nan, 1]])


def test_leading_phase_marks_and_empty_columns_of_newer_versions_are_read(tmp_path):
    content = read(write(tmp_path, vcf_text([line("GT", ["|0|1", "/1/1", "", "|1"])])))
    assert_array_equal(content.dosages, [[1, 2, nan, 2]])


@both_encodings
def test_calls_are_packed_unless_a_selected_record_has_dosages(tmp_path, form):
    lines = [line("GT", "0/1 1/1", name="calls"), line("GT:DS", "0/1:0.9 1/1:2", name="dosages")]
    path = write(tmp_path, vcf_text(lines), form)
    assert read(path).dtypes == {"float32"}
    assert read(path, "GT").dtypes == {"uint8"}
    assert read(path, select=lambda _: np.array([True, False])).dtypes == {"uint8"}


@both_encodings
@pytest.mark.parametrize(
    ("keys", "column", "alt", "cause"),
    [
        ("GT", "0/0/1", "C", "ploidy above 2"),
        ("GT:DS", "0/0/1:1", "C", "ploidy above 2"),
        ("GT", "0/2", "C", "allele that REF and ALT do not list"),
        ("GT", "0/300", "C", "allele that REF and ALT do not list"),
        ("DS", "2.5", "C", "DS that is not a number from 0 to 2"),
        ("DS", "-1", "C", "DS that is not a number from 0 to 2"),
        ("DS", "inf", "C", "DS that is not a number from 0 to 2"),
        ("GT:DS", "1:1.8", "C", "0 to 1 if haploid"),
        ("DS", "0.5,0.5", "C", "number of DS, HDS or GP values"),
        ("DS", "0.5", "C,G", "number of DS, HDS or GP values"),
        ("GP", "0,0,0.5,0.5", "C", "number of DS, HDS or GP values"),
        ("GP", "0,30,255", "C", "phred-scaled"),
        ("GP", "-0.1,0.6,0.5", "C", "not probabilities"),
    ],
)
def test_untestable_values_are_refused_with_their_place(tmp_path, form, keys, column, alt, cause):
    bad = line(keys, [".", column], alt, position=7, name="rs7")
    path = write(tmp_path, vcf_text([line("GT", "0/0 0/1", position=5), bad]), form)
    with pytest.raises(InputError, match=rf"1:7 \(rs7\): sample 's1' has .*{cause}"):
        read(path)
    kept = read(path, select=lambda variants: variants["position"].to_numpy() == 5)
    assert_array_equal(kept.dosages, [[0, 1]])


@pytest.mark.parametrize("call", ["A/C", "0-1", "0//1", "0/", "-1/0", "0.5", "0/1x", "0 1"])
def test_a_garbled_call_is_refused(tmp_path, call):
    with pytest.raises(InputError, match="sample 's0' has a GT that is not a genotype"):
        read(write(tmp_path, vcf_text([line("GT", [call, "0/0"])])))


@pytest.mark.parametrize("dosage", ["NA", "0.5x", "0..5", "1e", "-", "0/1", "0.;", "12"])
def test_a_garbled_dosage_is_refused(tmp_path, dosage):
    with pytest.raises(InputError, match="sample 's0' has a DS that is not a number"):
        read(write(tmp_path, vcf_text([line("GT:DS", [f"0/0:{dosage}", "0/0:0"])])))


@pytest.mark.parametrize("columns", ["0/0 0/1", "0/0 0/1 1/1 0/0", "0 0 0 0 0 0", "0/0:0/1 1/1"])
def test_a_line_with_too_few_or_too_many_samples_is_refused(tmp_path, columns):
    text = vcf_text([line("GT", "0/0 0/0 0/0"), line("GT", columns)])
    with pytest.raises(InputError, match="a column for each of the header's 3 samples"):
        read(write(tmp_path, text))


@both_encodings
@pytest.mark.parametrize(
    ("keys", "columns", "expected"),
    [
        ("GT", "0/1 1 . 0 ./.", [0, 1, 0, 1, 0]),
        ("GT:DS", "0/1:1 1:0.9 .:0.2 .:. 0:.", [0, 1, 1, 0, 1]),
        ("GT:DS", "0/1:1 .:0.2", None),
        ("GP", "0,1,0 0.5,0.5 .", [0, 1, 0]),
        ("HDS", "0,1 0.5 .", [0, 1, 0]),
        ("GT", "0/1 .", None),
    ],
)
def test_a_batch_says_which_genotypes_are_haploid(tmp_path, form, keys, columns, expected):
    file = open_vcf(write(tmp_path, vcf_text([line(keys, columns)]), form), "auto")
    (batch,) = file.plan([])[0].read(lambda variants: np.ones(len(variants), bool))
    if expected is None:
        assert batch.haploid is None
    else:
        assert_array_equal(batch.haploid, pack_codes(np.array([expected], np.uint8)))


def test_bcf_2_1_pads_a_haploid_call_with_the_missing_value(tmp_path):
    path = write(tmp_path, vcf_text([line("GT", "0/1 1 0")]), "raw bcf")
    raw = path.read_bytes()
    assert raw[-3::2] == b"\x81\x81"
    path.write_bytes(b"BCF\2\1" + raw[5:-4] + raw[-4:].replace(b"\x81", b"\x80"))
    assert_array_equal(read(path).dosages, [[1, 2, 0]])
