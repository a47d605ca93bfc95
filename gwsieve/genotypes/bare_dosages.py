"""Dosages without GT, where nothing says whether one copy runs from 0 to 1 or from 0 to 2."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gwsieve.arrays import Bools, Bytes, Singles
from gwsieve.errors import InputError
from gwsieve.genotypes.fetch import Source
from gwsieve.genotypes.genome import AUTOSOMAL, HEMIZYGOUS_SEX, SINGLE_COPY, Genome
from gwsieve.genotypes.probes import Probe
from gwsieve.genotypes.protocol import UNKNOWN_SEX, Batch, Block, Select
from gwsieve.genotypes.regions import encode_chromosomes

logger = logging.getLogger(__name__)

_ONE = 1.01  # With room for rounding.
_LIKELY_CARRIER = 0.75
_PLAIN_LOG_RATIO = 3


@dataclass(frozen=True)
class _DoubledBlock:
    """Doubles the haploid dosages on the `halved` chromosomes.

    `members` has, for each sex, its samples as packed bits: a block goes into every task.
    """

    block: Block
    genome: Genome
    halved: frozenset[str]
    members: Mapping[int, Bytes]

    @property
    def path(self) -> Path:
        return self.block.path

    @property
    def size(self) -> int:
        return self.block.size

    def read(self, select: Select) -> Iterator[Batch]:
        for batch in self.block.read(select):
            names, codes = encode_chromosomes(batch.variants)
            if batch.lacks_ploidy and not self.halved.isdisjoint(names):
                kinds = self.genome.kinds(batch.variants)
                halved = np.isin(names, list(self.halved))[codes] & (kinds != AUTOSOMAL)
                for row in np.flatnonzero(halved):
                    self._double(batch.genotypes[row], int(kinds[row]))
            yield batch

    def _double(self, dosages: np.ndarray, kind: int) -> None:
        haploid = np.ones(len(dosages), bool)
        if kind not in SINGLE_COPY:
            haploid = np.unpackbits(self.members[HEMIZYGOUS_SEX[kind]], count=len(dosages)) > 0
        if not _passes_one(dosages[haploid]):  # Else it is pseudo-autosomal.
            np.copyto(dosages, np.minimum(2 * dosages, 2), where=haploid)


def doubling(
    sources: Sequence[Source],
    sexes: Sequence[NDArray[np.int8]],
    genome: Genome,
    probes: Mapping[str, Probe],
) -> list[Source]:
    """The sources, made to double haploid dosages where the `probes` show that they end at 1."""
    halved = frozenset(name for name, probe in probes.items() if _is_halved(name, probe, genome))
    if not halved:
        return list(sources)
    logger.info("Haploid dosages on %s run from 0 to 1, and are doubled", ", ".join(sorted(halved)))
    members = [{s: np.packbits(sex == s) for s in HEMIZYGOUS_SEX.values()} for sex in sexes]
    return [
        replace(each, block=_DoubledBlock(each.block, genome, halved, members[each.sample_set]))
        for each in sources
    ]


def _is_halved(name: str, probe: Probe, genome: Genome) -> bool:
    kind = genome.kind(name)
    dosages = probe.dosages[~genome.is_pseudo_autosomal(probe.positions) | (kind in SINGLE_COPY)]
    if not np.nansum(dosages):
        return False
    haploid = np.ones(len(probe.sex), bool)
    if kind not in SINGLE_COPY:
        if np.mean(probe.sex != UNKNOWN_SEX) <= 0.5:
            if np.mean((dosages > _ONE).any(axis=0)) > 0.95:
                return False
            raise _unclear(name, "the samples' sex is unknown", "Add a column `sex` to the table")
        haploid = probe.sex == HEMIZYGOUS_SEX[kind]
    own = dosages[:, haploid]
    if not np.nansum(own):
        return False
    has_carrier = (own >= _LIKELY_CARRIER).any(axis=1)
    capped = ~_passes_one(own)
    if has_carrier.any() and capped[has_carrier].mean() < 0.5:
        return False
    diploid = dosages[capped][:, ~haploid & (probe.sex != UNKNOWN_SEX)]
    if not diploid.size and has_carrier.any():
        return True
    log_ratio = _log_ratio_for_halved(own[capped], diploid)
    if abs(log_ratio) < _PLAIN_LOG_RATIO:
        raise _unclear(name, "its variants are too rare to show it", "Scan more of the chromosome")
    return log_ratio > 0


def _passes_one(dosages: Singles) -> Bools:
    """Whether over a few of each row's copies are in values above 1. A wrong sex makes a few."""
    beyond = np.where(dosages > _ONE, dosages, 0).sum(axis=-1)
    return np.asarray(beyond > 0.03 * np.nansum(dosages, axis=-1))


def _log_ratio_for_halved(haploid: Singles, diploid: Singles) -> float:
    """The log likelihood ratio of haploid samples having half the others' mean, against all."""
    if not diploid.size:
        return 0.0
    own, others = float(np.nansum(haploid)), float(np.nansum(diploid))
    n_own, n_others = haploid.shape[1], diploid.shape[1]
    total_ratio = (n_own + n_others) / (n_own / 2 + n_others)
    return float((own + others) * np.log(total_ratio) - own * np.log(2))


def _unclear(name: str, cause: str, advice: str) -> InputError:
    return InputError(
        f"Chromosome {name} has dosages (DS) without GT, so the file does not say whether one copy "
        f"runs from 0 to 1 or from 0 to 2, and {cause}. {advice}, export the VCF with GT, or leave "
        "the chromosome out with --region."
    )
