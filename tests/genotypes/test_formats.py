"""What every format promises."""

import pickle
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from genotypes.files import (
    called_sites,
    edit,
    load,
    place,
    random_calls,
    write_bed,
    write_bgen,
    write_pgen,
    zstd,
)
from numpy.testing import assert_allclose, assert_array_equal

from gwsieve.errors import InputError
from gwsieve.genotypes.packing import pack, unpack
from gwsieve.genotypes.regions import parse_region
from gwsieve.genotypes.sources import open_genotypes
from gwsieve.settings import make_settings


def write_compressed_pfile(prefix, calls):
    write_pgen(prefix, calls)
    edit(f"{prefix}.pvar", zstd)
    Path(f"{prefix}.pvar").rename(f"{prefix}.pvar.zst")
    return {"pfile": prefix}


def bgen_writer(**options):
    return lambda prefix, calls: {
        "bgen": write_bgen(prefix.with_suffix(".bgen"), called_sites(calls), **options)
    }


WRITERS = {
    "bed": lambda prefix, calls: {"bfile": write_bed(prefix, calls)},
    "sample-major bed": lambda prefix, calls: {"bfile": write_bed(prefix, calls, True)},
    "pgen": lambda prefix, calls: {"pfile": write_pgen(prefix, calls)},
    "pvar.zst": write_compressed_pfile,
    "bgen 1.1": bgen_writer(layout=1),
    "bgen 1.1 uncompressed": bgen_writer(layout=1, compression=0),
    "bgen 1.2": bgen_writer(),
    "bgen 1.2 uncompressed": bgen_writer(compression=0, bits=3),
    "bgen 1.3 indexed": bgen_writer(compression=2, bits=16, index=True),
}


@pytest.fixture(params=WRITERS)
def write(request, tmp_path):
    return lambda calls: WRITERS[request.param](tmp_path / "study", calls)


@pytest.mark.parametrize("n_samples", [1, 4, 7, 130])
def test_calls_come_back_packed_and_unchanged(write, n_samples):
    calls = random_calls(23, n_samples)
    found = load(**write(calls))
    assert_array_equal(found.dosages, calls)
    assert found.forms == ["calls"]
    assert found.samples.iid == [f"s{i}" for i in range(n_samples)]
    assert [tuple(row.values()) for row in found.variants.to_pylist()] == [
        (*place(row), f"rs{row}", "G", "A") for row in range(23)
    ]


@pytest.mark.parametrize("block_size", [1, 7, 100])
def test_any_selection_is_the_same_at_any_block_and_batch_size(write, small_buffers, block_size):
    calls = random_calls(45, 21)
    source = write(calls) | {"block_size": block_size}
    assert_array_equal(load(**source).dosages, calls)
    found = load(**source, region=["4", "chr2:300-500", "2:500-600"])
    assert_array_equal(found.dosages, calls[[*range(12, 16), *range(30, 40)]])
    rows = [0, 1, 2, 9, 17, 18, 44]
    found = load(keep={f"rs{row}" for row in rows}, **source)
    assert_array_equal(found.dosages, calls[rows])
    assert found.column("variant_id") == [f"rs{row}" for row in rows]


def test_a_region_plans_only_its_own_variants(write):
    (file,) = open_genotypes(make_settings(write(random_calls(45, 8))))
    seen = []
    (block,) = file.plan([parse_region("3:200-400")])
    assert not list(block.read(lambda rows: seen.append(rows) or np.zeros(len(rows), bool)))
    assert [rows["variant_id"].to_pylist() for rows in seen] == [["rs21", "rs22", "rs23"]]
    assert len(pickle.dumps(block)) < 2_000
    assert file.plan([parse_region("X")]) == []
    assert file.chromosomes() == ["1", "2", "3", "4", "5"]


def test_genotypes_cut_anywhere_are_refused_before_the_scan(write):
    settings = make_settings(write(random_calls(4, 5)))
    path = open_genotypes(settings)[0].paths[0]
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=path.name):
            open_genotypes(settings)[0].plan([])


def test_genotypes_cut_during_the_scan_are_refused(write):
    (file,) = open_genotypes(make_settings(write(random_calls(20, 50))))
    (block,) = file.plan([])
    edit(file.paths[0], lambda raw: raw[:-30])
    with pytest.raises(InputError, match=file.paths[0].name):
        list(block.read(lambda rows: np.ones(len(rows), bool)))


@pytest.mark.parametrize("n_samples", [1, 4, 7])
def test_packing_matches_the_bed_format(tmp_path, n_samples):
    calls = random_calls(9, n_samples)
    write_bed(tmp_path / "a", calls)
    assert pack(calls).tobytes() == (tmp_path / "a.bed").read_bytes()[3:]
    assert_array_equal(unpack(pack(calls), n_samples), calls)
    assert_array_equal(unpack(pack(calls[0]), n_samples), calls[0])


@pytest.mark.skipif(not shutil.which("plink2"), reason="needs plink2")
@pytest.mark.parametrize(
    ("export", "source"),
    [
        ("--make-pgen vzs", {"pfile": "out"}),
        ("--make-pgen format=2 erase-dosage", {"pfile": "out"}),
        ("--make-bed", {"bfile": "out"}),
        *[
            (f"--export {form}", {"bgen": "out.bgen", "sample": "out.sample", "bgen_ref": "last"})
            for form in ["bgen-1.1", "bgen-1.2 bits=13", "bgen-1.3"]
        ],
    ],
)
def test_plink2_exports_give_the_alt_allele(tmp_path, monkeypatch, export, source):
    monkeypatch.chdir(tmp_path)
    truth = random_calls(12, 30)
    if "bgen" in export or "vzs" in export:
        truth *= np.random.default_rng(0).random(truth.shape)
    write_pgen("in", truth)
    subprocess.run(f"plink2 --silent --pfile in {export} --out out".split(), check=True)
    found = load(**source)
    assert_allclose(found.dosages, truth, atol=3e-4)
    assert set(found.column("effect_allele")) == {"G"}
    assert found.samples.iid == [f"s{i}" for i in range(30)]
