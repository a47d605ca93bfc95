"""Feed the VCF reader damaged files, with bounds checks on in its kernels.

    python scripts/fuzz_vcf.py [ROUNDS [SEED]]

Anything but a table or an InputError is a failure, which leaves its file behind.
"""

import gzip
import os
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

FOLDER = Path(tempfile.mkdtemp(prefix="fuzz_vcf_"))
# numba reads these on import.
os.environ |= {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(FOLDER / "cache")}
sys.path.append(str(Path(__file__).parents[1] / "tests"))

import numpy as np  # noqa: E402
from genotypes.vcf.vcf_files import index, line, read, vcf_text, write  # noqa: E402

from gwsieve.errors import InputError  # noqa: E402
from gwsieve.genotypes.regions import Region  # noqa: E402
from gwsieve.genotypes.vcf import records  # noqa: E402
from gwsieve.kernels.loads import WIDTH  # noqa: E402

LINES = [
    line("GT", "0/0 0|1 ./. 1/1 0/1", position=1, name="a_name_of_over_fifteen_bytes"),
    line("GT:DS", "0:0.5 0/1:1.25 .:. 1/1 0/1:1e-3", position=20_000),
    line("GT:FT:GP", "0/2:ok:0,0,0,1,0,0 1:x:0,1,0 . . .", "C,G", position=40_000),
    line("DP:GP", "300:1,0,0 70000:0.2,0.3,0.5 . 1:0,1 .", chromosome="2"),
    line("GT:DS", "0/70:. 0 0 0 0", ",".join(f"<{k}>" for k in range(70)), chromosome="X"),
    line("GT", "0/0 0/0 0/0 0/0 0/0", ".", chromosome="X"),
]
TELLING_BYTES = list(b"\t\n\r:,./|0129e-\0\x11\x17\x7f\x80\x81\xf1\xf3\xf5\xf7\xff")


def damage(data: bytes, start: int, rng: np.random.Generator) -> bytes:
    changed = bytearray(data)
    for _ in range(rng.integers(1, 4)):
        at = rng.integers(min(start, len(changed)), len(changed) + 1)
        lost, added = [(1, 1), (1, 1), (4, 4), (0, 2), (9, 0), (len(data), 0)][rng.integers(6)]
        new = (
            rng.choice(TELLING_BYTES, added)
            if rng.random() < 0.7
            else rng.integers(256, size=added)
        )
        changed[at : at + lost] = new.tolist()
    return bytes(changed)


def end_buffers_at_their_data() -> None:
    """Take away the unused part of each buffer, where a stray read would go unnoticed."""
    for kernels in (records.text_kernels, records.bcf_kernels):

        def find_sites(data, at, size, *rest, find=kernels.find_sites):
            return find(data[: size + WIDTH], at, size, *rest)

        kernels.find_sites = find_sites
    window = records.Window
    records.Window = lambda data, sites: window(data[: sites["samples_stop"][-1] + WIDTH], sites)


def fuzz(rounds: int, seed: int) -> Counter:
    text = vcf_text(LINES)
    bcf = write(FOLDER, text, "raw bcf").read_bytes()
    path = index(write(FOLDER, text, "bgzip", member_bytes=300))
    bgzip, index_path = path.read_bytes(), path.with_suffix(".csi")
    csi = gzip.decompress(index_path.read_bytes())
    rng, outcomes = np.random.default_rng(seed), Counter()
    for _ in range(rounds):
        target = rng.choice(["text", "bcf", "bgzip", "index"], p=[0.35, 0.45, 0.1, 0.1])
        data = {"text": text, "bcf": bcf}.get(target, bgzip)
        start = data.find(b"\ts4\n") + 4 if rng.random() < 0.9 else 0
        path.write_bytes(data if target == "index" else damage(data, start, rng))
        index_path.write_bytes(gzip.compress(damage(csi, 0, rng) if target == "index" else csi))
        regions = [Region("1", 30_000), Region("X")] if rng.random() < 0.5 else []
        try:
            dosages = read(
                path, rng.choice(["auto", "GT", "GP"]), rng.choice([15, 999]), regions
            ).dosages
        except InputError:
            outcomes["refused"] += 1
        else:
            assert not ((dosages < 0) | (dosages > 2)).any()
            outcomes["read"] += 1
    return outcomes


def main(rounds: int = 50_000, seed: int = 0) -> None:
    print(f"Working in {FOLDER}", flush=True)
    end_buffers_at_their_data()
    outcomes = fuzz(rounds, seed)
    print(f"{outcomes['read']} read, {outcomes['refused']} refused")
    shutil.rmtree(FOLDER)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
