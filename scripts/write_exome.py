"""Write an exome-like study: write_exome.py SAMPLES GENES FOLDER."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from validation.genes import Population

from gwsieve.genotypes.bed import VARIANT_MAJOR
from gwsieve.genotypes.packing import unpack

VARIANTS_PER_GENE, GENES_AT_ONCE, CHROMOSOMES, GENES_FOR_R = 200, 10, 20, 10


def write_exome(n: int, n_genes: int, folder: Path) -> None:
    rng, people = np.random.default_rng(0), Population(n, (n,))
    with (folder / "genotypes.bed").open("wb") as bed:
        bed.write(VARIANT_MAJOR)
        for first in range(0, n_genes, GENES_AT_ONCE):
            calls = people.genes(rng, min(GENES_AT_ONCE, n_genes - first), VARIANTS_PER_GENE)
            bed.write(calls.tobytes())
            if first == 0:
                _write_for_r(calls[: GENES_FOR_R * VARIANTS_PER_GENE], n, folder)
    _write_variants(n_genes, folder)
    _write_samples(rng, n, folder)


def _write_for_r(calls: np.ndarray, n: int, folder: Path) -> None:
    """Sparse, so that R's time is that of its tests."""
    dosages = unpack(calls, n)
    rows, samples = np.nonzero(dosages)
    genes, variants = np.divmod(rows, VARIANTS_PER_GENE)
    columns = {"gene": genes + 1, "variant": variants + 1, "sample": samples + 1}
    table = pd.DataFrame(columns | {"copies": dosages[rows, samples]})
    table.to_csv(folder / "carriers.tsv", sep="\t", index=False)


def _write_variants(n_genes: int, folder: Path) -> None:
    bim, sets, annotations = [], [], []
    for gene in range(n_genes):
        chromosome, start = 1 + gene * CHROMOSOMES // n_genes, 1 + 10_000 * gene
        ids = [f"v{gene}_{variant}" for variant in range(VARIANTS_PER_GENE)]
        bim += [f"{chromosome} {name} 0 {start + at} T C" for at, name in enumerate(ids)]
        sets.append(f"gene{gene + 1} {chromosome} {start} {','.join(ids)}")
        annotations += [f"{name} gene{gene + 1} missense" for name in ids]
    files = {"genotypes.bim": bim, "sets.txt": sets, "annotations.txt": annotations}
    for name, lines in (files | {"masks.txt": ["M1 missense"]}).items():
        (folder / name).write_text("\n".join([*lines, ""]))


def _write_samples(rng: np.random.Generator, n: int, folder: Path) -> None:
    ids = [f"s{sample}" for sample in range(n)]
    (folder / "genotypes.fam").write_text("".join(f"{i} {i} 0 0 0 -9\n" for i in ids))
    table = pd.DataFrame({"FID": ids, "IID": ids, "age": rng.normal(55, 8, n)})
    table["sex"] = rng.integers(2, size=n)
    table[[f"PC{number}" for number in range(1, 11)]] = rng.normal(size=(n, 10))
    table["y1"] = 0.04 * table["age"] + 0.3 * table["sex"] + rng.normal(size=n)
    table["case1"] = (table["y1"] > table["y1"].quantile(0.95)).astype(int)
    table.to_csv(folder / "traits.tsv", sep="\t", index=False, float_format="%.5f")


if __name__ == "__main__":
    write_exome(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
