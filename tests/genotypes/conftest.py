import pytest

from gwsieve.genotypes import blocks, variant_files
from gwsieve.genotypes.bgen import records


@pytest.fixture
def small_buffers(monkeypatch):
    """Make a small file cross every boundary that a biobank's does."""
    monkeypatch.setattr(blocks, "BATCH_BYTES", 40)
    monkeypatch.setattr(variant_files, "_PIECE_BYTES", 50)
    monkeypatch.setattr(records, "_NARROW_WINDOW", 8)
    monkeypatch.setattr(records, "_WIDE_WINDOW", 150)
    monkeypatch.setattr(records, "_RECORDS_AT_A_TIME", 4)
