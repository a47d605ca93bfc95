import numpy as np
import pgenlib
import pysam
import pytest

from gwsieve.genotypes.packing import pack
from gwsieve.genotypes.protocol import Batch
from gwsieve.simulate.genotypes import random_snps
from gwsieve.simulate.writers import write_bed, write_vcf

IDS = list("abcde")
CALLS = np.array([[0, 1, 2, np.nan, 1], [2, 2, 0, 0, np.nan]], np.float32)
DOSAGES = np.array([[0, 0.1234, np.nan, 2, 1.6], [1, 1, 0.001, 0, 0]], np.float32)


def batch(chromosome, genotypes):
    rng = np.random.default_rng(chromosome)
    return Batch(random_snps(rng, np.full(2, chromosome), np.array([5, 9]), ["a", "b"]), genotypes)


@pytest.mark.parametrize("suffix", ["vcf", "vcf.gz", "bcf"])
def test_pysam_reads_back_calls_dosages_and_alleles(tmp_path, suffix):
    batches = [batch(1, pack(CALLS)), batch(2, DOSAGES)]
    write_vcf(tmp_path / f"x.{suffix}", IDS, batches)
    with pysam.VariantFile(tmp_path / f"x.{suffix}") as file:
        assert list(file.header.samples) == IDS
        assert (file.index is None) == (suffix == "vcf")
        records = list(file)
    calls = [[np.array(s["GT"], float).sum() for s in r.samples.values()] for r in records[:2]]
    dosages = [[np.array(s["DS"], float)[0] for s in r.samples.values()] for r in records[2:]]
    np.testing.assert_array_equal(calls, CALLS)
    np.testing.assert_array_equal(dosages, DOSAGES)
    assert [(r.chrom, r.pos, r.id, r.alts[0], r.ref) for r in records] == [
        tuple(row.values()) for part in batches for row in part.variants.to_pylist()
    ]


def test_pgenlib_reads_back_a_bed(tmp_path):
    written = batch(1, pack(CALLS))
    write_bed(tmp_path / "x", IDS, [written], sex=[1, 2, 0, 1, 2])
    calls = np.empty((2, 5), np.int8)
    with pgenlib.PgenReader(bytes(tmp_path / "x.bed"), raw_sample_ct=5) as reader:
        reader.read_range(0, 2, calls)
    np.testing.assert_array_equal(calls, np.nan_to_num(CALLS, nan=-9))
    bim, fam = (np.loadtxt(tmp_path / f"x.{suffix}", str) for suffix in ("bim", "fam"))
    assert bim[:, 4].tolist() == written.variants["effect_allele"].to_pylist()
    assert fam[:, 4].tolist() == list("12012")
