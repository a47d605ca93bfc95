"""More traits than stay in memory."""

import gc

import numpy as np
import pandas as pd
import pytest
from end_to_end.studies import null_study

import gwsieve
from gwsieve.association import strata
from gwsieve.association.null_model import NullModel
from gwsieve.stages import pipeline

N_TRAITS = 14


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    """Some traits are binary, some curved in age, and some lack samples. Variant 5 acts on all."""
    rng, study = np.random.default_rng(0), null_study(300, 200, missing_rate=0.01)
    traits, age = {}, study.people["age"].to_numpy()
    for number in range(N_TRAITS):
        y = np.nan_to_num(study.dosages[5]) + number % 2 * np.sin(age / 4) + rng.normal(size=300)
        y = 1.0 * (y > np.median(y)) if number % 3 == 0 else y
        traits[f"t{number}"] = np.where(rng.random(300) < 0.05 * (number % 4 == 0), np.nan, y)
    chromosomes = np.array(["1", "2", "X"])[np.arange(200) * 3 // 200]
    study = study.with_columns(**traits).with_variant_columns(
        chromosome=chromosomes, position=3_000_000 + 700_000 * np.arange(200)
    )
    saved = study.save(tmp_path_factory.mktemp("many") / "study")
    return saved | {"pheno_name": list(traits), "covar_name": "age,sex", "unrelated": True}


@pytest.fixture
def little_room(monkeypatch):
    monkeypatch.setattr(strata, "_VALUES_PER_GROUP", 0)
    monkeypatch.setattr(strata, "_KEPT_VALUES", 0)


def test_rebuilt_tests_give_the_same_rows(settings, request):
    kept = gwsieve.scan(**settings)
    request.getfixturevalue("little_room")
    rebuilt = gwsieve.scan(**settings)
    for name in "table", "top_hits", "signals":
        pd.testing.assert_frame_equal(getattr(rebuilt, name), getattr(kept, name), check_exact=True)
    alone = gwsieve.scan(**settings | {"pheno_name": "t7"}).table
    np.testing.assert_array_equal(
        alone["p_value"], kept.table.query("phenotype == 't7'")["p_value"]
    )


def test_only_a_few_null_models_are_kept(settings, little_room, monkeypatch):
    def count():
        gc.collect()
        return sum(isinstance(each, NullModel) for each in gc.get_objects())

    counts = [count()]
    monkeypatch.setattr(pipeline, "join_by_gene", lambda *_: counts.append(count()))
    gwsieve.scan(**settings)
    assert 0 < counts[1] - counts[0] < N_TRAITS
