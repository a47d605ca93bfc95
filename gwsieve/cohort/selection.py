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
    """The wanted columns, and the tables that they are from: that of the traits first.

    Attributes
    ----------
    traits : list of Column
        For a survival trait, the time, the event, any entry, and the strata.
    covariates : list of (int, Column)
        Each with the number of its table.
    """

    tables: list[Records]
    traits: list[Column]
    covariates: list[tuple[int, Column]]
    categorical: set[str]

    @property
    def pheno(self) -> Records:
        return self.tables[0]


def select_columns(
    settings: Settings, sample_sets: Sequence[Samples], genotyped: Sequence[Ids]
) -> Selection:
    trait_names = _trait_names(settings)
    tables, offering = _open_tables(settings, trait_names, sample_sets)
    headers = [table.header for table in tables]
    if settings.time is None:
        traits = headers[0].pick(trait_names)
    else:
        traits = [headers[0].find(name) for name in trait_names]
    covariates = _named_covariates(headers, offering, settings.covar_name)

    id_places = []
    for number, table in enumerate(tables):
        # --id-column need not be the name in every table, but must be in one.
        name = settings.id_column
        if name and not table.header.places(name) and any(h.places(name) for h in headers):
            name = None
        taken = [place for owner, place in covariates if owner == number] + traits * (number == 0)
        id_places.append(find_id_column(table, name, taken, genotyped))
    beside_traits = [place for owner, place in covariates if owner == 0]
    traits = traits or [_only_trait(headers[0], [id_places[0], *beside_traits])]
    headers[0].refuse_overlap(traits, id_places[:1], "the sample ID and a trait")

    for number, (header, id_place) in enumerate(zip(headers, id_places, strict=True)):
        also_traits = header.places(*(headers[0][t] for t in traits)) if number else traits
        # Age at entry is a usual covariate, and a stratum as one does no harm.
        outcome = also_traits if settings.time is None else header.places(*trait_names[:2])
        named = [place for owner, place in covariates if owner == number]
        header.refuse_overlap(named, [id_place], "the sample ID and a covariate")
        header.refuse_overlap(named, outcome, "a trait and a covariate")
        if number in offering and not named:
            covariates += [(number, p) for p in _all_covariates(header, [id_place, *outcome])]

    records = [
        read_records(table, id_place, traits * (k == 0) + [p for o, p in covariates if o == k])
        for k, (table, id_place) in enumerate(zip(tables, id_places, strict=True))
    ]
    return Selection(
        records,
        [records[0].columns[place] for place in traits],
        [(owner, records[owner].columns[place]) for owner, place in covariates],
        _categorical(headers, offering, covariates, settings.categorical),
    )


def _open_tables(
    settings: Settings, trait_names: Sequence[str], sample_sets: Sequence[Samples]
) -> tuple[list[Table], list[int]]:
    """Each distinct table, the traits' first, and the numbers of those given to --covar."""
    samples = max(sample_sets, key=lambda samples: len(samples.iid))
    names = [*filter(None, [settings.id_column]), *settings.covar_name]
    if settings.pheno is None:
        tables = [_genotype_table(samples)]
    else:
        tables = [open_table(settings.pheno, Wanted([*names, *trait_names], samples.iid))]
    sources, offering = [settings.pheno], []
    for source in settings.covar:
        number = next((n for n, known in enumerate(sources) if _is_same(source, known)), None)
        if number is None:
            number = len(sources)
            sources.append(source)
            tables.append(open_table(source, Wanted(names, samples.iid, "COVAR")))
        offering.append(number)
    return tables, list(dict.fromkeys(offering))


def _named_covariates(
    headers: Sequence[Names], offering: Sequence[int], names: Sequence[str]
) -> list[tuple[int, int]]:
    """The table and the place of each column that these names and ranges mean."""
    found = (
        (owner, place)
        for name in names
        for owner in _owners(headers, offering, name)
        for place in headers[owner].pick([name])
    )
    return list(dict.fromkeys(found))


def _owners(headers: Sequence[Names], offering: Sequence[int], name: str) -> list[int]:
    """The --covar tables that have this column or range, or else the table of traits."""
    for has in Names.places, Names.starts:
        for numbers in offering, [0]:
            if owners := [number for number in numbers if has(headers[number], name)]:
                return owners
    searched = [headers[number] for number in dict.fromkeys([*offering, 0])]
    every_name = list(dict.fromkeys(name for header in searched for name in header.names))
    raise Names(every_name, " with ".join(header.source for header in searched)).lacks(name)


def _categorical(
    headers: Sequence[Names],
    offering: Sequence[int],
    covariates: Sequence[tuple[int, int]],
    names: Sequence[str],
) -> set[str]:
    declared = [headers[o][place] for o, place in _named_covariates(headers, offering, names)]
    used = list(dict.fromkeys(headers[owner][place] for owner, place in covariates))
    header = Names(list(dict.fromkeys(used + declared)), "the tables")
    return pick_categorical(header, declared, range(len(used)))


def _trait_names(settings: Settings) -> Sequence[str]:
    if settings.time is None and settings.event is None:
        if settings.entry or settings.strata:
            raise InputError("--entry and --strata need a survival trait: give --time and --event.")
        return settings.pheno_name
    if settings.time is None or settings.event is None:
        raise InputError("A survival trait needs both --time and --event.")
    if settings.pheno_name or settings.trait != "auto":
        raise InputError("--time and --event take the place of --pheno-name and --trait.")
    if not settings.has_null_model and (settings.entry or settings.strata):
        raise InputError("--method split cannot use --entry or --strata. Use --method crossfit.")
    return [settings.time, settings.event, *filter(None, [settings.entry]), *settings.strata]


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
