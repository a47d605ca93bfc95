from dataclasses import replace

import numpy as np
import pytest
from genotypes.vcf.vcf_files import META, line, vcf_text, write

from gwsieve.genotypes.vcf import open_vcf

LINES = [
    line("GT", "1|0 0|1 0/1 1|1 .|."),
    line("GT:DP", "2|1:3 0|2:4 1/2:5 1:6 0|0:7", alt="C,G"),
    line("GT", "0/1 1/0 0/0 0/1 1/1"),
]


def phases(path):
    (block,) = open_vcf(path, "auto").plan([])
    (batch,) = replace(block, with_phases=True).read(lambda table: np.ones(len(table), bool))
    return batch.phases


@pytest.mark.parametrize("form", ["text", "bcf"])
def test_phased_heterozygotes_tell_the_effect_alleles_haplotype(tmp_path, form):
    packed, samples = phases(write(tmp_path, vcf_text(LINES), form)), np.arange(5)
    found = packed[:, samples // 4] >> 2 * (samples % 4) & 3
    assert found.tolist() == [[1, 2, 0, 0, 0], [2, 0, 0, 0, 0], [1, 2, 0, 0, 0], [0] * 5]


def test_phase_that_holds_only_within_phase_sets_is_not_given(tmp_path):
    meta = [*META, '##FORMAT=<ID=PS,Number=1,Type=Integer,Description="Phase set">']
    assert phases(write(tmp_path, vcf_text(LINES, meta))) is None
