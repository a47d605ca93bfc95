"""Set tests beside REGENIE's step 2 and R's SKAT. They need `regenie`, and `Rscript` with SKAT."""

import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.commands import GWSIEVE, THREADS, Command, Extrapolated, run
from benchmarks.data import Data, made

SAMPLES, GENES = 50_000, 2_000
_GENES_FOR_REGENIE, _GENES_FOR_R = 80, 8
_COVARIATES = ("age", "sex", *(f"PC{number}" for number in range(1, 11)))
_FILES = {"--set-list": "sets.txt", "--anno-file": "annotations.txt", "--mask-def": "masks.txt"}
_SKAT = """
suppressMessages({{library(SKAT); library(Matrix)}})
traits <- read.delim("{folder}/traits.tsv")
genes <- split(carriers <- read.delim("{folder}/carriers.tsv"), carriers$gene)
null <- SKAT_Null_Model({trait} ~ {covariates}, traits, out_type = "{kind}", Adjustment = FALSE)
for (gene in genes[1:{count}]) {{
  calls <- with(gene, sparseMatrix(sample, variant, x = copies, dims = c(nrow(traits), 200)))
  print(SKAT(calls, null, method = "SKATO")$p.value)
}}
"""


@dataclass(frozen=True)
class Exome:
    """Genes of 200 variants, and the trait `y1` or `case1`."""

    folder: Path
    n_samples: int
    n_genes: int
    trait: str

    @classmethod
    def of(cls, data: Data, trait: str) -> Exome:
        n, genes = (
            max(2_000, round(SAMPLES * data.scale)),
            max(_GENES_FOR_REGENIE, round(GENES * data.scale)),
        )
        script = (sys.executable, Path(__file__).parents[1] / "write_exome.py", n, genes)
        folder = made(data.folder / f"exome-{n}x{genes}", lambda out: run((*script, out)))
        return cls(folder, n, genes, trait)

    @property
    def about(self) -> str:
        kind = "5% cases" if self.trait == "case1" else "quantitative"
        return f"sets, {kind}, {self.n_samples:,} × {self.n_genes:,} genes of 200 variants"

    def ours(self) -> Command:
        words = (
            *(*GWSIEVE, "sets", "--bfile", self.folder / "genotypes", *self._set_flags()),
            *("--pheno", self.folder / "traits.tsv", "--pheno-name", self.trait, "--unrelated"),
            *("--covar-name", ",".join(_COVARIATES), "--threads", THREADS),
            *("--no-report", "--out", "out"),
        )
        return Command("gwsieve", words, self.folder / "genotypes.bed")

    def regenie(self) -> Extrapolated:
        table = self.folder / "traits.tsv"
        words = (
            *("regenie", "--step", 2, "--ignore-pred", "--bed", self.folder / "genotypes"),
            *("--phenoFile", table, "--phenoCol", self.trait, *self._set_flags()),
            *("--covarFile", table, "--covarColList", ",".join(_COVARIATES)),
            *("--aaf-bins", 0.01, "--vc-maxAAF", 0.01, "--vc-tests", "skato,acatv,acato"),
            *(("--bt", "--firth", "--approx") if self.trait == "case1" else ()),
            *("--bsize", 200, "--threads", THREADS, "--out", "out"),
        )

        def first(count: int) -> Command:
            names = ",".join(f"gene{number + 1}" for number in range(count))
            return Command("REGENIE", (*words, "--extract-setlist", names))

        label = f"REGENIE step 2, scaled from {_GENES_FOR_REGENIE} genes"
        factor = (self.n_genes - 1) / (_GENES_FOR_REGENIE - 1)
        return Extrapolated(label, first(_GENES_FOR_REGENIE), factor, first(1))

    def skat(self) -> Extrapolated:
        """R uses one core, so it is given half of the genes, as each of two processes would be."""

        def first(count: int) -> Command:
            code = _SKAT.format(
                folder=self.folder,
                trait=self.trait,
                covariates="+".join(_COVARIATES),
                kind="D" if self.trait == "case1" else "C",
                count=count,
            )
            return Command("SKAT", ("Rscript", "-e", code.strip()))

        label = f"R's SKAT-O on sparse matrices, scaled from {_GENES_FOR_R} genes"
        factor = (self.n_genes / THREADS - 1) / (_GENES_FOR_R - 1)
        return Extrapolated(label, first(_GENES_FOR_R), factor, first(1))

    def _set_flags(self) -> list[object]:
        return [word for flag, name in _FILES.items() for word in (flag, self.folder / name)]
