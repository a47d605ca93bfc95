"""A table's wanted columns, with the sample that each row belongs to."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gwsieve.arrays import Bools, Ints
from gwsieve.cohort.ids import Ids, no_samples_in_common
from gwsieve.genotypes.protocol import FEMALE, MALE, UNKNOWN_SEX
from gwsieve.tables.column import Column, word_key
from gwsieve.tables.table import Table, read_columns

logger = logging.getLogger(__name__)

_SEXES = {
    MALE: ("1", "1.0", "m", "male", "man"),
    FEMALE: ("2", "2.0", "f", "female", "w", "woman"),
}


@dataclass(frozen=True)
class Records:
    """Columns by their place in the table, and each row's ID and sex."""

    ids: Ids
    columns: Mapping[int, Column]
    sex: NDArray[np.int8]

    def rows_of(self, genotyped: Ids) -> Ints:
        """Each genotyped sample's row, or -1."""
        rows = self.ids.find(genotyped)
        if (rows < 0).all():
            advice = (
                "Make them agree, add an FID column for IDs of the form FID_IID, "
                "or name the right column with --id-column."
            )
            raise no_samples_in_common(self.ids, genotyped, advice)
        return rows

    def fill_sex(self, sex: NDArray[np.int8] | None, rows: Ints) -> NDArray[np.int8]:
        """The genotyped samples' `sex` where it is known, and else that of their `rows`."""
        stated = np.where(rows >= 0, self.sex[rows], UNKNOWN_SEX)
        return stated if sex is None else np.where(sex == UNKNOWN_SEX, stated, sex)


def read_records(table: Table, id_place: int, places: Sequence[int]) -> Records:
    header = table.header
    fid = [place for place in header.places("FID") if place != id_place][:1]
    sex = header.places("sex")[:1]
    columns = read_columns(table, [id_place, *fid, *sex, *places])
    iid = columns[id_place].text()
    iid = pc.if_else(pc.equal(iid, ""), None, iid)
    ids = Ids(header.source, iid, columns[fid[0]].text() if fid else None)
    ids.require_unique()
    logger.info("Read %s rows from %s", f"{len(iid):,}", header.source)
    sexes = _read_sex(columns[sex[0]]) if sex else np.full(len(iid), UNKNOWN_SEX, np.int8)
    return Records(ids, columns, sexes)


def _read_sex(column: Column) -> NDArray[np.int8]:
    """Words, or PLINK's 1 for male and 2 for female. Which of 0 and 1 is male cannot be told."""
    text = column.text()
    labels = pc.unique(text).to_pylist()

    def holds(*words: str) -> Bools:
        spellings = pa.array([label for label in labels if word_key(label) in words], pa.string())
        return pc.is_in(text, spellings).to_numpy(zero_copy_only=False)

    male, female = holds(*_SEXES[MALE]), holds(*_SEXES[FEMALE])
    # As PLINK's code for an unknown sex, 0 is the rarest of the three.
    if holds("0", "0.0").sum() > min(male.sum(), female.sum()):
        logger.debug("%s: the coding of %r is not clear", column.source, column.name)
        return np.full(len(text), UNKNOWN_SEX, np.int8)
    return np.select([male, female], [MALE, FEMALE], UNKNOWN_SEX).astype(np.int8)
