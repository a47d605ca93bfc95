"""Telling which chromosome is which, from what is declared, the names, and the calls."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gwsieve.genotypes.bare_dosages import doubling
from gwsieve.genotypes.fetch import Source
from gwsieve.genotypes.genome import AUTOSOMAL, ONE_COPY, X_LINKED, Z_LINKED, Genome
from gwsieve.genotypes.probes import probe_chromosomes
from gwsieve.genotypes.protocol import FEMALE, MALE, GenotypeFile
from gwsieve.genotypes.regions import HUMAN_AUTOSOMES, canonical_chromosome, plink_numbers
from gwsieve.genotypes.sources import declared_autosomes, declared_build, names_rule_out_human
from gwsieve.genotypes.zygosity import Zygosity
from gwsieve.settings import Settings

logger = logging.getLogger(__name__)

_STANDARD = ("X", "Y", "Z", "W", "XY", "MT")


def settle_genome(
    settings: Settings,
    files: Sequence[GenotypeFile],
    sources: Sequence[Source],
    sexes: Sequence[NDArray[np.int8]],
) -> tuple[Genome, list[Source]]:
    """The genome, and the sources with every haploid dosage doubled. `sexes` is by sample set."""
    declared = declared_autosomes(settings, files)
    names, probes = probe_chromosomes(sources, sexes, partial(_is_in_doubt, declared))
    evidence = {name: Zygosity(probe) for name, probe in probes.items()}
    if declared is not None:
        aliases = plink_numbers(declared) if declared > 0 else {}
    elif names.isdisjoint(human := plink_numbers(HUMAN_AUTOSOMES)):
        aliases = {}
    else:
        if settings.region or settings.gene:  # The plan covers only some of the chromosomes.
            names |= {canonical_chromosome(name) for file in files for name in file.chromosomes()}
        aliases = {} if names_rule_out_human(names) else _human_numbers(human, evidence)
        if taken := [f"{name} for {aliases[name]}" for name in sorted(names & aliases.keys())]:
            logger.info("Taking chromosome %s, as in humans. See --chr-set.", ", ".join(taken))
    is_haploid = declared < 0 if declared else _is_written_haploid(evidence)
    for name, own in evidence.items():
        expected = aliases.get(name, name)
        others = [each for other, each in evidence.items() if other != name]
        if not is_haploid and (shown := _shown_name(expected, own, others)) != expected:
            aliases[name] = shown
            logger.info("The calls show chromosome %s to be %s", name, shown)
    genome = Genome(declared_build(settings, files), aliases, is_haploid)
    marks = [
        each.is_written_haploid_in_some
        for name, each in evidence.items()
        if genome.kind(name) in (X_LINKED, Z_LINKED)
    ]
    genome = replace(genome, marks_ploidy=any(marks))
    bare = {n: p for n, p in probes.items() if p.lacks_ploidy and genome.kind(n) != AUTOSOMAL}
    return genome, doubling(sources, sexes, genome, bare)


def _is_in_doubt(n_autosomes: int | None, name: str, names: Collection[str]) -> bool:
    """A number is an autosome unless it could be one of the four that PLINK adds after them."""
    if not name.isdecimal():
        return True
    if n_autosomes is not None:
        return int(name) > abs(n_autosomes) or n_autosomes < 0
    highest = max(int(each) for each in names if each.isdecimal())
    return int(name) > min(highest - 4, HUMAN_AUTOSOMES)


def _human_numbers(human: dict[str, str], evidence: Mapping[str, Zygosity]) -> dict[str, str]:
    """The human meanings of 23 to 26, less those that the calls contradict."""
    autosomes = [each for name, each in evidence.items() if name not in human and name.isdecimal()]
    x, y, mt = (evidence.get(name) for name in ("23", "24", "26"))
    if (
        (autosomes and all(each.lacks_heterozygotes for each in autosomes))  # Inbred lines.
        or (y and (y.has_heterozygotes or (y.varies_in(MALE) and y.varies_in(FEMALE))))
        or (mt and mt.has_heterozygotes)
    ):
        return {}
    if x and x.is_diploid_in_both_sexes and not x.hemizygous_sex():
        return {name: standard for name, standard in human.items() if standard != "X"}
    return human


def _is_written_haploid(evidence: Mapping[str, Zygosity]) -> bool:
    """Whether there are autosomes, and the files give them all one copy."""
    numbers = plink_numbers(HUMAN_AUTOSOMES)
    plain = [each for name, each in evidence.items() if name not in (*_STANDARD, *numbers)]
    return bool(plain) and all(each.is_written_haploid for each in plain)


def _shown_name(expected: str, own: Zygosity, others: Sequence[Zygosity]) -> str:
    """The standard name that the calls show, or else the `expected` one."""
    if expected in ("Y", "W", "XY", "MT"):
        return expected
    if sex := own.hemizygous_sex():
        return "X" if sex == MALE else "Z"
    if expected in ("X", "Z"):
        return expected
    if sex := own.only_sex():
        return "Y" if sex == MALE else "W"
    is_outbred = any(other.has_heterozygotes for other in others)
    if own.is_written_haploid or (own.lacks_heterozygotes and is_outbred and own.knows_both_sexes):
        return ONE_COPY
    if not own.knows_both_sexes:
        may_be_human = expected.isdecimal() and int(expected) <= HUMAN_AUTOSOMES
        hidden = own.hides_a_sex(others) or (own.lacks_heterozygotes and is_outbred)
        if own.is_written_haploid_in_some or (hidden and not may_be_human):
            return "X"
    return expected
