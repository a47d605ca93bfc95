"""No result depends on what the kernel cache holds, or on there being one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gwsieve

# Sums rows of each width that it is given, and checks them against NumPy.
SUM_ROWS = """
import sys
import numpy as np
from gwsieve.genotypes.packing import pack
from gwsieve.sums.class_sums import ADDITIVE
from gwsieve.sums.feature_rows import FeatureRows

rng = np.random.default_rng(0)
dosages = rng.binomial(2, 0.2, (5, 700))
for width in map(int, sys.argv[1:]):
    features = np.vstack([np.ones(700), rng.normal(size=(width - 1, 700))])
    rows = FeatureRows(list(features), np.arange(700), 700)
    for genotypes in pack(dosages), dosages.astype(np.float32):
        found = rows.class_sums(genotypes).coded(ADDITIVE, slice(None))
        np.testing.assert_allclose(found, features @ dosages.T, atol=1e-3)
"""

COUNT_BITS = """
import numpy as np
from gwsieve.counting import count
print(count(np.uint64(12)), sum(count.stats.cache_hits.values()))
"""


def run(code, *arguments, folder=None, **environment):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.fixture
def copy(tmp_path):
    """The package, with one more kernel that uses `lanes.py`."""
    source, ignored = Path(gwsieve.__file__).parent, shutil.ignore_patterns("__pycache__", "data")
    package = shutil.copytree(source, tmp_path / "gwsieve", ignore=ignored)
    (package / "counting.py").write_text(
        "from gwsieve.kernels.compiling import kernel\n"
        "from gwsieve.kernels.lanes import count_ones\n"
        "count = kernel()(lambda word: count_ones(word))\n"
    )
    return package


def test_kernels_compiled_by_other_processes_for_other_widths_do_not_mix(tmp_path):
    for widths in [32], [48], [32, 48], [48, 32]:
        run(SUM_ROWS, *widths, NUMBA_CACHE_DIR=tmp_path)


def test_an_edit_to_an_imported_module_is_noticed(copy):
    assert run(COUNT_BITS, folder=copy.parent) == ["2", "0"]
    assert run(COUNT_BITS, folder=copy.parent) == ["2", "1"]
    lanes = copy / "kernels/lanes.py"
    lanes.write_text(lanes.read_text().replace(".ctpop(args[0])", ".add(args[0], args[0])"))
    assert run(COUNT_BITS, folder=copy.parent) == ["24", "0"]


def test_a_damaged_entry_is_compiled_again(copy):
    cache = copy.parent / "cache"
    run(COUNT_BITS, folder=copy.parent, NUMBA_CACHE_DIR=cache)
    (entry,) = cache.rglob("*.kernel")
    entry.write_bytes(entry.read_bytes()[:200])
    assert run(COUNT_BITS, folder=copy.parent, NUMBA_CACHE_DIR=cache) == ["2", "0"]


def test_kernels_run_where_no_folder_can_be_written(copy):
    """A file in each folder's place stops root too."""
    blocked = copy / "__pycache__"
    blocked.touch()
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    assert run(COUNT_BITS, folder=copy.parent, **places) == ["2", "0"]
