"""The GWAS Catalog's format for summary statistics."""

import hashlib
import logging
from collections.abc import Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import yaml

from gwsieve.atomic import atomic_write
from gwsieve.errors import InputError
from gwsieve.genotypes.genome import ONE_COPY
from gwsieve.genotypes.regions import HUMAN_AUTOSOMES, canonical_chromosome, human_chromosome
from gwsieve.results.export_rows import Rows, additive_p, is_indexed
from gwsieve.results.finished import FinishedRun
from gwsieve.results.record import TraitRecord
from gwsieve.results.tsv import write_tsv

logger = logging.getLogger(__name__)

_HUMAN_BUILDS = {"grch37": "GRCh37", "hg19": "GRCh37", "grch38": "GRCh38", "hg38": "GRCh38"}
_AFTER_THE_AUTOSOMES = {"X": 1, "XY": 1, "Z": 1, "Y": 2, "W": 2, "MT": 3}
_NO_NUMBER = -1
_NEEDS = "a position on a numbered chromosome, X, Y or MT, and alleles spelled in A, C, G and T"


def write_ssf(run: FinishedRun, trait: TraitRecord, out: Path, build: str | None) -> list[Path]:
    """Write the data file and, beside it, its metadata and any index. Returns their paths."""
    assembly, numbers, n_written = _assembly(run, build), {}, 0

    def rank(names: list[str]) -> list[int]:
        is_human = assembly in _HUMAN_BUILDS.values()
        numbers.update(_numbers(names, run.record.chromosome_aliases, is_human))
        return [numbers[name] for name in names]

    def tables() -> Iterator[pa.Table]:
        nonlocal n_written
        for table in rows.tables(out):
            yield (ssf := _ssf_table(table, numbers, run.record.knows_reference))
            n_written += len(ssf)
        if not n_written:
            raise InputError(
                f"No variant fits GWAS-SSF, which takes tested variants with {_NEEDS}. "
                "Use --format plink2 or tsv."
            )

    rows = Rows(run.reader, [trait.name], rank)
    write_tsv(out, tables(), missing="#NA")
    if n_written < trait.n_tested:
        logger.warning(
            f"Left out {trait.n_tested - n_written:,} tested variants that GWAS-SSF cannot hold: "
            f"it needs {_NEEDS}."
        )
    metadata = _write_metadata(run, trait, out, assembly, rows.is_sorted or is_indexed(out))
    return [out, metadata, *rows.index(out, chromosome_column=0)]


def _assembly(run: FinishedRun, build: str | None) -> str:
    given, known = build and _HUMAN_BUILDS.get(build.lower(), build), run.record.build
    if given and known and given != known:
        raise InputError(f"--build is {given}, but the scan was on {known}. Leave --build out.")
    if not (assembly := known or given):
        raise InputError(
            "GWAS-SSF must state the genome build, which this scan was not told. "
            "Add --build, such as --build GRCh38 or --build GRCm39."
        )
    return assembly


def _numbers(spelled: list[str], aliases: Mapping[str, str], is_human: bool) -> dict[str, int]:
    """Autosomes keep their numbers. X, Y and MT come after the last, and from 23 on."""
    names = {}
    for spelling in spelled:
        name = canonical_chromosome(spelling)
        name = name if aliases.get(name) == ONE_COPY else aliases.get(name, name)
        names[spelling] = human_chromosome(name) if is_human else name
    limit = HUMAN_AUTOSOMES if is_human else 9999
    numbers = {n: int(n) for n in names.values() if n.isdecimal() and 0 < int(n) <= limit}
    last = max([HUMAN_AUTOSOMES, *(k for n, k in numbers.items() if n not in aliases)])
    numbers |= {name: last + step for name, step in _AFTER_THE_AUTOSOMES.items()}
    return {spelling: numbers.get(name, _NO_NUMBER) for spelling, name in names.items()}


def _ssf_table(table: pa.Table, numbers: Mapping[str, int], knows_reference: bool) -> pa.Table:
    spelled = table["chromosome"].cast(pa.string())
    chromosome = pa.array(numbers.values()).take(pc.index_in(spelled, pa.array(numbers)))
    effect, other = pc.ascii_upper(table["effect_allele"]), pc.ascii_upper(table["other_allele"])
    place = (chromosome.cast(pa.string()), table["position"].cast(pa.string()))
    key = pc.binary_join_element_wise(*place, other, effect, "_")
    rsid = pc.extract_regex(table["variant_id"], r"(?:^|;)(?P<rsid>rs[0-9]+)(?:;|$)")
    unknown = pa.nulls(len(table), pa.string())
    ssf = pa.table(
        {
            "chromosome": chromosome,
            "base_pair_location": table["position"],
            "effect_allele": effect,
            "other_allele": other,
            "beta": table["beta"],
            "standard_error": table["standard_error"],
            "effect_allele_frequency": table["effect_allele_frequency"],
            "p_value": additive_p(table),
            "variant_id": key if knows_reference else unknown,  # It names the reference first.
            "rsid": pc.struct_field(rsid, 0),
            "info": pc.min_element_wise(table["info"], 1.0, skip_nulls=False),
            "n": table["n"],
            "ref_allele": pa.repeat("OA", len(table)) if knows_reference else unknown,
            **{end: table[end] for end in ("ci_upper", "ci_lower") if end in table.column_names},
        }
    )
    allowed = pc.match_substring_regex(key, r"^\d+_[1-9]\d*_[ACGT]+_[ACGT]+$")
    return ssf.filter(pc.and_(allowed, table["standard_error"].is_valid()))


def _write_metadata(
    run: FinishedRun, trait: TraitRecord, out: Path, assembly: str, is_sorted: bool
) -> Path:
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
        "is_sorted": is_sorted,
    }
    path = out.with_name(f"{out.name}-meta.yaml")
    with atomic_write(path) as temporary:
        temporary.write_text(yaml.safe_dump(metadata, sort_keys=False), encoding="utf-8")
    logger.info(f"{path.name} has NR (not reported) for ancestry and genotyping: fill them in.")
    return path
