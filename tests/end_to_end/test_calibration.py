"""Genotyping that differs between cases and controls gives no heterozygote hits."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from end_to_end.studies import null_study

import gwsieve


@pytest.fixture(scope="module")
def faulty():
    """A fifth of the cases' heterozygotes are lost. Variant 0 has a true heterozygote effect."""
    rng, study = np.random.default_rng(1), null_study(3_000, 400, frequency=0.4)
    case = rng.logistic(size=3_000) + 0.8 * (study.dosages[0] == 1) > 0.4
    draws = rng.random(study.dosages.shape)
    dosages = np.where(
        (study.dosages == 1) & (draws < 0.2 * case), 2 * (draws < 0.1), study.dosages
    )
    places = {"chromosome": (1 + np.arange(400) // 20).astype(str)}
    places["position"] = 100_000 * np.arange(1, 401)
    return replace(study, dosages=dosages).with_columns(y=case * 1).with_variant_columns(**places)


@pytest.mark.parametrize("unrelated", [True, False])
def test_only_the_true_effect_is_found(faulty, scan, unrelated):
    table = scan(faulty, unrelated=unrelated)
    assert np.flatnonzero(table["p_value"] < 1e-5).tolist() == [0]
    assert 0.02 < np.mean(table["p_heterozygote"] < 0.05) < 0.08


def test_faults_of_the_scanned_file_are_found_beside_a_sound_background(faulty, tmp_path):
    chromosomes = {"chromosome": (1 + np.arange(800) // 40).astype(str)}
    places = chromosomes | {"position": 100_000 * np.arange(1, 801)}
    scanned = replace(null_study(3_000, 800), dosages=faulty.dosages.repeat(2, axis=0))
    scanned = replace(scanned, people=faulty.people).with_variant_columns(**places)
    sound = null_study(3_000, 800).with_variant_columns(**places).save(tmp_path / "array")
    table = gwsieve.scan(**scanned.save(tmp_path / "imputed"), background=sound["bfile"]).table
    assert np.flatnonzero(table["p_value"] < 1e-5).tolist() == [0, 1]


def test_a_region_is_calibrated_as_the_whole_genome_is(faulty, scan):
    whole, region = scan(faulty, unrelated=True), scan(faulty, unrelated=True, region="3")
    pd.testing.assert_frame_equal(region, whole[whole["chromosome"] == "3"].reset_index(drop=True))


def test_the_record_and_the_report_give_each_parts_inflation(tmp_path):
    """Two populations differ in the trait and in allele frequency, and nothing adjusts for it."""
    study, rng, group = null_study(600, 1_500), np.random.default_rng(2), np.arange(600) % 2
    dosages = rng.binomial(2, 0.5 + np.outer(rng.normal(0, 0.03, 1_500), 2 * group - 1)) * 1.0
    study = replace(study, dosages=dosages).with_columns(y=group + rng.normal(size=600))
    study = study.with_variant_columns(position=20_000 * np.arange(1, 1_501))
    settings = study.save(tmp_path / "study") | {"covar_name": "age", "unrelated": True}
    result = gwsieve.scan(**settings, out=tmp_path / "out")
    (trait,) = result.record.traits
    assert trait.inflation["additive"] == pytest.approx(1.9, abs=0.35)
    assert trait.inflation["heterozygote"] == pytest.approx(1, abs=0.15)
    assert trait.inflation["interaction"] == pytest.approx(1, abs=0.15)
    assert (
        f"recessive {trait.inflation['recessive']:.2f}"
        in (result.folder / "report.html").read_text()
    )
