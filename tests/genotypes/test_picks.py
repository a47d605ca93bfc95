"""Fetching chosen rows from the slices of a VCF block that should hold them."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from end_to_end.studies import null_study

from gwsieve.genotypes.fetch import Picks, Source, fetch_picks
from gwsieve.genotypes.packing import unpack
from gwsieve.genotypes.vcf import file


@pytest.mark.parametrize("form", ["vcf", "vcf.gz", "bcf"])
@pytest.mark.parametrize("misleading", [False, True])
def test_rows_are_found_wherever_they_were_expected(form, misleading, tmp_path, monkeypatch):
    monkeypatch.setattr(file, "_SLICE_BYTES", 1)
    study, rows = null_study(600, 900), np.array([0, 3, 410, 411, 700, 899])
    (block,) = file.open_vcf(Path(study.save(tmp_path / "g", form)["vcf"]), "auto").plan([])
    ids, shares = pa.array([f"v{k}" for k in rows]), rows / (9_000 if misleading else 900)
    picks = Picks(Source(block, 0), ids, np.arange(6), np.arange(6), shares)
    assert sum(piece.n_joined for piece in picks.likely_pieces()) < block.n_slices / 3
    found = fetch_picks([picks], lambda variants: np.ones(len(variants), bool), 600)
    np.testing.assert_array_equal(unpack(found, 600), study.dosages[rows])
