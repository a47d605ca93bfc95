"""From a column's cells to numbers or categories."""

import logging
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Bools, Floats
from gwsieve.errors import InputError
from gwsieve.variables import Variable

logger = logging.getLogger(__name__)

MISSING = ("NA", "N/A", "NaN", ".", "#N/A", "null", "-9")

_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)$"
_GROUPED_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
# Measurements with a unit, a bound or grouped digits, and dates. They are no categories.
_MEASUREMENT = (
    r"^[-+<>=≤≥~$€£('\pZ]*[.,]?\d[\d.,'’\pZ]*(e[+-]?\d+)?([%€)*-]|\pZ[\pL/°²³%]+|[kmc]?[gml])?$"
    r"|^\d{1,4}[-/]\d{1,2}[-/]\d{1,4}([ T]\d.*)?$"
)
_WORD = re.compile(r"[^\W\d]{3}|^(no|[mfwynt])$", re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    """A table's column as it was read, with what a message needs to point at a cell."""

    name: str
    cells: pa.Array
    source: str
    locate: Callable[[int], str]
    decimal_comma: bool = False

    def text(self) -> pa.Array:
        """The trimmed cells. An absent one is empty."""
        try:
            text = pc.fill_null(self.cells.cast(pa.string()), "")
        except pa.ArrowException as error:
            raise InputError(
                f"Column {self.name!r} of {self.source} holds {self.cells.type}. "
                "Make it numbers or text."
            ) from error
        return pc.utf8_trim_whitespace(text)

    def parse(self, missing: Sequence[str] | None, categorical: bool = False) -> Variable:
        """Read numbers or, from words or on request, a category. Missing values are NaN.

        `missing` replaces the usual spellings of a missing value; an empty cell is always one.
        """
        spellings = ["", *(MISSING if missing is None else missing)]
        codes = _to_numbers(pa.array(spellings))
        variable = self._read(spellings, codes, categorical)
        if missing is None and np.isnan(variable.values).any():
            self._refuse_doubtful_codes(variable, codes)
        return variable

    def _read(self, spellings: Sequence[str], codes: Floats, categorical: bool) -> Variable:
        kind = self.cells.type
        if categorical or pa.types.is_dictionary(kind):
            return self._category(self._present(spellings), codes, exact=categorical)
        if pa.types.is_floating(kind) or pa.types.is_integer(kind):
            values = _to_numpy(self.cells.cast(pa.float64(), safe=False))
        else:
            text = self._present(spellings)
            try:
                values = _to_numpy(text.cast(pa.float64()))
            except pa.ArrowInvalid:
                if _is_words(text):
                    return self._category(text, codes, exact=False)
                values = self._local_numbers(text)
            if self.decimal_comma:
                self._refuse_thousands(text)
        return Variable(self.name, self._without_codes(values, codes))

    def error(self, rows: Bools, problem: str) -> InputError:
        """Blame the first of these cells."""
        row = int(np.argmax(rows))
        cell = self.text()[row].as_py()[:60]
        return InputError(
            f"{self.source}, {self.locate(row)}, column {self.name!r}: {cell!r} {problem}"
        )

    def _present(self, spellings: Sequence[str]) -> pa.Array:
        text = self.text()
        is_missing = pc.is_in(pc.ascii_lower(text), pc.ascii_lower(pa.array(spellings)))
        return pc.if_else(is_missing, None, text) if pc.any(is_missing).as_py() else text

    def _local_numbers(self, text: pa.Array) -> Floats:
        """Read typeset minus signs and, where they can be nothing else, decimal commas."""
        text = pc.replace_substring(text, "−", "-")
        commas = _matches(text, ",")
        is_the_rule = 2 * commas.sum() > len(text) - text.null_count
        is_clear = (commas & ~_matches(text, _GROUPED_THOUSANDS)).any()
        if self.decimal_comma or (is_the_rule and is_clear and not _matches(text, r"\.").any()):
            text = pc.replace_substring(text, ",", ".")
        try:
            return _to_numpy(text.cast(pa.float64()))
        except pa.ArrowInvalid:
            raise self.error(
                _to_numpy(text.is_valid()) & ~_matches(text, _NUMBER),
                "is not a number. Write it with a decimal point and no unit or grouping, list it "
                "in --missing, or name the column in --categorical if it holds categories.",
            ) from None

    def _refuse_thousands(self, text: pa.Array) -> None:
        points = _matches(text, r"\.")
        if points.any() and _matches(text, _GROUPED_THOUSANDS)[points].all():
            raise self.error(
                points,
                "is ambiguous: between semicolons, a point may group thousands. "
                "Save the numbers without grouping, and with decimal commas.",
            )

    def _refuse_doubtful_codes(self, variable: Variable, codes: Floats) -> None:
        """-9 is missing only where it lies apart from the real values."""
        levels = variable.levels
        values = variable.values if levels is None else _to_numbers(pa.array(levels, pa.string()))
        if not (values <= -8).any():
            return
        text = pc.replace_substring(pc.replace_substring(self.text(), "−", "-"), ",", ".")
        if (is_code := np.isin(_to_numbers(text), codes)).any():
            raise self.error(
                is_code,
                "may be a missing value or a real one, as the column has others of -8 or less. "
                "Pass --missing NA if it is real, or --missing NA,-9 if it is missing.",
            )

    def _without_codes(self, values: Floats, codes: Floats) -> Floats:
        is_code = np.isin(values, codes[~np.isnan(codes)])
        values = np.where(is_code, np.nan, values + 0.0)  # Adding 0 turns -0.0 into 0.0.
        if (too_large := np.abs(values) > 1e100).any():
            raise self.error(
                too_large, "is infinite or beyond 1e100. Correct it, or list it in --missing."
            )
        return values

    def _category(self, text: pa.Array, codes: Floats, exact: bool) -> Variable:
        """Make a category. Unless it is `exact`, the spellings of one word are one level."""
        text = pc.replace_substring_regex(text, r"^([+-]?\d+)[.,]0+$", r"\1")
        spellings = pc.unique(text).drop_null().sort()
        spellings = spellings.filter(pa.array(~np.isin(_to_numbers(spellings), codes)))
        labels = spellings.to_pylist()
        keys = labels if exact else [word_key(label) for label in labels]
        _, first, level = np.unique(np.array(keys, object), return_index=True, return_inverse=True)
        if merged := [
            (labels[first[k]], label)
            for k, label in zip(level, labels, strict=True)
            if label != labels[first[k]]
        ]:
            logger.info("In %r, spellings such as %r and %r are one level", self.name, *merged[0])
        places = _to_numpy(pc.index_in(text, spellings).fill_null(-1))
        values = np.append(level, np.nan)[places]
        return Variable(self.name, values, tuple(labels[place] for place in first))


def word_key(label: str) -> str:
    """Male, male and "male." are one word. Short codes keep their case, as Aa is not aa."""
    label = " ".join(unicodedata.normalize("NFKC", label).split()).rstrip(".")
    return label.casefold() if _WORD.search(label) else label


def _is_words(text: pa.Array) -> bool:
    """Whether most cells, and most different cells, are nothing like a number."""
    spellings, counts = pc.value_counts(text.drop_null()).flatten()
    like_numbers = _matches(pc.replace_substring(spellings, "−", "-"), _MEASUREMENT)
    return bool(max(like_numbers.mean(), np.average(like_numbers, weights=_to_numpy(counts))) < 0.5)


def _to_numbers(text: pa.Array) -> Floats:
    """NaN for whatever is no number."""
    return _to_numpy(pc.if_else(pa.array(_matches(text, _NUMBER)), text, None).cast(pa.float64()))


def _matches(text: pa.Array, pattern: str) -> Bools:
    return _to_numpy(pc.match_substring_regex(text, pattern, ignore_case=True).fill_null(False))


def _to_numpy(array: pa.Array) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)
