"""Regions, with an index and without."""

import gzip

import numpy as np
import pytest
from genotypes.vcf.vcf_files import index, random_study, read, vcf_text, write
from numpy.testing import assert_array_equal

from gwsieve.errors import InputError
from gwsieve.genotypes.regions import Region, canonical_chromosome
from gwsieve.genotypes.vcf import open_vcf

LINES, COPIES = random_study(900, 203)
SITES = [(canonical_chromosome(text.split()[0]), int(text.split()[1])) for text in LINES]
INDEXED = [("bgzip", "tbi"), ("bgzip", "csi"), ("bcf", "csi")]
each_index = pytest.mark.parametrize(("form", "kind"), INDEXED)


@pytest.mark.parametrize(("form", "kind"), [*INDEXED, ("bcf", None), ("gzip", None)])
def test_regions_give_exactly_their_records(tmp_path, form, kind):
    path = write(tmp_path, vcf_text(LINES), form, member_bytes=3000)
    if kind:
        index(path, kind)
    rng = np.random.default_rng(0)
    cases = [[Region("3")], [Region("X")], [Region("1", 0, 1)], [Region("2"), Region("1")]]
    for _ in range(12):
        starts = [SITES[k] for k in rng.integers(len(SITES), size=3)]
        cases.append(
            [Region(name, at, at + int(rng.choice([0, 10**4, 10**6]))) for name, at in starts]
        )
    for regions in cases:
        inside = [
            any(
                name == region.chromosome and region.start <= at <= region.end for region in regions
            )
            for name, at in SITES
        ]
        assert_array_equal(read(path, block_size=100, regions=regions).dosages, COPIES[inside])
    assert open_vcf(path, "auto").chromosomes() == ["1", "2", "chr3"]


@each_index
def test_a_region_costs_the_region_and_not_the_file(tmp_path, form, kind):
    path = index(write(tmp_path, vcf_text(LINES), form, member_bytes=3000), kind)
    name, at = SITES[450]
    everything = read(path, regions=[Region(name, at, at)], select=lambda t: np.ones(len(t), bool))
    assert 1 <= len(everything.variants) < 30
    assert open_vcf(path, "auto").paths == [path, tmp_path / f"genotypes.{kind}"]


@each_index
@pytest.mark.parametrize(
    "lines",
    [
        LINES[:-1],
        LINES[1:],
        [*LINES, LINES[-1]],
        [*LINES, LINES[-1].replace("chr3", "X")],
        [LINES[0].replace("v0", "renamed"), *LINES[1:]],
        [],
    ],
    ids=["last-dropped", "first-dropped", "appended", "new-chromosome", "edited", "emptied"],
)
@pytest.mark.parametrize("region", [Region("1", 0, 50_000), Region("X")], ids=str)
def test_an_index_of_another_version_of_the_file_is_an_error(tmp_path, form, kind, lines, region):
    samples = [f"s{i}" for i in range(203)]
    index(write(tmp_path, vcf_text(LINES), form), kind)
    path = write(tmp_path, vcf_text(lines, samples=samples), form)
    with pytest.raises(InputError, match=r"index .* does not fit"):
        read(path, regions=[region])


@each_index
def test_an_index_older_than_its_file_is_used_if_it_fits(tmp_path, capfd, form, kind):
    index(write(tmp_path, vcf_text(LINES), form), kind)
    path = write(tmp_path, vcf_text(LINES), form)
    capfd.readouterr()
    assert_array_equal(read(path, regions=[Region("2")]).dosages, COPIES[300:600])
    assert capfd.readouterr().err == ""


@each_index
def test_a_damaged_index_is_an_error(tmp_path, form, kind):
    path = index(write(tmp_path, vcf_text(LINES), form), kind)
    index_path = tmp_path / f"genotypes.{kind}"
    data = index_path.read_bytes()
    for damaged in (b"", b"text", data[:60], gzip.compress(gzip.decompress(data)[:200])):
        index_path.write_bytes(damaged)
        with pytest.raises(InputError, match="Cannot read the index"):
            read(path, regions=[Region("2")])


@each_index
@pytest.mark.parametrize("gap_bytes", [2**14, 2**24])
def test_many_regions_are_exact_and_share_blocks(tmp_path, monkeypatch, form, kind, gap_bytes):
    monkeypatch.setattr("gwsieve.genotypes.vcf.index._GAP_BYTES", gap_bytes)
    path = index(write(tmp_path, vcf_text(LINES), form, member_bytes=3000), kind)
    chosen = {site for k, site in enumerate(SITES) if k % 3 == 0 and k // 100 % 2}
    regions = [Region(name, at, at) for name, at in chosen]
    assert_array_equal(read(path, regions=regions).dosages, COPIES[[s in chosen for s in SITES]])
    assert len(open_vcf(path, "auto").plan(regions)) <= 4
