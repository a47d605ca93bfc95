"""A scan's tables, joined to the genotyped samples: one cohort per trait."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Bools, Floats, Ints
from gwsieve.cohort.cohort import SAMPLE_LOSSES, Cohort
from gwsieve.cohort.covariates import (
    describe_covariates,
    is_complete,
    require_samples,
    take_covariates,
)
from gwsieve.cohort.ids import Ids, no_samples_in_common
from gwsieve.cohort.lists import read_sample_ids
from gwsieve.cohort.sample_checks import SampleChecks, check_samples
from gwsieve.cohort.selection import Selection, select_columns
from gwsieve.cohort.traits import (
    check_trait_flags,
    describe_trait,
    finish_trait,
    read_survival,
    read_trait,
)
from gwsieve.errors import InputError
from gwsieve.genotypes.protocol import UNKNOWN_SEX, Samples
from gwsieve.settings import Settings
from gwsieve.tables.column import Column
from gwsieve.variables import Taken, Trait, Variable

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Join:
    """For each genotyped sample: its row in each table or -1, its sex, and whether it is kept.

    `sex_differs` marks those to whom a table gives another sex. `ids` are those of the table of
    traits, which `by_id` sorts.
    """

    source: str
    rows: list[Ints]
    sex: np.ndarray
    kept: Bools
    sex_differs: Bools
    ids: np.ndarray
    by_id: Ints

    @property
    def trait_rows(self) -> Ints:
        return self.rows[0]


@dataclass(frozen=True)
class _Covariates:
    """The covariates of a set of genotyped samples, and who is in every table and has them all."""

    variables: list[Variable]
    in_tables: Bools
    complete: Bools


class Study:
    """The tables, read once, and joined to each set of genotyped samples."""

    def __init__(self, settings: Settings, sample_sets: Sequence[Samples]) -> None:
        self._settings, self._sample_sets = settings, sample_sets
        genotyped = [Ids.of(samples) for samples in sample_sets]
        for ids in genotyped:
            ids.require_unique()
        self._selection = selection = select_columns(settings, sample_sets, genotyped)
        keep, remove = (
            [*map(read_sample_ids, lists)] for lists in (settings.keep, settings.remove)
        )
        self._joins = [
            _join(selection, samples, ids, keep, remove)
            for samples, ids in zip(sample_sets, genotyped, strict=True)
        ]
        self._traits = _read_traits(selection, self._joins, settings)
        self._covariates = [
            column.parse(settings.missing, column.name in selection.categorical)
            for _, column in selection.covariates
        ]

    @property
    def sexes(self) -> list[np.ndarray]:
        """For each set of samples, their sex: by the genotype file, or else by a table."""
        return [join.sex for join in self._joins]

    def cohorts(self, sample_set: int, missing_calls: Floats | float = 0.0) -> list[Cohort]:
        """A cohort per trait. `missing_calls` is each genotyped sample's share of those."""
        join, settings = self._joins[sample_set], self._settings
        covariates = _join_covariates(self._selection, join, self._covariates)
        if covariates.variables and sample_set == 0:
            logger.info("Covariates: %s", describe_covariates(covariates.variables))
        checks = check_samples(missing_calls, join.sex_differs, settings.mind)
        candidates = join.kept & covariates.in_tables
        checks.warn(self._sample_sets[sample_set], candidates)
        return [
            _cohort(self._selection, join, *trait, covariates, checks, settings.transform)
            for trait in self._traits
        ]


def load_cohorts(settings: Settings, sample_sets: Sequence[Samples]) -> list[list[Cohort]]:
    """Give each set of samples a cohort per trait, without a look at the genotypes."""
    return list(map(Study(settings, sample_sets).cohorts, range(len(sample_sets))))


def _join(
    selection: Selection,
    samples: Samples,
    genotyped: Ids,
    keep: Sequence[Ids],
    remove: Sequence[Ids],
) -> _Join:
    rows = [records.rows_of(genotyped) for records in selection.tables]
    sex = np.full(len(samples.iid), UNKNOWN_SEX, np.int8) if samples.sex is None else samples.sex
    sex_differs = np.zeros(len(sex), bool)
    for records, own in zip(selection.tables, rows, strict=True):
        sex, stated = records.fill_sex(sex, own), records.fill_sex(None, own)
        sex_differs |= (stated != UNKNOWN_SEX) & (stated != sex)

    def is_listed(lists: Sequence[Ids], needed: bool) -> Bools:
        """A list may spell IDs as the genotypes do (F1_S1) or as the table does (S1)."""
        marks = np.zeros((len(lists), len(sex)), bool)
        for listed, found in zip(lists, marks, strict=True):
            found |= listed.find(genotyped) >= 0
            if not found.any():
                found |= (listed.find(selection.pheno.ids) >= 0)[rows[0]] & (rows[0] >= 0)
        if needed and not marks.any():
            advice = "A list has an IID, or FID and IID, per line."
            raise no_samples_in_common(lists[0], genotyped, advice)
        for listed in compress(lists, [not found.any() for found in marks]):
            logger.warning("%s lists no sample of %s", listed.source, genotyped.source)
        return marks.sum(axis=0) > 0

    kept = is_listed(keep, needed=True) if keep else np.ones(len(sex), bool)
    kept &= ~is_listed(remove, needed=False)
    ids = selection.pheno.ids.labels.take(pa.array(rows[0], mask=rows[0] < 0))
    by_id = pc.sort_indices(ids).to_numpy().astype(np.int64)
    return _Join(
        samples.source, rows, sex, kept, sex_differs, ids.to_numpy(zero_copy_only=False), by_id
    )


def _join_covariates(selection: Selection, join: _Join, parsed: Sequence[Variable]) -> _Covariates:
    """Put the covariates in the genotypes' order. One that several tables have counts once."""
    in_tables = np.all([rows >= 0 for rows in join.rows], axis=0)
    distinct: dict[str, tuple[Column, Variable]] = {}
    for (owner, column), variable in zip(selection.covariates, parsed, strict=True):
        rows = join.rows[owner]
        variable = replace(variable, values=np.where(rows >= 0, variable.values[rows], np.nan))
        first_column, first = distinct.setdefault(variable.name, (column, variable))
        if first is not variable and not _agree(first, variable):
            raise InputError(
                f"{first_column.source} and {column.source} both have a covariate "
                f"{variable.name!r}, with different values. Rename or remove one of them."
            )
    variables = [variable for _, variable in distinct.values()]
    return _Covariates(variables, in_tables, is_complete(variables, len(in_tables)))


def _agree(one: Variable, other: Variable) -> bool:
    both = is_complete([one, other], len(one.values))
    return np.array_equal(one.take(both).values, other.take(both).values)


def _read_traits(
    selection: Selection, joins: Sequence[_Join], settings: Settings
) -> list[tuple[Trait, Column]]:
    used = np.zeros(len(selection.pheno.ids.iid), bool)
    for join in joins:
        used[join.trait_rows[join.trait_rows >= 0]] = True
    columns = selection.traits
    if settings.time is not None:
        time, event, *strata = columns
        entry = strata.pop(0) if settings.entry else None
        traits = [read_survival(time, event, used, settings, entry, strata)]
    else:
        traits = [read_trait(c, used, settings, plink=settings.pheno is None) for c in columns]
    check_trait_flags(traits, settings)
    return list(zip(traits, columns, strict=False))


def _cohort(
    selection: Selection,
    join: _Join,
    trait: Trait,
    column: Column,
    covariates: _Covariates,
    checks: SampleChecks,
    transform: str,
) -> Cohort:
    labels = selection.pheno.ids.labels
    has_trait = ~np.isnan(trait.values[join.trait_rows])
    passes = (join.kept, ~checks.dropped, covariates.in_tables, has_trait, covariates.complete)
    analysed = np.ones(len(join.kept), bool)
    counts = {"genotyped": len(analysed)}
    for loss, passed in zip(SAMPLE_LOSSES, passes, strict=True):
        counts[loss] = int(np.count_nonzero(analysed & ~passed))
        analysed &= passed
    counts["analysed"] = int(analysed.sum())
    counts["table_only"] = len(labels) - int(np.count_nonzero(join.trait_rows >= 0))
    counts |= checks.count(analysed)
    _log_losses(trait, counts)
    source = f"{column.source} with genotypes in {join.source}"
    if covariates.variables or not analysed.all():  # A tiny file still gets its frequencies.
        require_samples(counts["analysed"], trait, covariates.variables, source)

    places = join.by_id[analysed[join.by_id]]
    rows = join.trait_rows[places]
    for covariate in take_covariates(covariates.variables, places):
        if np.array_equal(covariate.values, trait.values[rows]):
            raise InputError(
                f"The covariate {covariate.name!r} is a copy of the trait {trait.name!r}. "
                "Leave it out of --covar-name."
            )
    trait = finish_trait(trait, column, rows, transform)
    logger.info("%s: analysing %s", trait.name, describe_trait(trait, transform))
    return Cohort(
        trait,
        Taken(covariates.variables, places),
        join.ids[places],
        places,
        join.sex[places],
        counts,
    )


def _log_losses(trait: Trait, counts: dict[str, int]) -> None:
    losses = [
        f"{counts[loss]:,} {reason}" for loss, reason in SAMPLE_LOSSES.items() if counts[loss]
    ]
    if losses:
        genotyped = f"{counts['genotyped']:,}"
        logger.info("%s: of %s genotyped, dropped %s", trait.name, genotyped, ", ".join(losses))
    if counts["table_only"]:
        logger.info("%s: %s rows have no genotypes", trait.name, f"{counts['table_only']:,}")
