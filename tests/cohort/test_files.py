"""A table as people save it gives the clean table's numbers, bit for bit."""

import contextlib
import csv
import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from gwsieve import InputError
from gwsieve.tables import text

COVARIATES = "age,sex,site,PC1"


def tsv(frame, **options):
    return frame.to_csv(**{"sep": "\t", "index": False, "na_rep": "NA"} | options)


def german(frame):
    return tsv(frame, sep=";", decimal=",")


def each_row(content, change):
    header, *rows = content.splitlines()
    return "\n".join([header, *map(change, rows)])


def r_write_table(frame):
    named = frame.set_axis([str(row + 1) for row in range(len(frame))])
    return tsv(named, sep=" ", index=True, index_label=False, quoting=csv.QUOTE_NONNUMERIC)


def parquet(frame):
    return frame.set_index("IID").to_parquet()


SAVED = {
    "tabs": tsv,
    "commas": lambda f: tsv(f, sep=","),
    "commas and blanks": lambda f: tsv(f, sep=",").replace(",", ", "),
    "semicolons": lambda f: tsv(f, sep=";"),
    "decimal commas": german,
    "decimal commas between tabs": lambda f: tsv(f, decimal=","),
    "quoted decimal commas": lambda f: tsv(f, sep=",", decimal=","),
    "blanks": lambda f: tsv(f, sep=" "),
    "aligned": lambda f: "  " + tsv(f, sep=" ").replace(" ", "   ").replace("\n", " \n  "),
    "tabs in the header only": lambda f: tsv(f, sep=" ").replace(" ", "\t", 6),
    "R write.table": r_write_table,
    "row numbers": lambda f: tsv(f, sep=",", index=True),
    "all quoted": lambda f: tsv(f, sep=",", quoting=csv.QUOTE_ALL),
    "cp1252": lambda f: german(f).encode("cp1252"),
    "UTF-16": lambda f: tsv(f).encode("utf-16"),
    "BOM": lambda f: german(f).encode("utf-8-sig"),
    "CRLF": lambda f: tsv(f, lineterminator="\r\n"),
    "CR": lambda f: tsv(f, lineterminator="\r"),
    "gzip": lambda f: gzip.compress(tsv(f).encode()),
    "titles": lambda f: 'Sample volume by age, "final\n\nExported;;;;;;\n' + german(f),
    "empty rows": lambda f: tsv(f, sep=",").replace("\n", "\n\n,,,,,,\n \n") + ",,",
    "re-cased and padded": lambda f: tsv(f.rename(columns=lambda c: f" {c.swapcase()}\xa0")),
    "#IID": lambda f: "#" + tsv(f),
    "Sample ID": lambda f: tsv(f.rename(columns={"IID": "Sample ID"})),
    "ID told by its values": lambda f: tsv(f.rename(columns={"IID": "person"}).iloc[:, ::-1]),
    "separator after each row": lambda f: each_row(tsv(f), lambda row: row + "\t"),
    "separator after the header": lambda f: tsv(f).replace("\n", "\t\n", 1),
    "note over two lines": lambda f: tsv(f.assign(note='a "b"\nc'), sep=","),
    "name over two lines": lambda f: tsv(f.assign(**{"seen\nby\n": "me"}).iloc[:, ::-1]),
    "typeset minus": lambda f: tsv(f).replace("\t-", "\t−"),
    "shuffled": lambda f: tsv(f.sample(frac=1, random_state=1)),
    "row of totals": lambda f: tsv(f) + "Total\t48000\t21\t2600\t\t\t0\n",
    "parquet": parquet,
}


@pytest.mark.parametrize("trait", ["volume", "ill"])
@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_numbers(form, trait, frame, write, load, numbers):
    frame.loc[5, "volume"] = np.nan
    clean = load(frame, pheno_name=trait, covar_name=COVARIATES)
    saved = load(write(SAVED[form](frame)), pheno_name=trait, covar_name=COVARIATES)
    assert numbers(saved) == numbers(clean)


def test_the_clean_table_is_read_as_it_is(frame, write, load):
    cohort = load(write(tsv(frame)), covar_name=COVARIATES)
    assert cohort.trait.values.tolist() == frame.volume.tolist()
    _, _, site, component = cohort.covariates
    assert [site.levels[int(code)] for code in site.values] == frame.site.tolist()
    assert component.values.tolist() == frame.PC1.tolist()


def test_workbook_with_a_cover_sheet_and_a_title(frame, write, load, numbers):
    frame = frame.round(6)
    content = io.BytesIO()
    with pd.ExcelWriter(content) as book:
        pd.DataFrame({"About": ["Brain volumes"]}).to_excel(book, sheet_name="Cover")
        frame.to_excel(book, sheet_name="Data", startrow=3, startcol=1, index=False)
        book.sheets["Data"]["A1"] = "Volume and age"
    path = write(content.getvalue(), "table.xlsx")
    assert numbers(load(path, covar_name=COVARIATES)) == numbers(load(frame, covar_name=COVARIATES))


def test_workbook_with_a_cell_far_away_is_refused_before_it_takes_memory(tmp_path, load):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "IID", "stray"
    book.save(tmp_path / "table.xlsx")
    with pytest.raises(InputError, match="XFD1000000"):
        load(tmp_path / "table.xlsx")


@pytest.mark.parametrize("dtype", [object, "str", "Float64"])
def test_dataframe_column_types_give_the_same_numbers(dtype, frame, load, numbers):
    frame.loc[5, "volume"] = np.nan
    other = frame.astype({"volume": dtype, "site": "category", "age": "Int64"}).set_index("IID")
    assert numbers(load(other, covar_name=COVARIATES)) == numbers(
        load(frame, covar_name=COVARIATES)
    )


@pytest.mark.parametrize("columns", [["IID", "IID", "volume"], ["IID", "volume"]])
def test_headerless_table_keeps_its_first_row(columns, frame, write, load):
    cohort = load(write(tsv(frame[columns], sep=" ", header=False)), pheno_name=None)
    assert (cohort.trait.name, cohort.trait.values.tolist()) == ("PHENO1", frame.volume.tolist())


def test_headerless_table_of_words_keeps_its_first_row(frame, write, load):
    frame["status"] = frame.ill.map({0: "control", 1: "case"})
    path = write(tsv(frame[["IID", "IID", "status"]], header=False))
    assert load(path, pheno_name=None).trait.values.tolist() == frame.ill.tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda row: row + "\t1", "line 7: 8 cell"),
        (lambda row: row.rpartition("\t")[0], "line 7: 6 cell"),
        (lambda row: '\t"'.join(row.rsplit("\t", 1)), "line 7: .* quote"),
    ],
)
def test_ragged_row_or_open_quote_is_named_by_its_line(change, message, frame, write, load):
    lines = ["Title", "", *tsv(frame).splitlines()]
    lines[6] = change(lines[6])
    with pytest.raises(InputError, match=message):
        load(write("\n".join(lines)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"IID\tvolume\n\n", "no rows"),
        (gzip.compress(b"IID\tvolume\n" * 99, mtime=0)[:-9], "Cannot read"),
        (b"PK\x03\x04 cut short", "as a workbook"),
        (b"PAR1\x15 cut short", "as Parquet"),
        (bytes(range(200)), "not a text file"),
    ],
)
def test_unreadable_file_names_the_cause(content, message, write, load):
    with pytest.raises(InputError, match=message):
        load(write(content))


def test_missing_file_and_folder_are_named(tmp_path, load):
    for path in tmp_path / "absent.tsv", tmp_path:
        with pytest.raises(InputError, match=f"Cannot read {path}"):
            load(path)


def test_inflating_stops_at_the_limit(write, monkeypatch):
    monkeypatch.setattr(text, "MAX_TEXT_BYTES", 1000)
    with pytest.raises(InputError, match="the limit"):
        text.read_text(write(gzip.compress(b"1" * 10_000)))


def test_damaged_tables_raise_only_input_errors(frame, write, load):
    rng = np.random.default_rng(0)
    forms = [SAVED[form](frame) for form in ("tabs", "decimal commas", "R write.table", "parquet")]
    n_read = 0
    for form in forms * 40:
        content = np.frombuffer(form if isinstance(form, bytes) else form.encode(), np.uint8).copy()
        places = rng.integers(0, rng.choice([60, len(content)]), 2)
        content[places] = rng.choice(list(b'\t\n ,;"-.e\xff'), 2)
        with contextlib.suppress(InputError):
            n_read += np.isfinite(
                load(write(content.tobytes()), covar_name="age").trait.values
            ).all()
    assert 0 < n_read < 160
