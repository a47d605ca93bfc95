"""Cosine features of the covariates' ranks, weighted so that simple shapes count most."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from gwsieve.arrays import Floats, Ints
from gwsieve.errors import InputError
from gwsieve.stats.ranks import midranks
from gwsieve.table_tests.statistics.checks import check_width
from gwsieve.variables import MAX_DESIGN_COLUMNS, Variable

MAX_COST = 8

type Members = tuple[int, ...]


class Term(NamedTuple):
    """The products of one block of features, at the given frequency, from each member."""

    members: Members
    frequencies: tuple[int, ...]
    cost: int


class Ranks:
    """A column as indices into its distinct values, with each value's share and midrank."""

    def __init__(self, variable: Variable) -> None:
        self.categorical = variable.levels is not None
        _, first, codes = np.unique(variable.values, return_index=True, return_inverse=True)
        counts = np.bincount(codes)
        self.codes: Ints = codes
        self.shares: Floats = counts / len(codes)
        self.midranks: Floats = midranks(variable.values)[first]
        self.n_frequencies = 1 if self.categorical else min(MAX_COST, len(counts) - 1)
        self.width = len(counts) if self.categorical else 1

    def block(self, frequency: int) -> Floats:
        """Centred features of total variance 1, with a row per distinct value."""
        if self.categorical:
            return (np.eye(self.width) - self.shares) / math.sqrt(1 - self.shares @ self.shares)
        wave = np.cos(frequency * np.pi * self.midranks)
        wave -= self.shares @ wave
        return (wave / math.sqrt(self.shares @ wave**2))[:, None]


class Features:
    """The cheapest terms that fit in `cap` columns, each scaled by cost^-decay.

    A term's cost is the product of its frequencies, doubled for each member beyond the fewest.
    Terms have at least `min_size` members, and lie within none of the `excluded` sets.

    Attributes
    ----------
    owners : list
        The members of each column's term.
    """

    def __init__(
        self,
        variables: Sequence[Variable],
        decay: float,
        cap: int,
        min_size: int = 1,
        excluded: Collection[Members] = (),
    ) -> None:
        self.ranks = [Ranks(variable) for variable in variables]
        self._decay, self._excluded = decay, [set(members) for members in excluded]
        sizes = range(min_size, len(variables) + 1)
        smallest = next((size for size in sizes if any(self._sets(size))), None)
        if smallest is None:
            raise InputError("Every interaction is allowed, so nothing is left to test.")

        self._terms = list(self._terms_costing(1, smallest))
        check_width(sum(map(self._width, self._terms)), MAX_DESIGN_COLUMNS, variables)
        for cost in range(2, MAX_COST + 1):
            terms = self._terms + list(itertools.islice(self._terms_costing(cost, smallest), cap))
            if sum(map(self._width, terms)) > cap:
                break
            self._terms = terms
        self.owners = [term.members for term in self._terms for _ in range(self._width(term))]
        used = {key for term in self._terms for key in _block_keys(term)}
        self._blocks = {key: self.ranks[key[0]].block(key[1]) for key in used}

    def rows(self, rows: Ints | slice) -> Floats:
        blocks = {key: b[self.ranks[key[0]].codes[rows]] for key, b in self._blocks.items()}
        columns = [
            row_products([blocks[key] for key in _block_keys(term)]).T * term.cost**-self._decay
            for term in self._terms
        ]
        return np.vstack(columns).T

    def _sets(self, size: int) -> Iterator[Members]:
        for members in itertools.combinations(range(len(self.ranks)), size):
            if not any(excluded.issuperset(members) for excluded in self._excluded):
                yield members

    def _terms_costing(self, cost: int, smallest: int) -> Iterator[Term]:
        for extra in range(int(math.log2(cost)) + 1):
            for members in self._sets(smallest + extra):
                choices = [range(1, min(self.ranks[m].n_frequencies, cost) + 1) for m in members]
                for frequencies in itertools.product(*choices):
                    if math.prod(frequencies) * 2**extra == cost:
                        yield Term(members, frequencies, cost)

    def _width(self, term: Term) -> int:
        return math.prod(self.ranks[member].width for member in term.members)


def _block_keys(term: Term) -> Iterator[tuple[int, int]]:
    return zip(term.members, term.frequencies, strict=True)


def row_products(blocks: Sequence[Floats]) -> Floats:
    """Every product of one column from each block."""
    return reduce(lambda a, b: (a[:, :, None] * b[:, None, :]).reshape(len(a), -1), blocks)


def row_chunks(n_rows: int, size: int = 4096) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, n_rows, size))
