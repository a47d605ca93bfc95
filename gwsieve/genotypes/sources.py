"""From the settings to opened genotype files, and the regions asked for."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path

from gwsieve.errors import InputError
from gwsieve.genotypes.genes import gene_regions
from gwsieve.genotypes.protocol import GenotypeFile
from gwsieve.genotypes.regions import Region, canonical_build, parse_region
from gwsieve.settings import Settings

# The files of a PLINK set, the genotypes first, each with the endings that it may have.
_SETS = {
    "bfile": [[".bed"], [".bim", ".bim.zst"], [".fam"]],
    "pfile": [[".pgen"], [".pvar", ".pvar.zst", ".bim", ".bim.zst"], [".psam", ".fam"]],
}
_FLAGS = ("vcf", "bfile", "pfile", "bgen")
_COMPANIONS = (".tbi", ".csi", ".gzi", ".bgi", ".sample", ".md5")


def open_genotypes(settings: Settings) -> list[GenotypeFile]:
    """Open the files in the order given; those that a glob matches, in natural order."""
    flags = [flag for flag in _FLAGS if getattr(settings, flag)]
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


def requested_regions(settings: Settings, files: Sequence[GenotypeFile]) -> list[Region]:
    """The regions of --region, and of --gene with --flank. No region means everything."""
    build, source = canonical_build(settings.build), f"--build is {settings.build}"
    for file in files:
        if build and file.build and file.build != build:
            raise InputError(
                f"The header of {file.paths[0]} shows {file.build}, but {source}. "
                "Positions differ between builds: check the build and the files."
            )
        if file.build and not build:
            build, source = file.build, f"that of {file.paths[0]} shows {file.build}"
    if settings.flank and not settings.gene:
        raise InputError("--flank widens the genes of --gene, but none is named.")
    regions = [parse_region(text) for text in settings.region]
    if settings.gene:
        regions += gene_regions(settings.gene, settings.flank, settings.build, settings.genes)
    return regions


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
    return [Path(found).absolute() for found in sorted(names, key=_natural_order)]


def _natural_order(name: str) -> list[str | int]:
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
