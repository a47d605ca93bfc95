"""From the settings to opened genotype files, and the regions asked for."""

import glob
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from gwsieve.errors import InputError
from gwsieve.genotypes.genes import gene_regions
from gwsieve.genotypes.protocol import GenotypeFile
from gwsieve.genotypes.regions import (
    HUMAN_AUTOSOMES,
    Region,
    Regions,
    canonical_build,
    canonical_chromosome,
    parse_region,
    plink_numbers,
)
from gwsieve.settings import Settings

# The files of a PLINK set, the genotypes first, each with the endings that it may have.
_SETS = {
    "bfile": [[".bed"], [".bim", ".bim.zst"], [".fam"]],
    "pfile": [[".pgen"], [".pvar", ".pvar.zst", ".bim", ".bim.zst"], [".psam", ".fam"]],
}
_NOT_HUMAN = {"Z", "W", *map(str, range(27, 90))}  # Some programs put unplaced variants on 99.
FORMAT_FLAGS = ("vcf", "bfile", "pfile", "bgen")
_FLAG_OF = {".bed": "bfile", ".pgen": "pfile", ".bgen": "bgen", ".pvar": "pfile", ".bim": "bfile"}
_COMPANIONS = (".tbi", ".csi", ".gzi", ".bgi", ".sample", ".md5")


def open_genotypes(settings: Settings) -> list[GenotypeFile]:
    """Open the files in the order given; those that a glob matches, in natural order."""
    flags = [flag for flag in FORMAT_FLAGS if getattr(settings, flag)]
    if len(flags) != 1:
        given = " and ".join(f"--{flag}" for flag in flags) or "none"
        raise InputError(
            f"Name the genotypes with one of --vcf, --bfile, --pfile and --bgen, but got {given}."
        )
    (flag,) = flags
    if settings.sample and flag != "bgen":
        raise InputError(f"--sample belongs to --bgen. To pick samples from --{flag}, use --keep.")
    groups = [_expand(text, flag) for text in getattr(settings, flag)]
    paths = [path for group in groups for path in group]
    _refuse_repeats(paths)
    samples = _sample_files(settings.sample, groups)
    return [
        _open(path, sample, flag, settings) for path, sample in zip(paths, samples, strict=True)
    ]


def open_background(settings: Settings) -> list[GenotypeFile]:
    """Open the files of --background, whose format shows in their names."""
    files = []
    for text in settings.background:
        patterns = [str(Path(text).expanduser()) + ending for ending in ("", ".bed", ".pgen")]
        names = (glob.glob(each) + [each] * Path(each).is_file() for each in patterns)  # noqa: PTH207
        endings = {Path(name).suffix.lower() for found in names for name in found}
        if not endings:
            raise InputError(f"There is no file {text}. Check the path given to --background.")
        flag = next((_FLAG_OF[ending] for ending in _FLAG_OF if ending in endings), "vcf")
        files += [(path, flag) for path in _expand(text, flag)]
    _refuse_repeats([path for path, _ in files])
    only = _expand(settings.sample[0], "sample")[0] if len(settings.sample) == 1 else None
    return [
        _open(path, None if path.with_suffix(".sample").exists() else only, flag, settings)
        for path, flag in files
    ]


def requested_regions(settings: Settings, files: Sequence[GenotypeFile]) -> Regions:
    """The regions of --region, and of --gene with --flank. No region means everything."""
    declared_build(settings, files)
    if settings.flank and not settings.gene:
        raise InputError("--flank widens the genes of --gene, but none is named.")
    regions = [parse_region(text) for text in settings.region]
    if settings.gene:
        regions += gene_regions(settings.gene, settings.flank, settings.build, settings.genes)
    return Regions(with_other_names(regions, settings, files))


def with_other_names(
    regions: Sequence[Region], settings: Settings, files: Sequence[GenotypeFile]
) -> list[Region]:
    """Add each region of X under X's number, and the reverse. The same for Y, XY and MT."""
    declared = declared_autosomes(settings, files)
    numbers = plink_numbers(declared or HUMAN_AUTOSOMES)
    other = numbers | {name: number for number, name in numbers.items()}
    added = [replace(r, chromosome=other[r.chromosome]) for r in regions if r.chromosome in other]
    names = (name for file in files for name in file.chromosomes())
    if added and declared is None and names_rule_out_human(names):
        return list(regions)
    return [*regions, *added]


def declared_build(settings: Settings, files: Sequence[GenotypeFile]) -> str | None:
    """The build of --build and the files' headers, which must agree."""
    build, source = canonical_build(settings.build), f"--build is {settings.build}"
    for file in files:
        if build and (shown := file.declared.build) and shown != build:
            raise InputError(
                f"The header of {file.paths[0]} shows {shown}, but {source}. "
                "Positions differ between builds: check the build and the files."
            )
        if not build and (build := file.declared.build):
            source = f"that of {file.paths[0]} shows {build}"
    return build


def declared_autosomes(settings: Settings, files: Sequence[GenotypeFile]) -> int | None:
    """The number of autosomes by --chr-set, a header or a human build. Negative if haploid."""
    counts = [settings.chr_set, *(file.declared.n_autosomes for file in files)]
    return next(filter(None, counts), HUMAN_AUTOSOMES if declared_build(settings, files) else None)


def names_rule_out_human(chromosomes: Iterable[str]) -> bool:
    """Whether 23 to 26 must be autosomes: there are higher numbers, or both X and 23."""
    names = set(map(canonical_chromosome, chromosomes))
    twins = plink_numbers(HUMAN_AUTOSOMES).items()
    return bool(names & _NOT_HUMAN) or any({number, name} <= names for number, name in twins)


def _sample_files(texts: Sequence[str], groups: Sequence[Sequence[Path]]) -> Sequence[Path | None]:
    """Each genotype file's --sample. `groups` holds the files that each --bgen names."""
    samples = [path for text in texts for path in _expand(text, "sample")]
    n_files = sum(map(len, groups))
    if len(samples) == n_files:
        return samples
    if len(samples) == len(groups):
        return [sample for sample, group in zip(samples, groups, strict=True) for _ in group]
    if len(samples) > 1:
        raise InputError(
            f"There are {len(samples)} --sample files for {n_files} BGEN file(s). "
            "Give one for all, or one for each --bgen, in the same order."
        )
    return [samples[0] if samples else None] * n_files


def _open(path: Path, sample: Path | None, flag: str, settings: Settings) -> GenotypeFile:
    """Each reader is imported only for its own format."""
    if flag == "vcf":
        from gwsieve.genotypes.vcf import open_vcf

        return open_vcf(path, settings.dosage)
    if flag == "bgen":
        from gwsieve.genotypes.bgen import open_bgen

        return open_bgen(path, sample, reference_last=settings.bgen_ref == "last")
    companions = [_companion(path, endings) for endings in _SETS[flag][1:]]
    if flag == "bfile":
        from gwsieve.genotypes.bed import open_bed

        return open_bed(path, *companions)
    from gwsieve.genotypes.pgen import open_pgen

    return open_pgen(path, *companions)


def _expand(text: str, flag: str) -> list[Path]:
    """The genotype files that one value of a flag names."""
    name = str(Path(text).expanduser())
    if flag in _SETS:
        (main,), *others = _SETS[flag]
        endings = "|".join(re.escape(ending) for group in [[main], *others] for ending in group)
        if not Path(name + main).exists():
            name = re.sub(f"({endings}|\\.)$", "", name)
        name += main
    if Path(name).exists():
        names = [name]
    else:
        skipped = () if flag == "sample" else _COMPANIONS
        names = [found for found in glob.glob(name) if not found.endswith(skipped)]  # noqa: PTH207
    if not names:
        cause = "No file matches" if glob.escape(name) != name else "There is no file"
        raise InputError(f"{cause} {name}. Check the path given to --{flag}.")
    for found in names:
        if not Path(found).is_file():
            raise InputError(f"{found} is a folder or a pipe, but --{flag} needs a regular file.")
    return [Path(found).absolute() for found in sorted(names, key=natural_order)]


def natural_order(name: str) -> list[str | int]:
    """A key that puts chr2 before chr10, and that before chrX."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"([0-9]+)", name))]


def _refuse_repeats(paths: Sequence[Path]) -> None:
    seen: dict[tuple[int, int], Path] = {}
    for path in paths:
        status = path.stat()
        if (identity := (status.st_dev, status.st_ino)) in seen:
            also = "" if seen[identity] == path else f", once as {seen[identity]}"
            raise InputError(f"{path} is given twice{also}. Name each genotype file once.")
        seen[identity] = path


def _companion(path: Path, endings: Sequence[str]) -> Path:
    candidates = [path.with_suffix(ending) for ending in endings]
    for candidate in candidates:
        if candidate.exists():
            return candidate
    raise InputError(f"There is no file {candidates[0]}, and {path.name} needs it beside it.")
