"""The header of a VCF or BCF: samples, dictionaries and the genome."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from gwsieve.errors import InputError
from gwsieve.genotypes.blocks import CUT_SHORT, check_sample_count
from gwsieve.genotypes.builds import declared_in_header
from gwsieve.genotypes.protocol import Declared
from gwsieve.genotypes.vcf.streams import MAX_RECORD_BYTES, Lookahead, Stream, too_long

_COLUMNS = b"#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT".split()
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_NOT_A_META_LINE = re.compile(rb"\n(?:[^#\r\n]|#[^#])")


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
    declared: Declared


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
        declared_in_header(meta_text),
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
    searched = first
    if ahead.data.startswith(b"##", first):
        while not (last_line := _NOT_A_META_LINE.search(ahead.data, searched)):
            searched = len(ahead.data) - 2
            if not ahead.extend():
                raise InputError(f"{path} has no #CHROM line. {CUT_SHORT}")
        searched = last_line.end() - 1
    while (end := ahead.data.find(b"\n", searched)) < 0:
        searched = len(ahead.data)
        if not ahead.extend():
            raise InputError(f"{path} is truncated: it ends within its header. {CUT_SHORT}")
    return bytes(ahead.data[first:end]), end + 1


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
