"""A scan's tables, joined to the genotyped samples: one cohort per trait."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from gwsieve.arrays import Bools, Ints
from gwsieve.cohort.cohort import Cohort
from gwsieve.cohort.covariates import (
    describe_covariates,
    is_complete,
    require_samples,
    take_covariates,
)
from gwsieve.cohort.ids import Ids, no_samples_in_common
from gwsieve.cohort.lists import read_sample_ids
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
from gwsieve.variables import Trait, Variable

logger = logging.getLogger(__name__)

_LOSSES = {
    "filtered": "by --keep or --remove",
    "not_in_table": "not in the tables",
    "missing_trait": "without the trait",
    "missing_covariate": "without a covariate",
}


@dataclass(frozen=True)
class _Join:
    """For each genotyped sample: its row in each table or -1, its sex, and whether it is kept."""

    source: str
    trait_rows: Ints
    covariate_rows: Ints
    sex: np.ndarray
    kept: Bools


def load_cohorts(settings: Settings, sample_sets: Sequence[Samples]) -> list[list[Cohort]]:
    """Read the tables once, and give each set of genotyped samples a cohort per trait."""
    genotyped = [Ids.of(samples) for samples in sample_sets]
    for ids in genotyped:
        ids.require_unique()
    selection = select_columns(settings, sample_sets, genotyped)
    keep = read_sample_ids(settings.keep) if settings.keep else None
    remove = read_sample_ids(settings.remove) if settings.remove else None
    joins = [
        _join(selection, samples, ids, keep, remove)
        for samples, ids in zip(sample_sets, genotyped, strict=True)
    ]
    traits = _read_traits(selection, joins, settings)
    covariates = [
        column.parse(settings.missing, column.name in selection.categorical)
        for column in selection.covariates
    ]
    if covariates:
        logger.info("Covariates: %s", describe_covariates(covariates))
    return [
        [_cohort(selection, join, *trait, covariates, settings.transform) for trait in traits]
        for join in joins
    ]


def _join(
    selection: Selection, samples: Samples, genotyped: Ids, keep: Ids | None, remove: Ids | None
) -> _Join:
    pheno, covar = selection.pheno, selection.covar
    trait_rows = pheno.rows_of(genotyped)
    covariate_rows = trait_rows if covar is pheno else covar.rows_of(genotyped)
    sex = np.full(len(trait_rows), UNKNOWN_SEX, np.int8) if samples.sex is None else samples.sex
    for records, rows in ((pheno, trait_rows), (covar, covariate_rows)):
        sex = np.where((sex == UNKNOWN_SEX) & (rows >= 0), records.sex[rows], sex)

    def is_listed(listed: Ids) -> Bools:
        """A list may spell IDs as the genotypes do (F1_S1) or as the table does (S1)."""
        found = listed.find(genotyped) >= 0
        return (
            found if found.any() else (listed.find(pheno.ids) >= 0)[trait_rows] & (trait_rows >= 0)
        )

    kept = np.ones(len(trait_rows), bool) if keep is None else is_listed(keep)
    if keep is not None and not kept.any():
        raise no_samples_in_common(keep, genotyped, "A list has an IID, or FID and IID, per line.")
    if remove is not None:
        removed = is_listed(remove)
        if not removed.any():
            logger.warning("%s lists no sample of %s", remove.source, genotyped.source)
        kept &= ~removed
    return _Join(samples.source, trait_rows, covariate_rows, sex, kept)


def _read_traits(
    selection: Selection, joins: Sequence[_Join], settings: Settings
) -> list[tuple[Trait, Column]]:
    used = np.zeros(len(selection.pheno.ids.iid), bool)
    for join in joins:
        used[join.trait_rows[join.trait_rows >= 0]] = True
    columns = selection.traits
    if settings.time is not None:
        traits = [read_survival(columns[0], columns[1], used, settings)]
    else:
        traits = [read_trait(c, used, settings, plink=settings.pheno is None) for c in columns]
    check_trait_flags(traits, settings)
    return list(zip(traits, columns, strict=False))


def _cohort(
    selection: Selection,
    join: _Join,
    trait: Trait,
    column: Column,
    covariates: Sequence[Variable],
    transform: str,
) -> Cohort:
    labels = selection.pheno.ids.labels
    complete = is_complete(covariates, len(selection.covar.ids.iid))
    passes = (
        join.kept,
        (join.trait_rows >= 0) & (join.covariate_rows >= 0),
        ~np.isnan(trait.values[join.trait_rows]),
        complete[join.covariate_rows],
    )
    analysed = np.ones(len(join.kept), bool)
    counts = {"genotyped": len(analysed)}
    for loss, passed in zip(_LOSSES, passes, strict=True):
        counts[loss] = int(np.count_nonzero(analysed & ~passed))
        analysed &= passed
    counts["analysed"] = int(analysed.sum())
    counts["table_only"] = len(labels) - int(np.count_nonzero(join.trait_rows >= 0))
    _log_losses(trait, counts)
    source = f"{column.source} with genotypes in {join.source}"
    if covariates or not analysed.all():  # A tiny file still gets its counts and frequencies.
        require_samples(counts["analysed"], trait, covariates, source)

    places = np.flatnonzero(analysed)
    ids = labels.take(join.trait_rows[places])
    order = pc.sort_indices(ids).to_numpy()
    places = places[order]
    taken = take_covariates(covariates, join.covariate_rows[places])
    rows = join.trait_rows[places]
    for covariate in taken:
        if np.array_equal(covariate.values, trait.values[rows]):
            raise InputError(
                f"The covariate {covariate.name!r} is a copy of the trait {trait.name!r}. "
                "Leave it out of --covar-name."
            )
    trait = finish_trait(trait, column, rows, transform)
    logger.info("%s: analysing %s", trait.name, describe_trait(trait, transform))
    ids = ids.take(order).to_numpy(zero_copy_only=False)
    return Cohort(trait, taken, ids, places, join.sex[places], counts)


def _log_losses(trait: Trait, counts: dict[str, int]) -> None:
    losses = [f"{counts[loss]:,} {reason}" for loss, reason in _LOSSES.items() if counts[loss]]
    if losses:
        genotyped = f"{counts['genotyped']:,}"
        logger.info("%s: of %s genotyped, dropped %s", trait.name, genotyped, ", ".join(losses))
    if counts["table_only"]:
        logger.info("%s: %s rows have no genotypes", trait.name, f"{counts['table_only']:,}")
