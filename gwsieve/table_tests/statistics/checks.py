"""What the survival and additivity tests ask of their input."""

from collections import Counter
from collections.abc import Sequence

from gwsieve.errors import InputError
from gwsieve.variables import Trait, Variable

MIN_ROWS = 10
MAX_RESAMPLED_ROWS = 100_000


def check_method(method: str, methods: Sequence[str], n_rows: int, resamples: int | None) -> None:
    """The first of `methods` takes any number of rows; the others resample, given `resamples`."""
    if method not in methods:
        raise InputError(f"Unknown method {method!r}. Choose one of {', '.join(methods)}.")
    if n_rows < MIN_ROWS:
        raise InputError(
            f"Too few rows: {n_rows} have a value in every column used, and the test needs at "
            f"least {MIN_ROWS}. Leave out columns with many missing values."
        )
    if method == methods[0] or resamples is None:
        return
    if n_rows > MAX_RESAMPLED_ROWS:
        raise InputError(
            f"{method} resamples, and takes at most {MAX_RESAMPLED_ROWS:,} rows; the table has "
            f"{n_rows:,}. Use the {methods[0]} method, which takes any number."
        )
    if resamples < 1:
        raise InputError(f"The number of resamples must be at least 1, not {resamples}.")


def check_columns(columns: Sequence[Variable | Trait]) -> None:
    for name, count in Counter(column.name for column in columns).items():
        if count > 1:
            raise InputError(f"Column {name!r} is named {count} times. Give each column one role.")
    for column in columns:
        if column.values.min() == column.values.max():
            raise InputError(
                f"Column {column.name!r} is constant in the {len(column.values):,} complete rows, "
                "so it can show no effect. Leave it out, or check the column's name."
            )


def check_width(width: int, limit: int, variables: Sequence[Variable], advice: str = "") -> None:
    """Refuse a model of over `limit` columns, before any of it is built."""
    if width <= limit:
        return
    widest = max(variables, key=lambda variable: len(variable.levels or ()))
    levels = f" ({widest.name!r} has {len(widest.levels):,} levels)" if widest.levels else ""
    raise InputError(
        f"The model would have {width:,} columns{levels}; the limit is {limit:,}. "
        f"Name fewer columns or interactions, or merge levels.{advice}"
    )
