"""From parsed columns to traits: their kind, who is a case, and transforms."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from gwsieve.arrays import Bools, Floats, Ints
from gwsieve.errors import InputError
from gwsieve.settings import Settings
from gwsieve.stats.ranks import normal_scores
from gwsieve.tables.column import Column, word_key
from gwsieve.tables.names import listing
from gwsieve.variables import Trait, Variable

logger = logging.getLogger(__name__)

# The control's value, then the case's. A column of ones alone is read by the first pair.
_CODINGS = (
    ("0", "1"),
    ("1", "2"),
    ("control", "case"),
    ("no", "yes"),
    ("n", "y"),
    ("false", "true"),
    ("f", "t"),
    ("unaffected", "affected"),
    ("censored", "event"),
    ("censored", "dead"),
    ("alive", "dead"),
)


def read_trait(column: Column, used: Bools, settings: Settings, plink: bool = False) -> Trait:
    """Read a trait, with NaN where it is missing. Only the `used` rows decide its kind.

    With `plink`, the column is from a .fam or .psam, where 0 beside 1 and 2 is missing.
    """
    variable = _parse(column, used, settings)
    name, values = variable.name, variable.values
    labels = _labels(variable)
    is_plink_status = variable.levels is None and labels.keys() <= {"0", "1", "2"}
    if is_plink_status and settings.trait != "quantitative":
        if len(labels) == 3 and not plink and settings.trait == "auto":
            raise InputError(
                f"{name!r} in {column.source} holds just 0, 1 and 2. Pass --trait quantitative if "
                "it is a score, or --trait binary if 0 is missing, 1 a control and 2 a case."
            )
        if "0" in labels and (len(labels) == 3 or (plink and settings.case is None)):
            logger.info("%s: 0 is missing, as in PLINK", name)
            values = np.where(values == 0, np.nan, values)
            del labels["0"]
    if len(labels) < 2:
        held = f"only the value {listing(labels)}" if labels else "no value"
        advice = "There 0 and -9 are missing: give --pheno, or --case 1 if 0 is a control."
        raise InputError(
            f"The trait {name!r} in {column.source} is constant: it has {held} in the samples "
            f"to analyse. {advice if plink else 'Name a column that varies.'}"
        )
    if settings.trait == "quantitative" and variable.levels is not None:
        raise column.error(~np.isnan(values), "is not a number, as --trait quantitative needs.")
    has_many_numbers = variable.levels is None and len(labels) > 2
    if settings.trait == "quantitative" or (settings.trait == "auto" and has_many_numbers):
        return Trait(name, "quantitative", values)
    advice = "A binary trait has two, a quantitative one numbers."
    _require_two_values(column, values, labels, advice)
    case = _case_label(labels, settings.case)
    if case is None:
        raise InputError(
            f"{name!r} in {column.source} holds {listing(labels)}. Say which of them is the case "
            "with --case" + ("." if variable.levels else ", or pass --trait quantitative.")
        )
    logger.info("%s is binary: %s is a case, %s a control", name, case, *labels.keys() - {case})
    return Trait(name, "binary", np.where(np.isnan(values), np.nan, values == labels[case]))


def read_survival(
    time: Column,
    event: Column,
    used: Bools,
    settings: Settings,
    entry: Column | None = None,
    strata: Sequence[Column] = (),
) -> Trait:
    """Read follow-up times, with NaN where a row lacks any of these columns."""
    roles = [("--time", time), ("--event", event), ("--entry", entry)]
    for (flag, one), (other_flag, other) in combinations(
        roles + [("--strata", s) for s in strata], 2
    ):
        if one is not None and one is other:
            raise InputError(
                f"{flag} and {other_flag} both name {one.name!r}. They are two columns."
            )
    times, flags = _read_times(time, used, settings, "--time"), _parse(event, used, settings)
    labels = _labels(flags)
    advice = "An event column holds 0/1, 1/2 or true/false."
    _require_two_values(event, flags.values, labels, advice)
    label = _case_label(labels, settings.case)
    if label is None:
        raise InputError(
            f"The event column {event.name!r} in {event.source} holds {listing(labels)}. "
            f"{advice} Otherwise name the event's value with --case."
        )
    logger.info("%s: %s marks an event", event.name, label)
    if labels.keys() == {label}:
        logger.warning("%s is %s in every row, so no time counts as censored", event.name, label)
    times[np.isnan(flags.values)] = np.nan
    entries = codes = None
    if entry is not None:
        entries = _read_times(entry, used, settings, "--entry")
        if (late := entries >= times).any():
            raise entry.error(
                late,
                f"is not before the exit, {times[late][0]:g} in {time.name!r} (rows like it: "
                f"{late.sum():,}). Give both on one scale, such as age, and leave out those who "
                "were never at risk.",
            )
        times[np.isnan(entries)] = np.nan
    if strata:
        codes = _read_strata(strata, settings)
        times[codes < 0] = np.nan
    events = flags.values == labels.get(label, np.nan)
    return Trait(time.name, "survival", times, events, entries, codes)


def _read_times(column: Column, used: Bools, settings: Settings, flag: str) -> Floats:
    times = _parse(column, used, settings)
    if times.levels is not None:
        raise column.error(~np.isnan(times.values), f"is not a number. {flag} needs durations.")
    if (times.values < 0).any():
        raise column.error(times.values < 0, "is a negative time. Correct it, or see --missing.")
    return times.values


def _read_strata(columns: Sequence[Column], settings: Settings) -> Ints:
    """A code for each combination of the columns' values, and -1 where one is missing."""
    values = np.column_stack([column.parse(settings.missing).values for column in columns])
    known = ~np.isnan(values).any(axis=1)
    codes = np.full(len(values), -1)
    codes[known] = np.unique(values[known], axis=0, return_inverse=True)[1]
    if 2 * (codes.max() + 1) > known.sum():
        raise InputError(
            f"--strata {','.join(column.name for column in columns)} makes {codes.max() + 1:,} "
            f"strata of {known.sum():,} rows, and a row alone in its stratum tells nothing. "
            "Name categories, or group the values first."
        )
    return codes


def finish_trait(trait: Trait, column: Column, rows: Ints, transform: str) -> Trait:
    """Take the analysed `rows` of a trait, check that it can be tested, and transform it."""
    whole, trait = trait, trait.take(rows)
    values = trait.values
    if trait.event is not None and not trait.event.any():
        raise InputError(
            f"There are no events among the {len(rows):,} samples of {column.source} that can be "
            "analysed: every time is censored. Check --event, which holds 0/1, 1/2 or true/false."
        )
    if trait.event is None and values.min() == values.max():
        raise InputError(
            f"The trait {trait.name!r} is constant in the {len(rows):,} samples of {column.source} "
            "that can be analysed. Check which samples are dropped."
        )
    if trait.kind != "quantitative" or transform == "none":
        return trait
    if transform == "rank":
        return replace(trait, values=normal_scores(values))
    if values.min() <= 0:
        raise column.error(
            np.isin(np.arange(len(whole.values)), rows[values <= 0]),
            "is not positive, so it has no log. Use --transform rank, or list it in --missing.",
        )
    return replace(trait, values=np.log(values))


def check_trait_flags(traits: Sequence[Trait], settings: Settings) -> None:
    """Refuse a flag that no trait has a use for."""
    kinds = {trait.kind for trait in traits}
    if settings.case is not None and kinds == {"quantitative"}:
        raise InputError(
            f"--case needs a trait with two values, but {traits[0].name!r} is quantitative."
        )
    if settings.transform != "none" and "quantitative" not in kinds:
        raise InputError(
            f"--transform needs a quantitative trait, but {traits[0].name!r} is a "
            f"{traits[0].kind} one. Leave the flag out."
        )


def describe_trait(trait: Trait, transform: str) -> str:
    """Count the samples, and the cases or events among them."""
    samples = f"{len(trait.values):,} samples"
    if trait.event is not None:
        return f"{samples} ({trait.event.sum():,} events)"
    if trait.kind == "binary":
        return f"{samples} ({int(trait.values.sum()):,} cases)"
    return samples if transform == "none" else f"{samples} ({transform} transform)"


def _parse(column: Column, used: Bools, settings: Settings) -> Variable:
    variable = column.parse(settings.missing)
    return replace(variable, values=np.where(used, variable.values, np.nan))


def _labels(variable: Variable) -> dict[str, float]:
    """The first few values that occur, by their spelling."""
    values = np.unique(variable.values[~np.isnan(variable.values)])[:100].tolist()
    if variable.levels is None:
        return {repr(value).removesuffix(".0"): value for value in values}
    return {variable.levels[int(value)]: value for value in values}


def _require_two_values(
    column: Column, values: Floats, labels: dict[str, float], advice: str
) -> None:
    if len(labels) > 2:
        rarest = min(labels.values(), key=lambda value: np.count_nonzero(values == value))
        raise column.error(
            values == rarest,
            f"is one of more than two values ({listing(labels, 6)}). {advice} "
            "Recode the others, or list them in --missing.",
        )


def _case_label(labels: dict[str, float], chosen: str | None) -> str | None:
    """The value of a case or an event: the user's, or else by a usual coding."""
    spelled = {word_key(label): label for label in labels}
    if chosen is not None:
        return chosen if chosen in labels else spelled.get(word_key(chosen))
    for coding in _CODINGS:
        if spelled.keys() <= set(coding):
            return spelled.get(coding[1], coding[1])
    return None
