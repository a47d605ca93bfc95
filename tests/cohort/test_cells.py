"""Numbers, missing values and categories, and which columns the flags mean."""

import numpy as np
import pandas as pd
import pytest

from gwsieve import InputError


@pytest.fixture
def with_cell(frame, write):
    """The table as a file, with the cell on line 5 replaced."""

    def with_cell(column, cell, **options):
        changed = frame.astype({column: object})
        changed.loc[3, column] = cell
        return write(changed.to_csv(**{"sep": "\t", "index": False} | options))

    return with_cell


@pytest.mark.parametrize("column", ["volume", "age", "site"])
@pytest.mark.parametrize("cell", ["", "NA", "n/a ", "NaN", ".", "#N/A", "NULL", "-9", "-9.0"])
def test_missing_value_drops_its_sample(column, cell, ids, with_cell, load):
    cohort = load(with_cell(column, cell), covar_name="age,site")
    assert cohort.ids.tolist() == ids[:3] + ids[4:]
    assert cohort.counts["missing_trait" if column == "volume" else "missing_covariate"] == 1


@pytest.mark.parametrize("column", ["volume", "age", "ill"])
@pytest.mark.parametrize("cell", ["12,5", "unknown", "<5", "1,234", "inf", "-1e999"])
def test_stray_cell_in_numbers_is_named_with_its_place(column, cell, with_cell, load):
    with pytest.raises(InputError, match=f"table.txt, line 5, column '{column}': '{cell}' is"):
        load(with_cell(column, cell), covar_name="age,ill")


@pytest.mark.parametrize("form", ["{} kg", "{}%", "1,2{}", "2001-03-{}"])
def test_measurements_never_turn_categorical(form, frame, load):
    frame["dose"] = [form.format(10 + row % 4) for row in range(len(frame))]
    with pytest.raises(InputError, match=r"row 1, column 'dose'.* not a number"):
        load(frame, covar_name="dose")
    assert len(load(frame, covar_name="dose", categorical="dose").covariates[0].levels) == 4


def test_numbers_among_mostly_one_word_are_still_numbers(frame, load):
    frame["age"] = frame.age.astype(object).where(frame.index < 10, "not asked")
    with pytest.raises(InputError, match="'not asked' is not a number"):
        load(frame, covar_name="age")
    assert len(load(frame[:-1], missing="not asked").ids) == 39


def test_point_that_may_group_thousands_between_semicolons_is_refused(frame, write, load):
    frame["volume"] = ["1.234", "987", "1.100", "1.020"] * 10
    with pytest.raises(InputError, match=r"'1.234' is ambiguous"):
        load(write(frame[["IID", "volume"]].to_csv(sep=";", index=False)))
    assert load(write(frame.to_csv(sep=";", index=False))).trait.values[0] == 1.234


def test_minus_nine_near_other_values_needs_the_missing_flag(frame, load):
    frame.loc[:1, "volume"] = [-9, -8]
    with pytest.raises(InputError, match="--missing"):
        load(frame)
    assert load(frame, missing="NA").trait.values[0] == -9
    assert load(frame, missing="NA,-9").trait.values[0] == -8


@pytest.mark.parametrize("flags", [{}, {"categorical": "change"}])
@pytest.mark.parametrize("kind", ["tsv", "csv", "xlsx", "parquet", "text", "category"])
def test_minus_nine_within_a_score_is_refused_in_every_kind_of_table(
    kind, flags, frame, load, tmp_path
):
    frame["change"] = [-12, -9, -6, 3] * 10
    table = tmp_path / f"table.{kind}"
    if kind == "tsv":
        frame.to_csv(table, sep="\t")
    elif kind == "csv":
        frame.astype({"change": float}).to_csv(table, sep=";", decimal=",")
    elif kind in ("xlsx", "parquet"):
        (frame.to_excel if kind == "xlsx" else frame.to_parquet)(table)
    else:
        table = frame.astype({"change": str if kind == "text" else kind})
    with pytest.raises(InputError, match="may be a missing value or a real one"):
        load(table, covar_name="change", **flags)
    assert len(load(table, covar_name="change", missing="NA", **flags).ids) == 40


def test_missing_flag_replaces_the_list(with_cell, load):
    assert (
        "NA" in load(with_cell("site", "NA"), covar_name="site", missing="?").covariates[0].levels
    )
    assert len(load(with_cell("volume", "-999.0"), missing="-999").ids) == 39


def test_spellings_of_one_word_are_one_level_but_genotype_codes_are_not(frame, load):
    frame["city"] = ["Zürich", "ZÜRICH ", "Zu\u0308rich.", "Bern"] * 10
    frame["locus"] = ["AA", "Aa", "aa", "Aa"] * 10
    city, locus = load(frame, covar_name="city,locus").covariates
    assert (city.values[:4].tolist(), locus.values[:4].tolist()) == ([0, 0, 0, 1], [0, 1, 2, 1])


def test_renaming_levels_changes_nothing(frame, load, numbers):
    renamed = frame.assign(site=frame.site.map({"Zürich": 1, "New York": 3, "Oslo": 2}))
    declared = load(renamed, covar_name="site", categorical="SITE")
    assert numbers(declared) == numbers(load(frame, covar_name="site"))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("PC1-PC3", ["PC1", "PC2", "PC3"]),
        ("pc9-10,age", ["PC9", "PC10", "age"]),
        ("age-site,AGE", ["age", "sex", "site"]),
        ("21001-0.0", ["21001-0.0"]),
    ],
)
def test_ranges_and_names_with_dashes(names, expected, frame, load):
    for name in [*sorted(f"PC{number}" for number in range(2, 11)), "21001-0.0"]:
        frame[name] = frame.age
    assert [covariate.name for covariate in load(frame, covar_name=names).covariates] == expected


def test_covar_alone_takes_all_but_ids_parents_row_numbers_and_the_trait(frame, write, load):
    path = write(frame.assign(FID="F", PAT=0, MAT=0).to_csv())
    for pheno in path, frame:
        names = [covariate.name for covariate in load(pheno, covar=path).covariates]
        assert names == ["ill", "age", "sex", "site", "PC1"]


def test_the_only_trait_needs_no_name(frame, load):
    cohort = load(frame[["IID", "sex", "age", "volume"]], pheno_name=None, covar_name="age")
    assert cohort.trait.name == "volume"


def test_repeated_column_name_matters_only_if_it_is_wanted(frame, load):
    doubled = pd.concat([frame, frame.age + 1], axis=1)
    assert len(load(doubled).ids) == 40
    with pytest.raises(InputError, match=r"2 columns named 'age' \(columns 4, 8\)"):
        load(doubled, covar_name="age")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"pheno_name": "volum"}, "no column 'volum'. Did you mean 'volume'"),
        ({"pheno_name": None}, "--pheno-name. The columns are: IID, volume, ill"),
        ({"pheno_name": "IID"}, "both the sample ID and a trait"),
        ({"covar_name": "age,Volume"}, "both a trait and a covariate"),
        ({"covar_name": "copy"}, "a copy of the trait"),
        ({"covar_name": "PC1-PC3"}, "no column 'PC2'"),
        ({"covar_name": "site-age"}, "runs backwards"),
        ({"covar_name": "name"}, "'name' has 40 different values.* like an ID"),
        ({"covar_name": "PC1", "categorical": "PC1"}, "like an ID"),
        ({"covar_name": "site", "categorical": "age"}, "--categorical names age"),
        ({"covar_name": "age,rare"}, "Too few samples: 5 .* rare in 35 rows"),
        ({"time": "age", "pheno_name": None}, "both --time and --event"),
        ({"time": "age", "event": "ill"}, "take the place of --pheno-name"),
    ],
)
def test_wrong_choice_of_columns_names_the_cause(flags, message, frame, load):
    rare = np.where(frame.index < 5, frame.age, np.nan)
    with pytest.raises(InputError, match=message):
        load(frame.assign(copy=frame.volume, name="name " + frame.IID, rare=rare), **flags)
