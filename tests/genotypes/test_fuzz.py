import os
import re
import subprocess
import sys
from pathlib import Path


def test_damaged_files_never_crash_or_read_out_of_bounds(pytestconfig):
    checked = {
        "NUMBA_BOUNDSCHECK": "1",
        # Kernels with bounds checks must not share a cache with those without.
        "NUMBA_CACHE_DIR": str(pytestconfig.cache.mkdir("genotype-kernels")),
        "PYTHONPATH": str(Path(__file__).parents[1]),
    }
    command = [sys.executable, "-m", "genotypes.fuzz", "100"]
    done = subprocess.run(command, env=os.environ | checked, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.fullmatch(r"[1-9]\d* read, [1-9]\d* refused\n", done.stdout)
