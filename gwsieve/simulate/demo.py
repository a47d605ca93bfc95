"""The demo's study: simulated people in the shape of the published scan of APOE."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from gwsieve.arrays import Singles
from gwsieve.errors import InputError
from gwsieve.genotypes.packing import pack
from gwsieve.genotypes.protocol import FEMALE, MALE, Batch
from gwsieve.simulate.genotypes import linked_calls, random_snps
from gwsieve.simulate.traits import cases, explaining, follow_up, genetic_term
from gwsieve.simulate.writers import write_bed, write_table, write_vcf

N_SAMPLES, N_VARIANTS = 780, 169
CAUSAL_ID, SECOND_ID = "sim_causal", "sim_second"
CAUSAL_SHARE, SECOND_SHARE = 0.07, 0.04
REGION = np.arange(45_407_000, 45_414_700)  # APOE and 2 kb on either side, in GRCh37.
VCF_HEADER = (
    "##source=gwsieve demo: simulated, no real people",
    "##reference=GRCh37",
    "##contig=<ID=19,length=59128983>",
)
NOTICE = f"""\
Simulated data: no real person, and nothing about the real APOE gene.
{N_SAMPLES} people and {N_VARIANTS} linked SNPs. Heterozygotes at {CAUSAL_ID} have smaller brains
than either homozygote, which explains {CAUSAL_SHARE:.0%} of the variance of log brain_volume.
Close by, {SECOND_ID} has an ordinary additive effect, which explains {SECOND_SHARE:.0%}.
"""


def write_demo_study(folder: Path, seed: int = 0) -> None:
    """Create `folder` with the study's files. One that holds them already is left as it is."""
    if (folder / "SIMULATED.txt").exists():
        return
    if folder.exists():
        raise InputError(f"{folder} exists and is not the demo's. Choose another --out.")
    rng = np.random.default_rng(seed)
    batch, causal = _genotypes(rng)
    table = _traits(rng, causal)
    ids = table["IID"].tolist()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, folder.name)
        draft.mkdir()
        write_vcf(draft / "genotypes.vcf.gz", ids, [batch], VCF_HEADER)
        write_bed(draft / "genotypes", ids, [batch], np.where(table["sex"] == "male", MALE, FEMALE))
        write_table(draft / "traits.tsv", table)
        (draft / "SIMULATED.txt").write_text(NOTICE)
        draft.rename(folder)


def _genotypes(rng: np.random.Generator) -> tuple[Batch, Singles]:
    """All the variants, and the calls of the two causes."""
    positions = np.sort(rng.choice(REGION, N_VARIANTS, replace=False))
    frequencies = 0.02 + 0.6 * rng.beta(0.8, 1.2, N_VARIANTS)
    ids = [f"sim_snp{number}" for number in range(1, N_VARIANTS + 1)]
    causal, second = N_VARIANTS // 2, N_VARIANTS - 30
    ids[second], frequencies[second] = SECOND_ID, 0.3
    # At a frequency of one half, being heterozygous is uncorrelated with the allele count of this
    # and of every linked variant. So a linear scan cannot find it, whatever the seed.
    ids[causal], frequencies[causal] = CAUSAL_ID, 0.5
    # A recombination hotspot between the two leaves them only weakly linked.
    places = positions + 12_000 * (np.arange(N_VARIANTS) > (causal + second) // 2)
    calls = linked_calls(rng, frequencies, places, N_SAMPLES, reach=8_000)
    variants = random_snps(rng, np.full(N_VARIANTS, 19), positions, ids)
    return Batch(variants, pack(calls)), calls[[causal, second]]


def _traits(rng: np.random.Generator, causal: Singles) -> pd.DataFrame:
    age = rng.uniform(55, 90, N_SAMPLES).round(1)
    male = rng.integers(2, size=N_SAMPLES)
    site = rng.choice(["east", "north", "south"], N_SAMPLES)
    shrinkage = (
        explaining(0.20, (age - 50) ** 2)
        + explaining(CAUSAL_SHARE, genetic_term("heterozygote", causal[0], age))
        + explaining(SECOND_SHARE, causal[1])
        + explaining(0.47, rng.normal(size=N_SAMPLES))
    )
    size = explaining(0.20, male) + explaining(0.02, site == "north") - shrinkage
    dementia = cases(shrinkage + rng.normal(size=N_SAMPLES), 0.3)
    frailty = explaining(0.3, age) + explaining(0.1, dementia) + explaining(0.02, male)
    years, died = follow_up(rng, frailty + explaining(0.58, rng.normal(size=N_SAMPLES)), 0.4)
    return pd.DataFrame(
        {
            "IID": [f"sim{number:03}" for number in range(1, N_SAMPLES + 1)],
            "age": age,
            "sex": np.where(male, "male", "female"),
            "site": site,
            "brain_volume": (1_020 * np.exp(0.1 * size)).round(1),
            "dementia": dementia,
            "years": years.round(2),
            "died": died,
        }
    )
