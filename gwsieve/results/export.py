"""A finished run's results in the formats that other tools read."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.errors import InputError
from gwsieve.results.export_rows import Rows, additive_p
from gwsieve.results.finished import FinishedRun
from gwsieve.results.gwas_ssf import write_ssf
from gwsieve.results.record import TraitRecord
from gwsieve.results.tsv import write_tsv


def export_results(
    folder: Path, form: str, out: Path, trait_name: str | None = None, build: str | None = None
) -> list[Path]:
    """Write the run in `folder` as ``tsv``, ``plink2`` or ``gwas-ssf``. Returns the new files."""
    run = FinishedRun(folder)
    out = run.destination(out)
    if form == "tsv":
        traits = [run.trait(trait_name, "--pheno-name")] if trait_name else run.record.traits
        rows = Rows(run.reader, [trait.name for trait in traits])
        write_tsv(out, rows.tables(out))
        return [out, *rows.index(out, run.reader.schema.get_field_index("chromosome"))]
    if run.record.kind == "sets":
        raise InputError(f"{form} is a format for single variants. For sets, use --format tsv.")
    if not run.record.has_effects:
        raise InputError(
            f"{form} needs effect sizes, which this scan's method does not give. "
            "Use --format tsv, or scan with --method crossfit."
        )
    trait = run.trait(trait_name, "--pheno-name")
    if form == "gwas-ssf":
        return write_ssf(run, trait, out, build)
    rows = Rows(run.reader, [trait.name])
    write_tsv(out, (_glm_table(table, trait) for table in rows.tables(out)))
    return [out, *rows.index(out, chromosome_column=0)]


def _glm_table(table: pa.Table, trait: TraitRecord) -> pa.Table:
    beta, error = table["beta"], table["standard_error"]
    ends = {"L95": "ci_lower", "U95": "ci_upper"} if "ci_lower" in table.column_names else {}
    interval = {name: table[column] for name, column in ends.items()}
    effect = {"BETA": beta, "SE": error, **interval}
    if trait.kind == "binary":
        interval = {name: pc.exp(end) for name, end in interval.items()}
        effect = {"OR": pc.exp(beta), "LOG(OR)_SE": error, **interval}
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
            "P": additive_p(table),
            "ERRCODE": pc.if_else(pc.equal(status, "ok"), ".", pc.ascii_upper(status)),
        }
    )
