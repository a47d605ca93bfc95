"""The rows of the benchmark: what gwsieve runs, and what it is compared with."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.commands import GWSIEVE, PLINK2, THREADS, Command, Extrapolated, read_file
from benchmarks.data import Data, Study, altered, converted, imputed
from benchmarks.sets import Exome

IMPORTS = Command(
    "importing the libraries",
    (sys.executable, "-c", "import numpy,numba,pandas,scipy.special,pyarrow.parquet,dask"),
)
SURVIVAL = {"pheno_name": None, "time": "time1", "event": "event1"}


@dataclass(frozen=True)
class Case:
    about: str
    ours: Command
    peer: Command | Extrapolated


def _covariates(count: int) -> str:
    return f"age,sex,PC1-PC{count - 2}"


def _settings(study: Study, **changes: object) -> dict[str, object]:
    """The usual scan. A change to None leaves a setting out."""
    usual = {"pheno": study.table, "pheno_name": "y1", "covar_name": _covariates(12)}
    usual |= {"threads": THREADS, "no_report": True, "out": "out", "unrelated": True}
    settings = study.settings | usual | changes
    return {
        name: str(value) if isinstance(value, Path) else value
        for name, value in settings.items()
        if value
    }


def scan(study: Study, label: str = "gwsieve", **changes: object) -> Command:
    flags = (
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in _settings(study, **changes).items()
    )
    return Command(label, (*GWSIEVE, "scan", *flags), study.genotypes)


def scan_from_python(study: Study) -> Command:
    code = f"import gwsieve; gwsieve.scan(**{_settings(study)!r})"
    return Command("gwsieve", (sys.executable, "-c", code), study.genotypes)


def plink(
    study: Study, *modifiers: str, trait: str = "y1", covariates: int = 12, share: float = 1
) -> Command | Extrapolated:
    """`plink2 --glm`, timed on the first `share` of the variants."""
    words = (*PLINK2, *study.plink_flags, "--pheno", study.table, "--pheno-name", trait, "--1")
    if covariates:
        words += ("--covar-name", _covariates(covariates), "--covar-variance-standardize")
    words += ("--glm", *modifiers, "hide-covar" if covariates else "allow-no-covars")
    whole = Command(" ".join(["`plink2 --glm", *modifiers]) + "`", words, study.genotypes)
    if share == 1:
        return whole
    count = max(10, round(share * study.n_variants))
    return Extrapolated(
        f"{whole.label}, scaled from {count:,} variants",
        part=replace(whole, words=(*words, "--snps", f"snp1-snp{count}")),
        factor=(study.n_variants - 1) / (count - 1),
        startup=replace(whole, words=(*words, "--snp", "snp1")),
    )


def _size(study: Study) -> str:
    return f"{study.n_samples:,} × {study.n_variants:,}"


def _against_plink(about: str, study: Study, share: float = 1) -> Case:
    return Case(f"{about}, {_size(study)}", scan(study), plink(study, share=share))


def _against_interaction(about: str, study: Study, share: float) -> Case:
    peer = plink(study, "genotypic", "interaction", share=share)
    return Case(f"{about}, {_size(study)}", scan(study), peer)


def _with_covariates(study: Study, count: int, share: float) -> Case:
    ours = scan(study, covar_name=_covariates(count) if count else None)
    return Case(f"{count} covariates", ours, plink(study, covariates=count, share=share))


def _against_usual(about: str, study: Study, usual: str, **changes: object) -> Case:
    return Case(about, scan(study, **changes), scan(study, f"gwsieve, {usual}"))


def _report(study: Study) -> Case:
    return Case("with the report", scan(study, no_report=None), plink(study))


def _reading(study: Study) -> Case:
    peer = Command("just reading the bed", read_file(study.genotypes), study.genotypes)
    return Case(f"bed, array-like, {_size(study)}", scan(study), peer)


def _binary(study: Study) -> Case:
    peer = plink(study, "firth-fallback", trait="case1", share=0.005)
    return Case("binary trait, 5% cases", scan(study, pheno_name="case1"), peer)


def _ten_traits(study: Study) -> Case:
    ours = scan(study, pheno_name=",".join(f"y{number}" for number in range(1, 11)))
    peer = Extrapolated("ten gwsieve runs, scaled from one", scan(study), factor=10)
    return Case("ten traits", ours, peer)


def _many_traits(data: Data, name: str, count: int, gaps: bool = False) -> Case:
    count = max(2, round(count * data.scale))
    study, names, about = data.bed(name, count), f"y1-y{count}", f"{count:,} traits"
    if gaps:
        study, about = altered(study, "gaps"), f"{about}, each missing in another 5%"
    peer = plink(study, trait=names, share=0.05 if gaps else 1)
    return Case(f"{about}, {_size(study)}", scan(study, pheno_name=names), peer)


def _dense(data: Data, suffix: str) -> Case:
    study = converted(altered(data.bed("array-short"), "dense"), suffix)
    return _against_plink(f"{suffix} within 4 Mb", study)


def _regions(study: Study) -> Case:
    """The simulated chromosomes have 45 Mb."""
    places = ((1 + number % 22, 1 + number // 22 * 190_000) for number in range(5_000))
    flags = [f"--region={name}:{start}-{start + 30_000}" for name, start in places]
    ours = replace(whole := scan(study, "gwsieve, the whole file"), words=(*whole.words, *flags))
    return Case("5,000 regions of an indexed VCF.gz", ours, whole)


def _category(data: Data, kind: str, **trait: object) -> Case:
    study, covariates = altered(data.bed("small"), "sites"), f"{_covariates(12)},site"
    ours = scan(study, covar_name=covariates, **trait)
    peer = scan(study, "gwsieve, quantitative trait", covar_name=covariates)
    return Case(f"a 500-level category, {kind}, {_size(study)}", ours, peer)


def _hits(data: Data, about: str, **changes: object) -> Case:
    study = altered(data.bed("narrow"), "hits")
    peer = scan(study, "gwsieve, as many additive hits", pheno_name="additive")
    return Case(f"{study.n_variants // 2:,} {about}, {_size(study)}", scan(study, **changes), peer)


def _split(study: Study) -> Case:
    return _against_usual(f"`--method split`, {_size(study)}", study, "`crossfit`", method="split")


def _python(study: Study) -> Case:
    return Case("`gwsieve.scan`", scan_from_python(study), scan(study, "gwsieve, from the shell"))


def _gene(demo: Study, about: str, **changes: object) -> Case:
    changes |= {"pheno_name": "brain_volume", "covar_name": "age,sex", "unrelated": None}
    ours = scan(demo, gene="APOE", build="GRCh37", **changes)
    return Case(f"{about}, {demo.n_samples} samples", ours, IMPORTS)


def _region(study: Study) -> Case:
    ours = scan(study, region="19:44,000,000-45,000,000")
    return Case(f"1 Mb of an indexed VCF.gz, {_size(study)}", ours, IMPORTS)


def _memory(long: Study, short: Study) -> Case:
    peer = scan(short, f"gwsieve, {short.n_variants:,} variants")
    return Case(f"{long.n_variants:,} variants", scan(long), peer)


def _sets(data: Data, trait: str, peer: Callable[[Exome], Extrapolated]) -> Case:
    exome = Exome.of(data, trait)
    return Case(exome.about, exome.ours(), peer(exome))


# A case is a function of the data, so that only the studies of the chosen cases are made.
CASES: dict[str, Callable[[Data], Case]] = {
    "bed": lambda data: _against_plink("bed, array-like", data.bed("array")),
    "report": lambda data: _report(data.bed("array")),
    "reading": lambda data: _reading(data.bed("array")),
    "covariates-0": lambda data: _with_covariates(data.bed("array"), 0, share=1),
    "covariates-40": lambda data: _with_covariates(data.bed("array"), 40, share=0.04),
    "binary": lambda data: _binary(data.bed("array")),
    "survival": lambda data: _against_usual(
        "survival trait, 5% events", data.bed("array"), "quantitative trait", **SURVIVAL
    ),
    "ten-traits": lambda data: _ten_traits(data.bed("array")),
    "traits": lambda data: _many_traits(data, "traits", 100),
    "traits-gaps": lambda data: _many_traits(data, "traits", 100, gaps=True),
    "traits-1000": lambda data: _many_traits(data, "many-traits", 1_000),
    "category-binary": lambda data: _category(data, "5% cases", pheno_name="case1"),
    "category-survival": lambda data: _category(data, "survival", **SURVIVAL),
    "hits-recessive": lambda data: _hits(data, "recessive hits", pheno_name="recessive"),
    "hits-survival": lambda data: _hits(data, "survival hits", **SURVIVAL),
    "hits-top": lambda data: _hits(
        data, "hits, `--top 100000`", pheno_name="additive", top=100_000
    ),
    "python": lambda data: _python(data.bed("array")),
    "cluster": lambda data: _against_usual(
        f"`--cluster local`, {THREADS} workers",
        data.bed("array"),
        "threads",
        cluster="local",
        workers=THREADS,
    ),
    "memory": lambda data: _memory(data.bed("array"), data.bed("array-short")),
    "sequencing": lambda data: _against_plink("bed, sequencing-like", data.bed("sequencing")),
    "missing": lambda data: _against_plink(
        "bed, 1% missing calls", data.bed("missing"), share=0.01
    ),
    "interaction": lambda data: _against_interaction(
        "bed, 1% missing calls", data.bed("missing"), share=0.0025
    ),
    "vcf": lambda data: _against_plink("VCF.gz", converted(data.bed("array-short"), "vcf.gz")),
    "bcf": lambda data: _against_plink("BCF", converted(data.bed("array-short"), "bcf")),
    "pgen": lambda data: _against_plink("pgen", converted(data.bed("array"), "pgen")),
    "bgen": lambda data: _against_plink(
        "BGEN of hard calls", converted(data.bed("array-short"), "bgen")
    ),
    "vcf-dense": lambda data: _dense(data, "vcf.gz"),
    "bcf-dense": lambda data: _dense(data, "bcf"),
    "bgen-dense": lambda data: _dense(data, "bgen"),
    "regions": lambda data: _regions(converted(data.bed("array-short"), "vcf.gz")),
    "vcf-dosage": lambda data: _against_plink(
        "VCF.gz with DS", converted(imputed(data.bed("array-shorter")), "vcf.gz")
    ),
    "pgen-dosage": lambda data: _against_plink("pgen of dosages", imputed(data.bed("array-short"))),
    "bgen-dosage": lambda data: _against_plink(
        "BGEN of dosages", converted(imputed(data.bed("array-short")), "bgen")
    ),
    "cohort": lambda data: _against_interaction("bed", data.bed("cohort"), share=0.05),
    "biobank": lambda data: _against_plink("bed", data.bed("biobank")),
    "sets": lambda data: _sets(data, "y1", Exome.regenie),
    "sets-skat": lambda data: _sets(data, "y1", Exome.skat),
    "sets-binary": lambda data: _sets(data, "case1", Exome.regenie),
    "sets-binary-skat": lambda data: _sets(data, "case1", Exome.skat),
    "split": lambda data: _split(data.bed("cohort-short")),
    "gene": lambda data: _gene(data.demo(), "a gene"),
    "gene-report": lambda data: _gene(data.demo(), "a gene and its report", no_report=None),
    "region": lambda data: _region(converted(data.bed("array-short"), "vcf.gz")),
}
