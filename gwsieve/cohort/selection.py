"""Which columns of which tables a scan's flags mean."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from gwsieve.cohort.covariates import pick_categorical
from gwsieve.cohort.ids import Ids, find_id_column
from gwsieve.cohort.records import Records, read_records
from gwsieve.errors import InputError
from gwsieve.genotypes.protocol import FEMALE, MALE, Samples
from gwsieve.settings import Settings
from gwsieve.tables.column import Column
from gwsieve.tables.header import Wanted
from gwsieve.tables.names import ID_NAMES, PEDIGREE_NAMES, Names, listing, name_key
from gwsieve.tables.table import FrameTable, Table, open_table


@dataclass(frozen=True)
class Selection:
    """The wanted columns, and the tables that they are from, which may be one.

    For a survival trait, `traits` holds the time and the event.
    """

    pheno: Records
    covar: Records
    traits: list[Column]
    covariates: list[Column]
    categorical: set[str]


def select_columns(
    settings: Settings, sample_sets: Sequence[Samples], genotyped: Sequence[Ids]
) -> Selection:
    trait_names = _trait_names(settings)
    one_table = settings.covar is None or _is_same(settings.covar, settings.pheno)
    sample_ids = max((samples.iid for samples in sample_sets), key=len)
    id_names = [settings.id_column] if settings.id_column else []

    if settings.pheno is None:
        pheno = _genotype_table(max(sample_sets, key=lambda samples: len(samples.iid)))
    else:
        names = [*id_names, *trait_names, *(settings.covar_name if one_table else ())]
        pheno = open_table(settings.pheno, Wanted(names, sample_ids))
    wanted = Wanted([*id_names, *settings.covar_name], sample_ids, "COVAR")
    covar = pheno if one_table else open_table(settings.covar, wanted)

    def id_place(table: Table, taken: Collection[int]) -> int:
        """--id-column need not be the name in both tables, but must be in one."""
        in_other = any(t.header.places(*id_names) for t in (pheno, covar) if t is not table)
        by_name = table.header.places(*id_names) or not in_other
        return find_id_column(table, settings.id_column if by_name else None, taken, genotyped)

    traits = pheno.header.pick(trait_names)
    covariates = covar.header.pick(settings.covar_name)
    pheno_id = id_place(pheno, traits + covariates if one_table else traits)
    covar_id = pheno_id if one_table else id_place(covar, covariates)
    if settings.time is not None:
        traits = [pheno.header.find(name) for name in trait_names]
    traits = traits or [_only_trait(pheno.header, [pheno_id, *(covariates if one_table else ())])]
    also_traits = traits if one_table else covar.header.places(*(pheno.header[t] for t in traits))
    if settings.covar is not None and not covariates:
        covariates = _all_covariates(covar.header, [covar_id, *also_traits])
    pheno.header.refuse_overlap(traits, [pheno_id], "the sample ID and a trait")
    covar.header.refuse_overlap(covariates, [covar_id], "the sample ID and a covariate")
    covar.header.refuse_overlap(covariates, also_traits, "a trait and a covariate")
    categorical = pick_categorical(covar.header, settings.categorical, covariates)

    pheno_records = read_records(pheno, pheno_id, traits + covariates if one_table else traits)
    covar_records = pheno_records if one_table else read_records(covar, covar_id, covariates)
    return Selection(
        pheno_records,
        covar_records,
        [pheno_records.columns[place] for place in traits],
        [covar_records.columns[place] for place in covariates],
        categorical,
    )


def _trait_names(settings: Settings) -> Sequence[str]:
    if settings.time is None and settings.event is None:
        return settings.pheno_name
    if settings.time is None or settings.event is None:
        raise InputError("A survival trait needs both --time and --event.")
    if settings.pheno_name or settings.trait != "auto":
        raise InputError("--time and --event take the place of --pheno-name and --trait.")
    return settings.time, settings.event


def _is_same(one: Any, other: Any) -> bool:
    return one is other or (isinstance(one, str) and isinstance(other, str) and one == other)


def _genotype_table(samples: Samples) -> Table:
    import pandas as pd

    if not samples.traits:
        raise InputError(f"{samples.source} holds no trait. Give a table of traits with --pheno.")
    columns: dict[str, Any] = {"IID": samples.iid, **samples.traits}
    if samples.fid is not None:
        columns["FID"] = samples.fid
    if samples.sex is not None:
        columns["SEX"] = pd.Series(samples.sex).where(lambda sex: sex.isin([MALE, FEMALE]))
    return FrameTable(pd.DataFrame(columns), samples.source)


def _data_columns(header: Names, taken: Collection[int]) -> list[int]:
    """The columns but IDs, parents, and the row numbers that R and pandas write."""
    left_out = {*taken, *header.places(*ID_NAMES, *PEDIGREE_NAMES)}
    return [
        header.find(name)
        for place, name in enumerate(header.names)
        if place not in left_out and not re.fullmatch(r"|Unnamed: \d+", name)
    ]


def _only_trait(header: Names, taken: Collection[int]) -> int:
    places = _data_columns(header, taken)
    places = [place for place in places if name_key(header[place]) != "sex"] or places
    if len(places) != 1:
        raise InputError(
            f"{header.source} has {len(places) or 'no'} columns that could be the trait. Name it "
            f"with --pheno-name. The columns are: {listing(filter(None, header.names), 40)}."
        )
    return places[0]


def _all_covariates(header: Names, taken: Collection[int]) -> list[int]:
    places = _data_columns(header, taken)
    if not places:
        raise InputError(
            f"{header.source} has no covariate, only {listing(header.names)}. Leave out --covar."
        )
    return places
