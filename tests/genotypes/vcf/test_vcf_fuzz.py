import re
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[3] / "scripts" / "fuzz_vcf.py"


def test_damaged_files_are_read_or_refused_within_bounds():
    run = subprocess.run([sys.executable, SCRIPT, "1500"], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    n_read, n_refused = map(int, re.search(r"(\d+) read, (\d+) refused", run.stdout).groups())
    assert min(n_read, n_refused) > 100
