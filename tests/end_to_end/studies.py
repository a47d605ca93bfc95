"""Small studies that can be saved in every genotype format, and checks on scans of them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pgenlib
import pyarrow as pa
from bgen import BgenWriter
from scipy import stats

from gwsieve.genotypes.packing import pack
from gwsieve.genotypes.protocol import VARIANT_SCHEMA, Batch
from gwsieve.simulate.writers import write_bed, write_vcf

DOSAGE_FORMATS = ("ds.vcf.gz", "ds.bcf", "pgen", "bgen")
FORMATS = ("bed", "vcf", "vcf.gz", "bcf", *DOSAGE_FORMATS)


@dataclass(frozen=True)
class Study:
    variants: pd.DataFrame
    dosages: np.ndarray  # (variants, samples), NaN where missing
    people: pd.DataFrame  # IID, age, sex (1 is male), y

    def with_columns(self, **columns):
        return replace(self, people=self.people.assign(**columns))

    def with_variant_columns(self, **columns):
        return replace(self, variants=self.variants.assign(**columns))

    def of_variants(self, rows):
        return replace(self, variants=self.variants.iloc[rows], dosages=self.dosages[rows])

    def of_samples(self, rows):
        return replace(self, people=self.people.iloc[rows], dosages=self.dosages[:, rows])

    def with_alleles_swapped(self):
        effect, other = self.variants["effect_allele"], self.variants["other_allele"]
        swapped = self.with_variant_columns(effect_allele=other, other_allele=effect)
        return replace(swapped, dosages=2 - self.dosages)

    def save(self, prefix, form="bed"):
        """Write the genotypes and the table, and return the settings that name them."""
        table = f"{prefix}.tsv"
        self.people.to_csv(table, sep="\t", index=False, na_rep="NA")
        return self._save_genotypes(prefix, form) | {"pheno": table, "pheno_name": "y"}

    def _save_genotypes(self, prefix, form):
        ids, path = self.people["IID"].tolist(), f"{prefix}.{form}"
        dosages = np.ascontiguousarray(self.dosages, np.float32)
        if form == "pgen":
            _write_pgen(prefix, self.people, self.variants, dosages)
            return {"pfile": prefix}
        if form == "bgen":
            _write_bgen(path, ids, self.variants, dosages)
            return {"bgen": path}
        variants = pa.Table.from_pandas(self.variants, VARIANT_SCHEMA, preserve_index=False)
        batch = Batch(variants, dosages if form.startswith("ds") else pack(dosages))
        if form == "bed":
            write_bed(prefix, ids, [batch], self.people.get("sex"))
            return {"bfile": prefix}
        write_vcf(path, ids, [batch])
        return {"vcf": path}


def null_study(n_samples, n_variants, seed=0, frequency=None, missing_rate=0.0):
    """A study on chromosome 1 whose trait depends on age and sex alone."""
    rng = np.random.default_rng(seed)
    frequencies = frequency or rng.uniform(0.1, 0.9, (n_variants, 1))
    dosages = rng.binomial(2, frequencies, (n_variants, n_samples)).astype(float)
    dosages[rng.random(dosages.shape) < missing_rate] = np.nan
    variants = {
        "chromosome": "1",
        "position": 1_000 * np.arange(1, n_variants + 1),
        "variant_id": [f"v{index}" for index in range(n_variants)],
        "effect_allele": "A",
        "other_allele": "G",
    }
    age, sex = rng.normal(55, 10, n_samples).round(1), rng.integers(1, 3, n_samples)
    people = {
        "IID": [f"s{index}" for index in range(n_samples)],
        "age": age,
        "sex": sex,
        "y": 0.04 * age + 0.5 * sex + rng.normal(size=n_samples),
    }
    return Study(pd.DataFrame(variants), dosages, pd.DataFrame(people))


def _write_pgen(prefix, people, variants, dosages):
    names = ["#CHROM", "POS", "ID", "ALT", "REF"]
    pvar = variants.set_axis(names, axis=1)[["#CHROM", "POS", "ID", "REF", "ALT"]]
    pvar.to_csv(f"{prefix}.pvar", sep="\t", index=False)
    psam = pd.DataFrame({"#IID": people["IID"], "SEX": people.get("sex", "NA")})
    psam.to_csv(f"{prefix}.psam", sep="\t", index=False)
    path, whole = f"{prefix}.pgen".encode(), not (dosages % 1 > 0).any()
    with pgenlib.PgenWriter(
        path, len(people), len(variants), nonref_flags=False, dosage_present=not whole
    ) as writer:
        if whole:
            writer.append_biallelic_batch(np.nan_to_num(dosages, nan=-9).astype(np.int8))
        else:
            writer.append_dosages_batch(np.nan_to_num(dosages, nan=-9))


def _write_bgen(path, ids, variants, dosages):
    with BgenWriter(path, len(ids), samples=ids) as writer:
        for variant, row in zip(variants.itertuples(), dosages.astype(float), strict=True):
            chances = np.maximum(1 - np.abs(row[:, None] - np.arange(3)), 0)
            name, alleles = variant.variant_id, [variant.other_allele, variant.effect_allele]
            place = (variant.chromosome, variant.position)
            writer.add_variant(name, name, *place, alleles, chances, bit_depth=16)


def assert_same_table(found, expected):
    """Agreement up to the rounding of single precision: −log10 p to 1e-4, relative."""
    pd.testing.assert_frame_equal(
        found.reset_index(drop=True), expected.reset_index(drop=True), rtol=1e-3, atol=1e-5
    )
    np.testing.assert_allclose(found["neg_log10_p"], expected["neg_log10_p"], rtol=1e-4)


def assert_calibrated(table):
    """Null variants were all tested, and neither their bulk nor their tail is off."""
    assert (table["status"] == "ok").all()
    assert stats.kstest(table["p_additive"], "uniform").pvalue > 1e-3
    hits = int((table["p_value"] < 0.01).sum())
    assert stats.binomtest(hits, len(table), 0.01, "greater").pvalue > 1e-3
