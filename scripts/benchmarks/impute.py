"""Blur a bed's calls into a pgen of dosages: impute.py BED SAMPLES VARIANTS PGEN.

As from an imputation server, dosages have three decimals. Depending on the variant, 10% to 60% of
them are not whole, most of those by little.
"""

import os
import sys

import numpy as np
import pgenlib

from gwsieve.genotypes.packing import unpack


def impute(bed: str, n_samples: int, n_variants: int, pgen: str) -> None:
    rng = np.random.default_rng(0)
    rows = np.memmap(bed, np.uint8, "r", offset=3).reshape(n_variants, 1, -1)
    with pgenlib.PgenWriter(
        os.fsencode(pgen), n_samples, n_variants, nonref_flags=False, dosage_present=True
    ) as writer:
        for row in np.asarray(rows):
            (calls,) = unpack(row, n_samples)
            sharpness = float(np.exp(rng.uniform(np.log(8), np.log(64))))
            # The floor keeps the power clear of denormal numbers, which are slow.
            doubt = np.maximum(rng.random(n_samples, np.float32), 0.3) ** sharpness
            writer.append_dosages((calls + doubt * (calls.mean() - calls)).round(3))


if __name__ == "__main__":
    impute(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
