"""However a study is saved and however the scan is run, the table is the same."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from end_to_end.studies import DOSAGE_FORMATS, FORMATS, assert_same_table, null_study

import gwsieve

ANALYSES = {
    "quantitative": {"covar_name": "age,sex"},
    "split": {"covar_name": "age,sex", "method": "split"},
    "binary": {"covar_name": "age,sex", "pheno_name": "case"},
    "survival": {"covar_name": "age,sex", "pheno_name": None, "time": "years", "event": "case"},
}
every_analysis = pytest.mark.parametrize("analysis", ANALYSES.values(), ids=ANALYSES)


@pytest.fixture(scope="module")
def study():
    """With a hit, missing calls and traits, and variants that cannot be tested."""
    rng = np.random.default_rng(1)
    study = null_study(403, 36, missing_rate=0.02)
    study.dosages[3] = 0
    study.dosages[4] = np.arange(403) < 2
    study.dosages[5, :100] = np.nan
    y = study.people["y"] + 0.8 * np.nan_to_num(study.dosages[7])
    study = study.with_columns(
        y=y.mask(rng.random(403) < 0.1),
        case=(y > y.quantile(0.6)).astype(int),
        years=rng.exponential(np.exp(-y / 2)),
    )
    return study.with_variant_columns(chromosome=np.repeat(["1", "2", "10"], 12))


def comparable(table):
    """Only dosages have an imputation r²."""
    return table.drop(columns="info")


@every_analysis
def test_every_format_gives_one_table(study, scan, analysis):
    expected = scan(study, **analysis)
    assert expected["variant_id"].tolist() == study.variants["variant_id"].tolist()
    assert expected["status"][2:6].tolist() == ["ok", "monomorphic", "low_count", "high_missing"]
    for form in FORMATS[1:]:
        assert_same_table(comparable(scan(study, form, **analysis)), comparable(expected))


def test_fractional_dosages_give_one_table_in_every_format(study, scan):
    # Each format rounds in its own way, by up to 5e-5.
    blurred = replace(study, dosages=np.abs(study.dosages - 0.25 * (np.arange(403) % 3 == 0)))
    expected, *others = (scan(blurred, form, covar_name="age,sex") for form in DOSAGE_FORMATS)
    assert expected["variant_id"][expected["p_value"].idxmin()] == "v7"
    for table in others:
        pd.testing.assert_frame_equal(table, expected, rtol=1e-3, atol=1e-4)


@every_analysis
def test_the_order_of_samples_and_of_table_rows_does_not_matter(study, scan, analysis):
    shuffled = study.of_samples(np.random.default_rng(2).permutation(403))
    rows = study.people.sample(frac=1, random_state=3)
    assert_same_table(scan(shuffled, pheno=rows, **analysis), scan(study, **analysis))


@every_analysis
def test_people_who_lack_genotypes_or_traits_do_not_matter(study, scan, analysis):
    unmatched = scan(study.of_samples(np.s_[30:]), pheno=study.people[:-30], **analysis)
    assert_same_table(unmatched, scan(study.of_samples(np.s_[30:-30]), **analysis))


@every_analysis
def test_threads_change_no_bit(study, scan, analysis):
    one, three = (scan(study, threads=count, block_size=5, **analysis) for count in (1, 3))
    pd.testing.assert_frame_equal(one, three, check_exact=True)


@pytest.mark.parametrize("method", ["crossfit", "split"])
@pytest.mark.parametrize("form", ["bed", "vcf.gz", "bcf", "pgen", "bgen"])
def test_block_size_does_not_matter(study, scan, form, method):
    settings = {"covar_name": "age,sex", "method": method}
    expected = scan(study, form, **settings)
    for size in (1, 7):
        assert_same_table(scan(study, form, block_size=size, **settings), expected)


@pytest.mark.parametrize("form", ["bed", "vcf.gz", "pgen", "bgen"])
def test_a_file_per_chromosome_gives_the_table_of_one_file(study, scan, tmp_path, form):
    for name, rows in study.variants.groupby("chromosome").indices.items():
        order = np.random.default_rng(int(name)).permutation(403)
        settings = study.of_variants(rows).of_samples(order).save(tmp_path / f"chr{name}", form)
    flag = next(iter(settings))
    settings[flag] = str(tmp_path / ("chr*" if flag.endswith("file") else f"chr*.{form}"))
    result = gwsieve.scan(**settings, covar_name="age,sex", out=tmp_path / "out", no_report=True)
    assert_same_table(result.table, scan(study, form, covar_name="age,sex"))


def test_flags_a_config_file_and_keywords_give_one_table(study, scan, shell, tmp_path):
    settings = study.save(tmp_path / "study") | {"no_report": True}
    (tmp_path / "scan.toml").write_text('covar-name = ["age", "sex"]\ntransform = "log"\nseed = 4')
    runs = {
        "flags": {"covar_name": "age,sex", "seed": 4},
        "config": {"config": tmp_path / "scan.toml"},
    }
    expected = scan(study, covar_name=["age", "sex"], transform="rank", seed=4)
    for name, flags in runs.items():
        result = shell("scan", **settings, **flags, transform="rank", out=tmp_path / name)
        assert result.exit_code == 0, result.stderr
        assert "v7" in result.stdout
        table = gwsieve.read_results(tmp_path / name).table
        pd.testing.assert_frame_equal(table, expected, check_exact=True)


def test_three_traits_with_different_gaps_each_equal_their_run_alone(study, scan):
    rng = np.random.default_rng(5)
    gappy = study.with_columns(
        **{
            name: study.people[name].mask(rng.random(403) < share)
            for name, share in {"y": 0.1, "case": 0.25, "years": 0.4}.items()
        }
    )
    for form in ("bed", "bgen"):
        together = scan(gappy, form, pheno_name="y,case,years", covar_name="age,sex")
        assert together["phenotype"].tolist() == np.repeat(["y", "case", "years"], 36).tolist()
        for name, rows in together.groupby("phenotype"):
            alone = scan(gappy, form, pheno_name=name, covar_name="age,sex")
            assert_same_table(rows[alone.columns].astype(alone.dtypes), alone)


@pytest.mark.parametrize("form", ["bed", "ds.vcf.gz"])
def test_traits_that_share_a_pass_each_equal_their_run_alone(scan, form):
    study = null_study(2_100, 40, missing_rate=0.01)
    y = study.people["y"]
    study = study.with_columns(square=y**2, case=(y > y.quantile(0.8)) * 1, cube=y**3)
    names, shared = ["y", "square", "case", "cube"], {"covar_name": "age,sex"}
    together = scan(study, form, pheno_name=names, **shared)
    for name in names:
        alone = scan(study, form, pheno_name=name, **shared)
        rows = together[together["phenotype"] == name].reset_index(drop=True)
        rows = rows[alone.columns].astype(alone.dtypes)  # pandas widens integers beside nulls.
        pd.testing.assert_frame_equal(rows, alone, check_exact=True)


def test_each_top_hit_gets_its_own_follow_up_whatever_the_blocks_and_lists(tmp_path):
    study = null_study(1_500, 60, frequency=0.4)
    effects = 0.5 * study.dosages[7] + 1.0 * (study.dosages[41] == 2)
    settings = study.with_columns(y=study.people["y"] + effects).save(tmp_path / "study")
    (listed := tmp_path / "exclude.txt").write_text("v3\nv40\n")
    whole, cut = (
        gwsieve.scan(**settings, exclude=listed, block_size=size).top_hits for size in (None, 9)
    )
    assert_same_table(cut, whole)
    beyond = cut.set_index("variant_id")["p_beyond_additive"]
    assert beyond["v41"] < 1e-6 < 1e-3 < beyond["v7"]


def test_a_file_of_three_samples_still_gets_its_counts_and_frequencies(scan):
    study = null_study(3, 20)
    table = scan(study)
    assert set(table["status"]) == {"monomorphic", "low_count"}
    np.testing.assert_allclose(table["effect_allele_frequency"], study.dosages.mean(axis=1) / 2)
