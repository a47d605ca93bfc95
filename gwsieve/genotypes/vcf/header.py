"""The header of a VCF or BCF: samples, dictionaries and the genome build."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from gwsieve.errors import InputError
from gwsieve.genotypes.blocks import CUT_SHORT, check_sample_count
from gwsieve.genotypes.regions import canonical_chromosome
from gwsieve.genotypes.vcf.streams import MAX_RECORD_BYTES, Lookahead, Stream, too_long

_COLUMNS = b"#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT".split()
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_NOT_A_META_LINE = re.compile(rb"^(?:[^#\r\n]|#[^#])", re.MULTILINE)

_CHROMOSOMES = [*map(str, range(1, 23)), "X", "Y"]
_LENGTHS = {
    "GRCh37": """249250621 243199373 198022430 191154276 180915260 171115067 159138663 146364022
        141213431 135534747 135006516 133851895 115169878 107349540 102531392 90354753 81195210
        78077248 59128983 63025520 48129895 51304566 155270560 59373566""",
    "GRCh38": """248956422 242193529 198295559 190214555 181538259 170805979 159345973 145138636
        138394717 133797422 135086622 133275309 114364328 107043718 101991189 90338345 83257441
        80373285 58617616 64444167 46709983 50818468 156040895 57227415""",
}
_BUILD_OF_CONTIG = {
    contig: build
    for build, lengths in _LENGTHS.items()
    for contig in zip(_CHROMOSOMES, lengths.split(), strict=True)
}
_BUILD_NAMES = {
    "GRCh37": r"(?i)(grch37|hg19|(?<![a-z0-9])b37|hs37|g1k_v37|sapiens_assembly19)(?!\d)",
    "GRCh38": r"(?i)(grch38|hg38|(?<![a-z0-9])b38|hs38|sapiens_assembly38)(?!\d)",
}


@dataclass(frozen=True)
class Header:
    """What a header says.

    Attributes
    ----------
    body : int
        The position of the first record.
    contigs, formats : dict
        The declared names, each with the number that BCF records use for it.
    """

    is_bcf: bool
    body: int
    samples: list[str]
    contigs: dict[str, int]
    formats: dict[str, int]
    build: str | None


def read_header(stream: Stream) -> Header:
    ahead = Lookahead(stream, 0, stream.end)
    ahead.reach(9)
    is_bcf = ahead.data.startswith(b"BCF\x02")
    text, length = (_bcf_header if is_bcf else _text_header)(ahead, stream.path)
    meta, _, column_line = text.rstrip().rpartition(b"\n")
    samples = _sample_names(column_line, stream.path)
    meta_text = meta.decode(errors="replace")
    entries = _entries(meta_text)
    contigs = [entry for kind, entry in entries if kind == "contig"]
    keys = _number([{"ID": "PASS"}, *(entry for kind, entry in entries if kind != "contig")])
    return Header(
        is_bcf,
        ahead.position(length),
        samples,
        _number(contigs),
        {entry["ID"]: keys[entry["ID"]] for kind, entry in entries if kind == "FORMAT"},
        _build(contigs, meta_text),
    )


def _bcf_header(ahead: Lookahead, path: Path) -> tuple[bytes, int]:
    length = 9 + int.from_bytes(ahead.data[5:9], "little")
    if length > MAX_RECORD_BYTES:
        raise too_long(path)
    if not ahead.reach(length):
        raise InputError(f"{path} is truncated: it ends within its header. {CUT_SHORT}")
    return bytes(ahead.data[9:length]).rstrip(b"\0"), length


def _text_header(ahead: Lookahead, path: Path) -> tuple[bytes, int]:
    if not ahead.data:
        raise InputError(f"{path} is empty. {CUT_SHORT}")
    first = len(_BYTE_ORDER_MARK) * ahead.data.startswith(_BYTE_ORDER_MARK)
    if not ahead.data.startswith(b"#", first):
        raise InputError(
            f"{path} is not a VCF or BCF, plain or gzipped: it starts with "
            f"{bytes(ahead.data[:16])!r}, where ##fileformat is expected."
        )
    ahead.data[:first] = b"\n" * first
    searched, end = 0, -1
    while not (last_line := _NOT_A_META_LINE.search(ahead.data, searched)):
        searched = len(ahead.data) - 1
        if not ahead.extend():
            raise InputError(f"{path} has no #CHROM line. {CUT_SHORT}")
    searched = last_line.start()
    while (end := ahead.data.find(b"\n", searched)) < 0:
        searched = len(ahead.data)
        if not ahead.extend():
            raise InputError(f"{path} is truncated: it ends within its header. {CUT_SHORT}")
    return bytes(ahead.data[:end]), end + 1


def _sample_names(line: bytes, path: Path) -> list[str]:
    *columns, names = line.split(b"\t", len(_COLUMNS))
    if [*columns, names] in (_COLUMNS, _COLUMNS[:-1]):
        raise InputError(f"{path} has no sample columns, only sites. Give a file with genotypes.")
    if columns != _COLUMNS:
        raise InputError(
            f"The header of {path} must end with the tab-separated columns #CHROM, POS, ID, REF, "
            f"ALT, QUAL, FILTER, INFO, FORMAT and the samples, but has {line[:60]!r}."
        )
    check_sample_count(names.count(b"\t") + 1, path)
    try:
        samples = names.decode().split("\t")
    except UnicodeDecodeError as error:
        raise InputError(f"The sample names in {path} are not UTF-8. Save it as UTF-8.") from error
    if len(set(samples)) < len(samples):
        ((name, count),) = Counter(samples).most_common(1)
        raise InputError(
            f"The sample ID {name!r} is repeated: {path} has it {count} times. "
            "Give each sample its own name, as with bcftools reheader."
        )
    return samples


def _entries(meta: str) -> list[tuple[str, dict[str, str]]]:
    """The kind and the attributes of each line that declares a name."""
    entries = []
    for kind, text in re.findall(r"^##(contig|FILTER|INFO|FORMAT)=<(.*)>", meta, re.MULTILINE):
        pairs = re.findall(r'(?:^|,) *(\w+)=("(?:[^"\\]|\\.)*+"|[^,]*)', text)
        if "ID" in (entry := dict(pairs)):
            entries.append((kind, entry))
    return entries


def _number(entries: list[dict[str, str]]) -> dict[str, int]:
    """Number names as BCF does: by their IDX, or else in order."""
    numbers: dict[str, int] = {}
    following = 0
    for entry in entries:
        given = re.fullmatch(r"[0-9]{1,9}", entry.get("IDX", ""))
        number = numbers.setdefault(entry["ID"], int(given[0]) if given else following)
        following = max(following, number + 1)
    return numbers


def _build(contigs: list[dict[str, str]], meta: str) -> str | None:
    """Go by lengths first: a lift-over often leaves the old build's name behind."""
    lengths = ((canonical_chromosome(contig["ID"]), contig.get("length", "")) for contig in contigs)
    by_length = {_BUILD_OF_CONTIG[contig] for contig in lengths if contig in _BUILD_OF_CONTIG}
    names = re.findall(r"^##(?:reference|assembly)=(.*)", meta, re.MULTILINE)
    text = " ".join({*names, *(contig.get("assembly", "") for contig in contigs)})
    by_name = {build for build, pattern in _BUILD_NAMES.items() if re.search(pattern, text)}
    builds = by_length or by_name
    return builds.pop() if len(builds) == 1 else None
