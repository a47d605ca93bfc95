import csv

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gwsieve.results.tsv import read_tsv, write_tsv

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1+1", "\t=1+1", "x\t=1+1", "x\n=1+1", '"=1+1"']


@pytest.mark.parametrize("text", FORMULAS)
def test_text_is_no_formula_and_numbers_stay_numbers(tmp_path, text):
    write_tsv(tmp_path / "t.tsv", [pa.table({text: [text], "beta": [-1.5e-300], "n": [-3]})])
    with (tmp_path / "t.tsv").open(newline="") as file:
        header, row = csv.reader(file, delimiter="\t")
    assert header[0] == row[0]
    assert row[0].endswith(text)
    assert row[0].strip()[0] not in "=+-@"
    assert row[1:] == ["-1.5e-300", "-3"]


@given(st.lists(st.none() | st.text("a'\"=-,;\t\n NAé", max_size=5), min_size=1))
@example(["NA", None, "", "'=1", "-", "007"])
def test_any_text_is_read_back_as_it_was(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("tsv") / "t.tsv"
    table = pa.table({"text": pa.array(texts, pa.string()), "p": [1 / 3] * len(texts)})
    write_tsv(path, [table])
    assert read_tsv(path, {"text": pa.string()}) == table


def test_ordinary_values_are_written_plainly_under_one_header(tmp_path):
    table = pa.table({"id": ["rs1;rs2", "-"], "p": [0.25, None], "significant": [True, False]})
    write_tsv(tmp_path / "t.tsv", [table[:0], table[:1], table[1:]])
    expected = "id\tp\tsignificant\nrs1;rs2\t0.25\tTRUE\n-\tNA\tFALSE\n"
    assert (tmp_path / "t.tsv").read_text() == expected


def test_a_gz_name_is_compressed(tmp_path):
    write_tsv(tmp_path / "t.tsv.gz", [pa.table({"n": [1, 2]})])
    assert pd.read_csv(tmp_path / "t.tsv.gz", compression="gzip")["n"].tolist() == [1, 2]
