"""The settings as editors see them. scripts/write_settings_page.py writes this."""

from collections.abc import Iterable
from os import PathLike
from typing import Any, Literal, TypedDict

Text = str | PathLike


class _Keywords(TypedDict, total=False):
    vcf: Text | Iterable[Text] | None
    bfile: Text | Iterable[Text] | None
    pfile: Text | Iterable[Text] | None
    bgen: Text | Iterable[Text] | None
    background: Text | Iterable[Text] | None
    sample: Text | Iterable[Text] | None
    bgen_ref: Literal["first", "last"] | None
    dosage: Literal["auto", "DS", "GP", "GT", "HDS"] | None
    chr_set: int | None
    pheno: Any
    pheno_name: Text | Iterable[Text] | None
    time: Text | None
    event: Text | None
    entry: Text | None
    strata: Text | Iterable[Text] | None
    covar: Any
    covar_name: Text | Iterable[Text] | None
    categorical: Text | Iterable[Text] | None
    id_column: Text | None
    transform: Literal["none", "log", "rank"] | None
    trait: Literal["auto", "binary", "quantitative"] | None
    case: Text | None
    missing: Text | Iterable[Text] | None
    region: Text | Iterable[Text] | None
    gene: Text | Iterable[Text] | None
    build: Literal["GRCh37", "GRCh38", "hg19", "hg38"] | None
    flank: int | None
    genes: Text | None
    keep: Text | Iterable[Text] | None
    remove: Text | Iterable[Text] | None
    extract: Text | Iterable[Text] | None
    exclude: Text | Iterable[Text] | None
    mac: float | None
    geno: float | None
    min_info: float | None
    mind: float | None
    unrelated: bool | None
    pcs: int | None
    model: Text | None
    condition: Text | Iterable[Text] | None
    condition_list: Text | Iterable[Text] | None
    seed: int | None
    threads: int | None
    scheduler: Text | None
    scheduler_file: Text | None
    cluster: Literal["local", "lsf", "pbs", "sge", "slurm"] | None
    workers: int | None
    block_size: int | None
    out: Text | None
    top: int | None
    threshold: float | None
    title: Text | None
    no_report: bool | None
    quiet: bool | None
    overwrite: bool | None


class ScanKeywords(_Keywords, total=False):
    maf: float | None
    hwe: float | None
    method: Literal["crossfit", "split"] | None
    interact: Text | None


class SetsKeywords(_Keywords, total=False):
    max_maf: float | None
    set_list: Text | None
    anno_file: Text | None
    mask_def: Text | None
