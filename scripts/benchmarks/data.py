"""The benchmark's studies, made on first use and kept."""

import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.commands import GWSIEVE, PLINK2, Words, run

MIN_SAMPLES, MIN_VARIANTS = 500, 220
EVERY_TRAIT = ("--pcs", 38, "--quantitative", 10, "--binary", 1, "--survival", 1)

# Samples, variants and further flags of `gwsieve simulate`.
STUDIES: dict[str, tuple[int, int, Words]] = {
    "array": (50_000, 400_000, EVERY_TRAIT),
    "array-short": (50_000, 40_000, EVERY_TRAIT),
    "array-shorter": (50_000, 20_000, ()),
    "sequencing": (50_000, 400_000, ("--frequencies", "sequencing")),
    "missing": (50_000, 400_000, ("--missing-rate", 0.01)),
    "cohort": (1_000, 1_000_000, ()),
    "cohort-short": (1_000, 2_000, ()),
    "traits": (50_000, 40_000, ()),
    "many-traits": (2_000, 5_000, ()),
    "small": (20_000, 5_000, ("--binary", 1, "--survival", 1, "--quantitative", 1)),
    "narrow": (5_000, 20_000, ()),
    "biobank": (500_000, 40_000, ()),
}

# By the file's suffix: how PLINK 2 writes it.
_EXPORTS = {
    "pgen": ("--make-pgen",),
    "vcf.gz": ("--export", "vcf-4.2", "bgz", "id-paste=iid"),
    "bcf": ("--export", "bcf", "id-paste=iid"),
    "bgen": ("--export", "bgen-1.2", "bits=8", "ref-first"),
}


@dataclass(frozen=True)
class Study:
    genotypes: Path
    table: Path
    n_samples: int
    n_variants: int
    dosages: bool = False

    @property
    def settings(self) -> dict[str, Path]:
        """How gwsieve is told of the genotypes."""
        path, prefix = self.genotypes, self.genotypes.with_suffix("")
        return {
            ".bed": {"bfile": prefix},
            ".pgen": {"pfile": prefix},
            ".bgen": {"bgen": path, "sample": path.with_suffix(".sample")},
        }.get(path.suffix, {"vcf": path})

    @property
    def plink_flags(self) -> Words:
        path, prefix = self.genotypes, self.genotypes.with_suffix("")
        return {
            ".bed": ("--bfile", prefix),
            ".pgen": ("--pfile", prefix),
            ".bgen": ("--bgen", path, "ref-first", "--sample", path.with_suffix(".sample")),
            ".bcf": ("--double-id", "--bcf", path),
            ".gz": ("--double-id", "--vcf", path, *(["dosage=DS"] if self.dosages else [])),
        }[path.suffix]


@dataclass(frozen=True)
class Data:
    """The studies in `folder`, with `scale` times their samples and variants."""

    folder: Path
    scale: float

    def bed(self, name: str, n_traits: int = 0) -> Study:
        samples, variants, flags = STUDIES[name]
        flags += ("--quantitative", n_traits) if n_traits else ()
        samples = max(MIN_SAMPLES, round(samples * self.scale))
        variants = max(MIN_VARIANTS, round(variants * self.scale))
        words = (
            *(*GWSIEVE, "simulate", "--samples", samples, "--variants", variants),
            *("--case-rate", 0.05, "--effect", "additive=0.005", "--effect", "recessive=0.005"),
            *(flags if "--pcs" in flags else ("--pcs", 10, *flags)),
        )
        folder = made(
            self.folder / f"{name}-{samples}x{variants}", lambda out: run((*words, "--out", out))
        )
        return Study(folder / "genotypes.bed", folder / "traits.tsv", samples, variants)

    def demo(self) -> Study:
        folder = made(self.folder / "demo", lambda out: run((*GWSIEVE, "demo", "--out", out)))
        return Study(folder / "data/genotypes.vcf.gz", folder / "data/traits.tsv", 780, 169)


def imputed(bed: Study) -> Study:
    """The study as a pgen of imputed dosages."""

    def make(out: Path) -> None:
        script, blurred = Path(__file__).with_name("impute.py"), out / "blurred.pgen"
        run((sys.executable, script, bed.genotypes, bed.n_samples, bed.n_variants, blurred))
        bim, fam = (bed.genotypes.with_suffix(suffix) for suffix in (".bim", ".fam"))
        source = ("--pgen", blurred, "--bim", bim, "--fam", fam)
        run(
            (
                *PLINK2,
                *source,
                "--make-pgen",
                "--hard-call-threshold",
                0.49,
                "--out",
                out / "genotypes",
            )
        )
        blurred.unlink()

    folder = made(bed.genotypes.with_name("imputed"), make)
    return replace(bed, genotypes=folder / "genotypes.pgen", dosages=True)


def altered(bed: Study, how: str) -> Study:
    """The study as the function `how` of alter.py changes it."""
    words = sys.executable, Path(__file__).with_name("alter.py"), how, bed.genotypes.parent
    folder = made(bed.genotypes.with_name(how), lambda out: run((*words, out)))
    return replace(bed, genotypes=folder / "genotypes.bed", table=folder / "traits.tsv")


def converted(study: Study, suffix: str) -> Study:
    """The study as PLINK 2 exports it. A VCF is indexed."""
    export = _EXPORTS[suffix]
    if study.dosages and suffix == "vcf.gz":
        export += ("vcf-dosage=DS-force",)

    def make(out: Path) -> None:
        run((*PLINK2, *study.plink_flags, *export, "--out", out / "genotypes"))
        if suffix == "vcf.gz":
            run(("tabix", out / "genotypes.vcf.gz"))

    folder = made(study.genotypes.with_name(suffix), make)
    return replace(study, genotypes=folder / f"genotypes.{suffix}")


def made(folder: Path, make: Callable[[Path], object]) -> Path:
    """Fill `folder` unless it exists. It takes its name only once it is complete."""
    if not folder.exists():
        print(f"Making {folder}", file=sys.stderr)
        draft = folder.with_name(f"{folder.name}.unfinished")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        make(draft)
        draft.rename(folder)
    return folder
