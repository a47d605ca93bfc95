"""A finished run's results in the formats that other tools read."""

import hashlib
import logging
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import yaml

from gwsieve.atomic import atomic_write
from gwsieve.errors import InputError
from gwsieve.genotypes.regions import canonical_build, canonical_chromosome
from gwsieve.results.finished import FinishedRun
from gwsieve.results.record import TraitRecord
from gwsieve.results.tsv import write_tsv
from gwsieve.settings import make_settings

logger = logging.getLogger(__name__)

_SSF_CHROMOSOMES = {str(n): n for n in range(1, 23)} | {"X": 23, "XY": 23, "Y": 24, "MT": 25}


def export_results(
    folder: Path, form: str, out: Path, trait_name: str | None = None, build: str | None = None
) -> list[Path]:
    """Write the run in `folder` as ``tsv``, ``plink2`` or ``gwas-ssf``. Returns the new files."""
    run = FinishedRun(folder)
    out = run.destination(out)
    if form == "tsv":
        traits = [run.trait(trait_name, "--pheno-name")] if trait_name else run.record.traits
        write_tsv(out, (table for trait in traits for table in run.reader.tables(trait.name)))
        return [out]
    if run.record.setting("method") == "split":
        raise InputError(
            f"{form} needs effect sizes, which the split test does not give. "
            "Use --format tsv, or scan with --method crossfit."
        )
    trait = run.trait(trait_name, "--pheno-name")
    if form == "plink2":
        write_tsv(out, (_glm_table(table, trait) for table in run.reader.tables(trait.name)))
        return [out]
    return [out, _write_ssf(run, trait, out, _assembly(run, build))]


def _glm_table(table: pa.Table, trait: TraitRecord) -> pa.Table:
    beta, error = table["beta"], table["standard_error"]
    effect = {"BETA": beta, "SE": error}
    if trait.kind == "binary":
        effect = {"OR": pc.exp(beta), "LOG(OR)_SE": error}
    status = table["status"].cast(pa.string())
    return pa.table(
        {
            "#CHROM": table["chromosome"],
            "POS": table["position"],
            "ID": table["variant_id"],
            "REF": table["other_allele"],
            "ALT": table["effect_allele"],
            "A1": table["effect_allele"],
            "A1_FREQ": table["effect_allele_frequency"],
            "TEST": pa.repeat("ADD", len(table)),
            "OBS_CT": table["n"],
            **effect,
            "T_STAT" if trait.kind == "quantitative" else "Z_STAT": pc.divide(beta, error),
            "P": table["p_additive"],
            "ERRCODE": pc.if_else(pc.equal(status, "ok"), ".", pc.ascii_upper(status)),
        }
    )


def _assembly(run: FinishedRun, build: str | None) -> str:
    given, known = canonical_build(make_settings({"build": build}).build), run.record.build
    if given and known and given != known:
        raise InputError(f"--build is {given}, but the scan was on {known}. Leave --build out.")
    if not (assembly := known or given):
        raise InputError(
            "GWAS-SSF must state the genome build, which this scan was not told. "
            "Add --build GRCh37 or --build GRCh38."
        )
    return assembly


class _SsfRows:
    """Passes on the rows of a GWAS-SSF file, and notes their number and order."""

    def __init__(self, tables: Iterable[pa.Table]) -> None:
        self._tables = tables
        self.count, self.is_sorted = 0, True

    def __iter__(self) -> Iterator[pa.Table]:
        last = np.zeros(1, np.int64)
        for table in self._tables:
            places = (table[0].to_numpy().astype(np.int64) << 32) + table[1].to_numpy()
            places = np.append(last, places)
            self.is_sorted &= bool(np.all(np.diff(places) >= 0))
            self.count, last = self.count + len(table), places[-1:]
            yield table
        if not self.count:
            raise InputError(
                "No variant fits GWAS-SSF, which takes tested variants with a position on a human "
                "chromosome and alleles spelled in A, C, G and T. Use --format plink2 or tsv."
            )


def _write_ssf(run: FinishedRun, trait: TraitRecord, out: Path, assembly: str) -> Path:
    """Write the data file and, beside it, the metadata file, whose path is returned."""
    knows_reference = bool(run.record.setting("vcf"))
    rows = _SsfRows(_ssf_table(table, knows_reference) for table in run.reader.tables(trait.name))
    write_tsv(out, rows, missing="#NA")
    if rows.count < trait.n_tested:
        logger.warning(
            f"Left out {trait.n_tested - rows.count:,} tested variants that GWAS-SSF cannot hold: "
            "it needs a position on a human chromosome and alleles spelled in A, C, G and T."
        )

    counts = trait.sample_counts
    sample: dict[str, Any] = {"sample_ancestry_category": ["NR"], "sample_size": counts["analysed"]}
    if trait.kind == "binary":
        sample["case_control_study"] = True
        sample["case_count"] = counts["cases"]
        sample["control_count"] = counts["analysed"] - counts["cases"]
    units = {"binary": "log odds ratio", "survival": "log hazard ratio"}.get(
        trait.kind, f"change in the trait (transform: {run.record.setting('transform')})"
    )
    with out.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
    metadata = {
        "author_notes": f"Additive score test. beta is the {units} per effect allele.",
        "date_metadata_last_modified": date.today(),
        "trait_description": [trait.name],
        "genome_assembly": assembly,
        "coordinate_system": "1-based",
        "genotyping_technology": ["NR"],
        "samples": [sample],
        "data_file_name": out.name,
        "file_type": "GWAS-SSF v1.0",
        "data_file_md5sum": digest.hexdigest(),
        "analysis_software": f"gwsieve {run.record.version}",
        "adjusted_covariates": list(trait.covariates),
        "is_harmonised": False,
        "is_sorted": rows.is_sorted,
    }
    path = out.with_name(f"{out.name}-meta.yaml")
    with atomic_write(path) as temporary:
        temporary.write_text(yaml.safe_dump(metadata, sort_keys=False), encoding="utf-8")
    logger.info(f"{path.name} has NR (not reported) for ancestry and genotyping: fill them in.")
    return path


def _ssf_table(table: pa.Table, knows_reference: bool) -> pa.Table:
    spelled = table["chromosome"].combine_chunks()
    numbers = [_SSF_CHROMOSOMES.get(canonical_chromosome(n)) for n in spelled.dictionary.tolist()]
    chromosome = pa.array(numbers, pa.int8()).take(spelled.indices)
    effect, other = pc.ascii_upper(table["effect_allele"]), pc.ascii_upper(table["other_allele"])
    place = (chromosome.cast(pa.string()), table["position"].cast(pa.string()))
    key = pc.binary_join_element_wise(*place, other, effect, "_")
    is_rsid = pc.match_substring_regex(table["variant_id"], r"^rs[0-9]+$")
    ssf = pa.table(
        {
            "chromosome": chromosome,
            "base_pair_location": table["position"],
            "effect_allele": effect,
            "other_allele": other,
            "beta": table["beta"],
            "standard_error": table["standard_error"],
            "effect_allele_frequency": table["effect_allele_frequency"],
            "p_value": table["p_additive"],
            "variant_id": key,
            "rsid": pc.if_else(is_rsid, table["variant_id"], None),
            "info": pc.min_element_wise(table["info"], 1.0, skip_nulls=False),
            "n": table["n"],
            "ref_allele": pa.repeat("OA" if knows_reference else None, len(table)),
        }
    )
    allowed = pc.match_substring_regex(key, r"^\d+_[1-9]\d*_[ACGT]+_[ACGT]+$")
    return ssf.filter(pc.and_(allowed, table["standard_error"].is_valid()))
