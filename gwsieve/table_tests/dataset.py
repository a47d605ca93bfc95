"""From a table and a test's flags to the complete rows of the columns that it needs."""

import logging
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Ints
from gwsieve.cohort.covariates import (
    describe_covariates,
    is_complete,
    pick_categorical,
    require_samples,
    take_covariates,
)
from gwsieve.cohort.traits import (
    check_trait_flags,
    finish_trait,
    read_survival,
    read_trait,
)
from gwsieve.errors import InputError
from gwsieve.settings import Settings
from gwsieve.tables.column import Column
from gwsieve.tables.header import Wanted
from gwsieve.tables.names import Names
from gwsieve.tables.table import Table, open_table, read_columns
from gwsieve.variables import Trait, Variable

logger = logging.getLogger(__name__)

Columns = str | Sequence[str]


@dataclass(frozen=True)
class Roles:
    """The columns as the user names them.

    Attributes
    ----------
    outcome : tuple of str
        The response, or the time and the event.
    snp : str or sequence of str
        Variants to add as columns. Without `tested`, those that have no other role are tested.
    """

    outcome: tuple[str, ...]
    tested: Columns
    adjust: Columns
    snp: Columns


@dataclass(frozen=True)
class Dataset:
    """The rows that have every column, in an order that does not depend on the table's."""

    trait: Trait
    tested: tuple[Variable, ...]
    adjust: tuple[Variable, ...]
    n_dropped: int


def read_datasets(table: Any, roles: Roles, each: bool, settings: Settings) -> Iterator[Dataset]:
    """Yield one dataset or, with `each`, one for every tested column."""
    outcome, tested, adjust, categorical = _read_columns(table, roles, settings)
    every_row = np.ones(len(outcome[0].cells), bool)
    if len(outcome) == 2:
        trait = read_survival(outcome[0], outcome[1], every_row, settings)
    else:
        trait = read_trait(outcome[0], every_row, settings)
    check_trait_flags([trait], settings)
    variables, adjusters = (
        [column.parse(settings.missing, column.name in categorical) for column in columns]
        for columns in (tested, adjust)
    )
    columns = describe_covariates([*variables, *adjusters])
    logger.info("Read %s rows of %s, %s", f"{len(every_row):,}", trait.name, columns)
    for group in [[variable] for variable in variables] if each else [variables]:
        used = [*group, *adjusters]
        rows = np.flatnonzero(is_complete(used, len(every_row)) & ~np.isnan(trait.values))
        require_samples(len(rows), trait, used, outcome[0].source)
        rows = _neutral_order(rows, trait, used)
        taken = take_covariates(used, rows)
        analysed = finish_trait(trait, outcome[0], rows, settings.transform)
        yield Dataset(
            analysed, taken[: len(group)], taken[len(group) :], len(every_row) - len(rows)
        )


def split_names(names: Columns | None) -> list[str]:
    """Accept a name, names joined by commas, or a list of either."""
    texts = [names] if isinstance(names, str) else [] if names is None else names
    return [part.strip() for text in texts for part in str(text).split(",") if part.strip()]


def _read_columns(
    source: Any, roles: Roles, settings: Settings
) -> tuple[list[Column], list[Column], list[Column], set[str]]:
    """The outcome's, the tested and the adjusting columns, and the declared categories."""
    tested, adjust = split_names(roles.tested), split_names(roles.adjust)
    snps = list(dict.fromkeys(split_names(roles.snp)))
    table = open_table(source, Wanted([*roles.outcome, *tested, *adjust]))
    width = len(table.header)
    header = Names([*table.header.names, *snps], table.header.source)
    outcome = [header.find(name) for name in roles.outcome]
    adjusting, testing = header.pick(adjust), header.pick(tested)
    spare = sorted(set(range(width, len(header))) - {*outcome, *adjusting, *testing})
    if testing and spare:
        logger.warning("%s is not used: no flag but --snp names it", header[spare[0]])
    testing = testing or spare
    if not testing:
        raise InputError("Name the columns to test, with --test (--terms for additivity) or --snp.")
    header.refuse_overlap(outcome, testing + adjusting, "the outcome and a covariate")
    header.refuse_overlap(testing, adjusting, "tested and adjusted for")
    categorical = pick_categorical(header, settings.categorical, testing + adjusting)

    in_table = [place for place in outcome + testing + adjusting if place < width]
    columns = read_columns(table, in_table)
    columns |= enumerate(_variant_columns(table, in_table, snps, settings), width)
    return (
        [columns[place] for place in outcome],
        [columns[place] for place in testing],
        [columns[place] for place in adjusting],
        categorical,
    )


def _variant_columns(
    table: Table, taken: Sequence[int], snps: Sequence[str], settings: Settings
) -> list[Column]:
    if not snps:
        if any((settings.vcf, settings.bfile, settings.pfile, settings.bgen, settings.region)):
            raise InputError(
                "The genotypes serve --snp. Name a variant with it, as in --snp rs7412."
            )
        return []
    if places := table.header.places(*snps):
        raise InputError(
            f"{table.header.source} already has a column {table.header[places[0]]!r}. "
            "Leave it out of --snp, or rename the column."
        )

    from gwsieve.table_tests.variants import variant_columns

    return variant_columns(table, taken, snps, settings)


def _neutral_order(rows: Ints, trait: Trait, variables: Sequence[Variable]) -> Ints:
    """Order the rows by their content alone, whatever its units.

    They are sorted, then shuffled by a digest of their ranks. Were they left sorted, a given seed
    would put the same quantiles of the response in the same half in every study.
    """
    keys = [trait.values, *([] if trait.event is None else [trait.event])]
    keys += [variable.values for variable in sorted(variables, key=lambda v: v.levels is not None)]
    table = pa.table({str(place): key[rows] for place, key in enumerate(keys)})
    rows = rows[pc.sort_indices(table, [(name, "ascending") for name in table.column_names])]
    ranks = np.argsort(variables[0].take(rows).values, kind="stable")
    return np.random.default_rng(zlib.crc32(ranks.tobytes())).permutation(rows)
