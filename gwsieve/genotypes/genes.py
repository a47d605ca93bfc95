"""Gene coordinates: the packaged GENCODE tables, or the user's BED or GTF file."""

import difflib
import logging
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from importlib import resources

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from gwsieve.errors import InputError
from gwsieve.genotypes.regions import (
    MAX_POSITION,
    Region,
    canonical_build,
    canonical_chromosome,
    human_chromosome,
)
from gwsieve.tables.text import read_text

logger = logging.getLogger(__name__)

GENE_SCHEMA = pa.schema(
    [("chromosome", pa.string()), ("start", pa.int64()), ("end", pa.int64()), ("name", pa.string())]
)
_COORDINATE = re.compile(r"[0-9]{1,10}")
_GTF_TAG = re.compile(r'\b(gene_name|gene_id|gene)[ =]"?([^";]+)')


def load_genes(build: str | None, path: str | None) -> pa.Table | None:
    """The genes in the file `path`, or else of `build`; 1-based, both ends included."""
    if path:
        return _read_genes(path)
    if not build:
        return None
    packaged = resources.files("gwsieve") / "data" / f"genes-{canonical_build(build)}.tsv.gz"
    stream = pa.input_stream(pa.py_buffer(packaged.read_bytes()), "gzip")
    return csv.read_csv(
        stream,
        parse_options=csv.ParseOptions(delimiter="\t"),
        convert_options=csv.ConvertOptions(column_types=GENE_SCHEMA),
    )


def named_genes(names: Sequence[str], build: str | None, path: str | None) -> pa.Table:
    """Every stretch that holds a gene of one of these names, in any letter case."""
    genes = load_genes(build, path)
    if genes is None:
        raise InputError(
            "--gene needs the genotypes' genome build, since genes move between builds. "
            "Add --build GRCh37 or --build GRCh38, or give your own genes with --genes."
        )
    folded = pc.utf8_upper(genes["name"])
    stretches = []
    for name in names:
        found = genes.filter(pc.equal(genes["name"], name))
        found = found or genes.filter(pc.equal(folded, name.upper()))
        if not found:
            spellings = dict(zip(folded.to_pylist(), genes["name"].to_pylist(), strict=True))
            close = [spellings[key] for key in difflib.get_close_matches(name.upper(), spellings)]
            hint = f"Close names: {', '.join(close)}. " if close else ""
            source = path or f"the protein-coding genes of {canonical_build(build)} (GENCODE 32)"
            raise InputError(
                f"No gene is named {name!r} in {source}. {hint}Or give its place with --region."
            )
        stretches.append(found)
    return pa.concat_tables(stretches).group_by(GENE_SCHEMA.names, use_threads=False).aggregate([])


def gene_regions(
    names: Sequence[str], flank: int, build: str | None, path: str | None
) -> list[Region]:
    """Those stretches, with `flank` bases on both sides."""
    regions = []
    for gene in named_genes(names, build, path).to_pylist():
        start, end = max(gene["start"] - flank, 1), min(gene["end"] + flank, MAX_POSITION)
        regions.append(Region(gene["chromosome"], start, end))
        logger.info("Gene %s: %s", gene["name"], regions[-1])
        if gene["chromosome"] == "X":  # PLINK files keep X's pseudo-autosomal ends as XY.
            regions.append(Region("XY", start, end))
    return regions


def nearest_genes(
    genes: pa.Table, chromosomes: Iterable[str], positions: Iterable[int]
) -> list[str | None]:
    """The gene closest to each place, None on a chromosome without genes.

    Of several genes that hold the place, the shortest wins.
    """
    genes = genes.take(np.argsort(pc.subtract(genes["end"], genes["start"]), kind="stable"))
    on_chromosome: dict[str, list[np.ndarray]] = {}
    known = set(genes["chromosome"].unique().to_pylist())
    nearest: list[str | None] = []
    for chromosome, position in zip(chromosomes, positions, strict=True):
        if chromosome not in on_chromosome:
            own = genes.filter(pc.equal(genes["chromosome"], name_among(chromosome, known)))
            on_chromosome[chromosome] = [own[key].to_numpy() for key in ("start", "end", "name")]
        starts, ends, names = on_chromosome[chromosome]
        distances = np.maximum(starts - position, position - ends).clip(min=0)
        nearest.append(names[distances.argmin()] if len(names) else None)
    return nearest


def name_among(chromosome: str, known: Collection[str]) -> str:
    """How a table of genes, whose chromosomes are `known`, spells that of a variant."""
    if (name := canonical_chromosome(chromosome)) in known:
        return name
    name = "X" if human_chromosome(name) == "XY" else human_chromosome(name)
    return next((each for each in sorted(known) if human_chromosome(each) == name), name)


def _read_genes(path: str) -> pa.Table:
    """A line of a BED file is a gene; in a GTF file, a gene spans all the lines of its ID."""
    spans: dict[tuple[str, str, str], tuple[int, int]] = {}
    for chromosome, start, end, name, gene_id in _features(path):
        low, high = spans.get(key := (chromosome, name, gene_id), (start, end))
        spans[key] = min(low, start), max(high, end)
    if not spans:
        raise InputError(f"{path} names no genes. --genes takes a BED or GTF file with gene names.")
    rows = [(canonical_chromosome(key[0]), *span, key[1]) for key, span in spans.items()]
    return pa.table(list(map(list, zip(*rows, strict=True))), schema=GENE_SCHEMA)


def _features(path: str) -> Iterator[tuple[str, int, int, str, str]]:
    """Each named line of a BED file (0-based, end excluded) or a GTF file (1-based)."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        words, cells = line.split(None, 4), line.split("\t")
        if not words or words[0].startswith("#") or words[0] in {"track", "browser"}:
            continue
        if len(words) >= 4 and all(map(_COORDINATE.fullmatch, words[1:3])):
            start, end, name, gene_id = int(words[1]) + 1, int(words[2]), words[3], str(number)
        elif len(cells) >= 9 and all(map(_COORDINATE.fullmatch, cells[3:5])):
            tags = dict(_GTF_TAG.findall(cells[8]))
            start, end, gene_id = int(cells[3]), int(cells[4]), tags.get("gene_id", "")
            name = tags.get("gene_name") or tags.get("gene") or gene_id
        elif number == 1 and len(words) >= 4 and words[1].lower().endswith("start"):
            continue
        else:
            raise InputError(
                f"{path}, line {number:,} is neither BED (chromosome, start, end, name) nor GTF. "
                "Check the file given to --genes."
            )
        if end < start - 1:
            raise InputError(f"{path}, line {number:,}: {name} ends before it starts.")
        if name:
            yield words[0], start, end, name, gene_id
