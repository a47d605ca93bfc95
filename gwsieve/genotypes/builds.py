"""What the ## lines of a VCF or .pvar say about the genome."""

import re

from gwsieve.genotypes.protocol import Declared
from gwsieve.genotypes.regions import human_chromosome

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


def declared_in_header(text: str) -> Declared:
    """PLINK writes ##chrSet for other species, and defines INFO/PR if a REF is only a guess."""
    n_autosomes = None
    if found := re.search(r"^##chrSet=<.*(autosomePair|haploidAutosome)Ct=(\d{1,4})", text, re.M):
        n_autosomes = int(found[2]) * (1 if found[1] == "autosomePair" else -1)
    is_provisional = re.search(r"^##INFO=<ID=PR,[^\n]*Type=Flag", text, re.MULTILINE)
    return Declared(build_of_header(text), n_autosomes, knows_reference=not is_provisional)


def build_of_header(text: str) -> str | None:
    """``GRCh37`` or ``GRCh38``; None where the header shows neither, or both.

    Contig lengths come before names, since a lift-over often leaves the old build's name behind:
    where the chromosomes' lengths fit neither build, no name counts.
    """
    names = set(re.findall(r"^##(?:reference|assembly)=(.*)", text, re.MULTILINE))
    builds, has_lengths = set(), False
    for line in re.findall(r"^##contig=<(.*)>", text, re.MULTILINE):
        contig = dict(re.findall(r"(?:^|,) *(\w+)=([^,]*)", line))
        names.add(contig.get("assembly", ""))
        key = human_chromosome(contig.get("ID", "")), contig.get("length", "")
        if key in _BUILD_OF_CONTIG:
            builds.add(_BUILD_OF_CONTIG[key])
        has_lengths |= key[0] in _CHROMOSOMES and _is_real_length(key[1])
    if not has_lengths:
        builds = {build for build, name in _BUILD_NAMES.items() if re.search(name, " ".join(names))}
    return builds.pop() if len(builds) == 1 else None


def _is_real_length(text: str) -> bool:
    """htslib and some converters write the largest integer for a length that they do not know."""
    return text.isdecimal() and 0 < int(text[:12]) < 10**9
