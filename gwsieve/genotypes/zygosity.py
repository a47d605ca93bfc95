"""What the calls show of a chromosome: who has one copy has no heterozygotes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import lgamma, log

import numpy as np
from scipy.special import bdtr

from gwsieve.arrays import Bools, Singles
from gwsieve.genotypes.probes import Probe
from gwsieve.genotypes.protocol import FEMALE, MALE

_ENOUGH = 20  # Expected heterozygous calls, for their absence to tell.
_FEW = 0.25  # Wrong calls, wrong sexes and pseudo-autosomal variants leave under this share.
_CHANCE = 1e-5


@dataclass(frozen=True)
class _Calls:
    """Heterozygous calls in some samples: each one's count, and the total if they were diploid."""

    counts: np.ndarray
    expected: float

    @classmethod
    def of(cls, called: Bools, copies: Singles, hets: Bools, samples: Bools) -> _Calls:
        members = samples.astype(np.float32)
        n_called, total = called @ members, copies @ members
        expected = total * (1 - total / np.maximum(2 * n_called, 1))
        return cls(hets.sum(axis=0)[samples], float(expected.sum()))

    @property
    def are_absent(self) -> bool:
        return self.expected >= _ENOUGH and self.counts.sum() < _FEW * self.expected

    @property
    def are_present(self) -> bool:
        return self.counts.sum() >= max(_ENOUGH, 2 * _FEW * self.expected)


class Zygosity:
    """The evidence in one chromosome's probe. Each answer is False or None unless it is plain."""

    def __init__(self, probe: Probe) -> None:
        whole = np.rint(probe.dosages)
        called = np.abs(probe.dosages - whole) <= 0.1
        among = partial(
            _Calls.of, called, np.where(called, whole, 0), called & (whole == 1) & ~probe.haploid
        )
        self._probe, self._all = probe, among(np.ones(len(probe.sex), bool))
        self._sexes = {sex: among(probe.sex == sex) for sex in (MALE, FEMALE)}
        n_called = (~np.isnan(probe.dosages)).sum(axis=0)
        self._marked = (probe.haploid.sum(axis=0) > n_called / 2)[n_called > 0]
        self._marked_sex = probe.sex[n_called > 0][self._marked]

    @property
    def knows_both_sexes(self) -> bool:
        return all(len(calls.counts) for calls in self._sexes.values())

    @property
    def has_heterozygotes(self) -> bool:
        return self._all.are_present

    @property
    def lacks_heterozygotes(self) -> bool:
        return self._all.are_absent

    @property
    def is_diploid_in_both_sexes(self) -> bool:
        return all(calls.are_present for calls in self._sexes.values())

    @property
    def is_written_haploid(self) -> bool:
        return self._marked.sum() > 0.98 * len(self._marked)

    @property
    def is_written_haploid_in_some(self) -> bool:
        return self._marked.sum() >= 5 and not self.is_written_haploid

    def hemizygous_sex(self) -> int | None:
        """The sex with one copy, where the other has two."""
        for sex, other in (MALE, FEMALE), (FEMALE, MALE):
            own, others = self._sexes[sex].counts, self._sexes[other].counts
            if self.is_written_haploid_in_some and np.mean(self._marked_sex == sex) > 0.8:
                return sex
            # By people, not calls: the calls of linked variants are far from independent.
            if len(own) and len(others) and self._sexes[other].are_present:
                line = _FEW * others.mean()
                n_own, n_others = (own > line).sum(), (others > line).sum()
                n_either = n_own + n_others
                ways = _log_choose(len(own), n_own) + _log_choose(len(others), n_others)
                is_plain = ways - _log_choose(len(own) + len(others), n_either) < log(_CHANCE)
                if is_plain and n_own / len(own) < _FEW * n_others / len(others):
                    return sex
        return None

    def only_sex(self) -> int | None:
        """The sex with one copy, where the other has none: no calls, or all alike."""
        for sex, other in (MALE, FEMALE), (FEMALE, MALE):
            own, others = self._sexes[sex], self._sexes[other]
            if own.are_absent:
                if_alike = own.expected * len(others.counts) / len(own.counts)
                if if_alike >= _ENOUGH and others.expected < 0.1 * if_alike:
                    return sex
        return None

    def varies_in(self, sex: int) -> bool:
        """Whether this sex has as many minor alleles as the other, roughly."""
        own, n_samples = self._sexes[sex], len(self._all.counts)
        share = len(own.counts) / n_samples
        return own.expected >= max(_ENOUGH, 0.75 * share * self._all.expected)

    def hides_a_sex(self, others: Sequence[Zygosity]) -> bool:
        """Whether far more samples lack heterozygotes than on `others`, chromosomes of its size."""
        alike = [
            other._share_homozygous
            for other in others
            if other.has_heterozygotes
            and other._length <= 3 * self._length
            and other._all.expected <= 2 * self._all.expected
        ]
        n_samples = len(self._all.counts)
        if len(alike) < 2 or self._all.expected < 3 * n_samples:
            return False
        usual, share = float(np.median(alike)) + 0.01, self._share_homozygous
        is_plain = bdtr(round((1 - share) * n_samples), n_samples, max(1 - usual, 0)) < _CHANCE
        return bool(is_plain and 4 * usual < share < 0.9)

    @property
    def _share_homozygous(self) -> float:
        counts = self._all.counts
        return float(np.mean(counts <= 0.1 * counts.mean()))

    @property
    def _length(self) -> int:
        return int(np.ptp(self._probe.positions))


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
