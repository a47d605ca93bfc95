"""From a table and a test's flags to the complete rows of the columns that it needs."""

import logging
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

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
from gwsieve.cohort.ids import Ids
from gwsieve.cohort.traits import (
    check_trait_flags,
    finish_trait,
    read_survival,
    read_trait,
)
from gwsieve.errors import InputError
from gwsieve.settings import Settings
from gwsieve.table_tests.statistics.numbered import Numbered, mark_numbered
from gwsieve.table_tests.statistics.result import LOG_ODDS
from gwsieve.tables.column import Column
from gwsieve.tables.header import Wanted
from gwsieve.tables.names import ID_NAMES, Names
from gwsieve.tables.table import Table, open_table, read_columns
from gwsieve.variables import Trait, Variable

logger = logging.getLogger(__name__)

type Columns = str | Sequence[str]


@dataclass(frozen=True)
class Roles:
    """The columns as the user names them.

    Attributes
    ----------
    outcome : tuple of str
        The response, or the time and the event.
    snp : str or sequence of str
        Variants to add as columns. Without `tested`, those that have no other role are tested.
    entry, strata
        For a survival time, its start and the columns whose groups have their own baselines.
    main_effects_adjust : bool
        The tested columns' main effects belong to the null model, as in a test of additivity.
    """

    outcome: tuple[str, ...]
    tested: Columns
    adjust: Columns
    snp: Columns
    entry: str | None = None
    strata: Columns = ()
    main_effects_adjust: bool = False


@dataclass(frozen=True)
class Dataset:
    """The rows that have every column, in an order that does not depend on the table's.

    `entry` and `strata` name the trait's as the table spells them. `scale` is that of a mean.
    """

    trait: Trait
    tested: tuple[Variable, ...]
    adjust: tuple[Variable, ...]
    n_dropped: int
    entry: str | None = None
    strata: tuple[str, ...] = ()
    scale: str = "response"


class _Columns(NamedTuple):
    outcome: list[Column]
    tested: list[Column]
    adjust: list[Column]
    entry: Column | None
    strata: list[Column]
    categorical: set[str]


def read_datasets(table: Any, roles: Roles, each: bool, settings: Settings) -> Iterator[Dataset]:
    """Yield one dataset or, with `each`, one for every tested column."""
    outcome, tested, adjust, entry, strata, categorical = _read_columns(table, roles, settings)
    every_row = np.ones(len(outcome[0].cells), bool)
    if len(outcome) == 2:
        trait = read_survival(outcome[0], outcome[1], every_row, settings, entry, strata)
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
        terms = taken[: len(group)]
        yield Dataset(
            analysed,
            tested=_mark_groups(analysed, terms) if roles.main_effects_adjust else terms,
            adjust=_mark_groups(analysed, taken[len(group) :]),
            n_dropped=len(every_row) - len(rows),
            entry=None if entry is None else entry.name,
            strata=tuple(column.name for column in strata),
            scale=_scale(analysed, settings.transform),
        )


def _mark_groups(trait: Trait, variables: Sequence[Variable]) -> tuple[Variable, ...]:
    """Mark the whole-number columns whose values are groups, and say so."""
    marked = mark_numbered(trait, variables)
    for variable in marked:
        if isinstance(variable, Numbered):
            logger.info(
                "%s: the %d values of %r matter beyond a curve, so each has its own effect.",
                *(trait.name, len(np.unique(variable.values)), variable.name),
            )
    return marked


def split_names(names: Columns | None) -> list[str]:
    """Accept a name, names joined by commas, or a list of either."""
    texts = [names] if isinstance(names, str) else [] if names is None else names
    return [part.strip() for text in texts for part in str(text).split(",") if part.strip()]


def _scale(trait: Trait, transform: str) -> str:
    if trait.kind == "binary":
        return LOG_ODDS
    return "response" if transform == "none" else transform


def _read_columns(source: Any, roles: Roles, settings: Settings) -> _Columns:
    tested, adjust, strata = map(split_names, (roles.tested, roles.adjust, roles.strata))
    entry = [] if roles.entry is None else [roles.entry]
    snps = list(dict.fromkeys(split_names(roles.snp)))
    table = open_table(source, Wanted([*roles.outcome, *tested, *adjust, *entry, *strata]))
    width = len(table.header)
    header = Names([*table.header.names, *snps], table.header.source)
    outcome = [header.find(name) for name in roles.outcome]
    adjusting, testing = header.pick(adjust), header.pick(tested)
    entering, stratifying = [header.find(name) for name in entry], header.pick(strata)
    named = outcome + adjusting + testing + entering + stratifying
    spare = sorted(set(range(width, len(header))) - set(named))
    if testing and spare:
        logger.warning("%s is not used: no flag but --snp names it", header[spare[0]])
    testing = testing or spare
    if not testing:
        raise InputError("Name the columns to test, with --test (--terms for additivity) or --snp.")
    header.refuse_overlap(outcome, testing + adjusting, "the outcome and a covariate")
    header.refuse_overlap(testing, adjusting, "tested and adjusted for")
    header.refuse_overlap(testing, stratifying, "tested and a stratum")
    categorical = pick_categorical(header, settings.categorical, testing + adjusting + stratifying)

    in_table = [place for place in named if place < width]
    _refuse_repeated_ids(table, in_table, settings.id_column)
    columns = read_columns(table, in_table)
    columns |= enumerate(_variant_columns(table, in_table, snps, settings), width)
    return _Columns(
        outcome=[columns[place] for place in outcome],
        tested=[columns[place] for place in testing],
        adjust=[columns[place] for place in adjusting],
        entry=columns[entering[0]] if entering else None,
        strata=[columns[place] for place in stratifying],
        categorical=categorical,
    )


def _refuse_repeated_ids(table: Table, taken: Sequence[int], id_column: str | None) -> None:
    """Every test takes rows to be independent. A column that has a role holds data, not IDs."""
    header = table.header
    if id_column is not None:
        places = [header.find(id_column)]
    else:
        named = header.places("IID") or header.places(*ID_NAMES)
        places = [place for place in named if place not in taken]
    fid = [place for place in header.places("FID") if place not in places][:1]
    columns = read_columns(table, places + fid) if places else {}
    for place in places:
        iid = columns[place].text()
        iid = pc.if_else(pc.is_in(iid, pa.array(["", "NA"])), None, iid)
        try:
            Ids(header.source, iid, columns[fid[0]].text() if fid else None).require_unique()
        except InputError as error:
            raise InputError(
                f"{error} If {header[place]!r} does not identify the samples, rename it, or name "
                "the column that does with --id-column."
            ) from None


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
    keys = [key for key in (trait.values, trait.event, trait.entry) if key is not None]
    keys += [variable.values for variable in sorted(variables, key=lambda v: v.levels is not None)]
    table = pa.table({str(place): key[rows] for place, key in enumerate(keys)})
    rows = rows[pc.sort_indices(table, [(name, "ascending") for name in table.column_names])]
    ranks = np.argsort(variables[0].take(rows).values, kind="stable")
    return np.random.default_rng(zlib.crc32(ranks.tobytes())).permutation(rows)
