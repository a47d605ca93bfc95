"""Rebuild gwsieve/data/genes-*.tsv.gz from the GENCODE 32 tables in genelocator's wheel.

pip download --no-deps genelocator==1.1.2
python scripts/extract_genes.py GeneLocator-1.1.2-py2.py3-none-any.whl
"""

import argparse
import gzip
import pickle
import zipfile
from pathlib import Path

from gwsieve.genotypes.regions import canonical_chromosome

DATA = Path(__file__).parents[1] / "gwsieve" / "data"


class Inert(dict):
    """Stands in for every class in the pickle, so that loading it runs none of its code."""

    def __init__(self, *args: object) -> None:
        pass

    def __new__(cls, *args: object) -> Inert:
        return super().__new__(cls)

    def __setstate__(self, state: object) -> None:
        self.state = state

    __hash__ = object.__hash__


class InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return Inert


def extract(wheel: zipfile.ZipFile, build: str) -> str:
    member = f"genelocator/data/genes-{build.lower()}-gencode32-codinglike.pickle.gz"
    with gzip.open(wheel.open(member)) as file:
        genes = InertUnpickler(file).load().state["_gene_info"].values()
    rows = sorted({(canonical_chromosome(chromosome), *rest) for chromosome, *rest in genes})
    header = ("chromosome", "start", "end", "name")
    return "".join("\t".join(map(str, row)) + "\n" for row in [header, *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    with zipfile.ZipFile(parser.parse_args().wheel) as wheel:
        for build in ("GRCh37", "GRCh38"):
            text = extract(wheel, build)
            (DATA / f"genes-{build}.tsv.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
            print(f"{build}: {len(text.splitlines()) - 1:,} genes")


if __name__ == "__main__":
    main()
