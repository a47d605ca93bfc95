"""Damage small files at random. Each must read or be refused; any other outcome is a fault.

NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=.fuzz PYTHONPATH=tests python -m genotypes.fuzz ROUNDS [SEED]
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from genotypes.files import (
    Site,
    called_sites,
    load,
    random_calls,
    write_bed,
    write_bgen,
    write_multi_allelic,
    write_pgen,
)

from gwsieve.errors import InputError


def targets(folder):
    """Pairs of a file to damage and the settings that read it."""
    calls = random_calls(12, 37)
    bed, pgen = write_bed(folder / "a", calls), write_pgen(folder / "a", calls)
    yield from [(folder / f"a.{ending}", {"bfile": bed}) for ending in ("bed", "bim", "fam")]
    yield from [(folder / f"a.{ending}", {"pfile": pgen}) for ending in ("pvar", "psam")]
    rare = np.where(np.random.default_rng(0).random((12, 300)) < 0.04, random_calls(12, 300), 0)
    for name, values in {"common": calls, "rare": rare, "dosages": rare / 3}.items():
        yield folder / f"{name}.pgen", {"pfile": write_pgen(folder / name, values)}
    write_multi_allelic(folder / "multi", ["G", "C,T", "C,G,T,AT"])
    yield from [(folder / f"multi.{end}", {"pfile": folder / "multi"}) for end in ("pgen", "pvar")]
    sites = called_sites(calls[:3, :5])
    mixed = Site([[[0, 1, 0]]] * 4 + [[[0, 0, 0, 1, 0, 0]]], tuple("ACG"), [1, 1, 1, 1, 2])
    for layout, compression, bits in [(1, 0, 16), (2, 0, 8), (2, 0, 16), (2, 1, 5), (2, 2, 8)]:
        path = folder / f"{layout}-{compression}-{bits}.bgen"
        some = sites + [mixed] * (layout == 2)
        write_bgen(path, some, layout=layout, compression=compression, bits=bits, index=True)
        yield path, {"bgen": path}
    yield Path(f"{path}.bgi"), {"bgen": path}


def damaged(raw, rng):
    raw = bytearray(raw)
    for at in rng.integers(len(raw), size=rng.integers(1, 4)):
        noise = [rng.bytes(1), b"\xff" * 4, bytes(2), b"\n", b" ", b"#", b""][rng.integers(7)]
        raw[at : at + (len(noise) if rng.random() < 0.85 else rng.integers(9))] = noise
    return raw


def fuzz(rounds, seed=0):
    rng, outcomes = np.random.default_rng(seed), Counter()
    with tempfile.TemporaryDirectory() as folder:
        for path, source in targets(Path(folder)):
            sound = path.read_bytes()
            for turn in range(rounds):
                path.write_bytes(damaged(sound, rng))
                try:
                    dosages = load(**source, region=[["1"], []][turn % 2]).dosages
                except InputError:
                    outcomes["refused"] += 1
                else:
                    assert not ((dosages < 0) | (dosages > 2)).any(), path.name
                    outcomes["read"] += 1
            path.write_bytes(sound)
    return outcomes


if __name__ == "__main__":
    print("{read} read, {refused} refused".format_map(fuzz(*map(int, sys.argv[1:]))))
