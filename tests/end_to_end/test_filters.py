import json

import numpy as np
import pytest
from end_to_end.studies import assert_same_table, null_study

some_formats = pytest.mark.parametrize("form", ["bed", "vcf", "vcf.gz", "bcf", "pgen", "bgen"])


def write_list(path, names):
    path.write_text("".join(f"{name}\n" for name in names))
    return path


@some_formats
def test_a_region_has_both_its_ends_in_any_spelling_of_the_chromosome(scan, form):
    study = null_study(100, 20).with_variant_columns(chromosome=np.repeat(["1", "2"], 10))
    table = scan(study, form, region=["chr1:3,000-5,000", "1:5000-6999", "2:20000-90000"])
    assert_same_table(table, scan(study, form).iloc[[2, 3, 4, 5, 19]])


@some_formats
def test_a_gene_selects_its_span_and_flanks(scan, form):
    positions = [45_409_047, 45_409_048, 45_412_650, 45_412_651, 45_412_652]
    study = null_study(100, 5).with_variant_columns(chromosome="19", position=positions)
    for flank, expected in {0: positions[1:3], 1: positions[:4]}.items():
        table = scan(study, form, gene="APOE", build="hg19", flank=flank)
        assert table["position"].tolist() == expected


@some_formats
def test_keep_and_remove_equal_a_file_of_those_people(scan, tmp_path, form):
    study = null_study(301, 10, missing_rate=0.02)
    keep = write_list(tmp_path / "keep", study.people["IID"][:250])
    remove = write_list(tmp_path / "remove", study.people["IID"][:49])
    table = scan(study, form, keep=keep, remove=remove, covar_name="age")
    assert_same_table(table, scan(study.of_samples(np.s_[49:250]), form, covar_name="age"))


@some_formats
def test_extract_and_exclude_select_rows_and_count_the_others(scan, tmp_path, form):
    study = null_study(100, 10)
    extract = write_list(tmp_path / "extract", ["v8", "v1", "v4", "absent"])
    exclude = write_list(tmp_path / "exclude", ["v4"])
    table = scan(study, form, extract=extract, exclude=exclude, out=tmp_path / "out")
    assert_same_table(table, scan(study, form).iloc[[1, 8]])
    left_out = json.loads((tmp_path / "out/run.json").read_text())["left_out"]
    assert left_out == {"extract": 7, "exclude": 1}


@pytest.mark.parametrize("form", ["bed", "ds.vcf"])
@pytest.mark.parametrize("method", ["crossfit", "split"])
@pytest.mark.parametrize(
    ("settings", "failing"),
    [
        ({}, {"v0": "low_count", "v5": "high_missing"}),
        ({"mac": 0, "geno": 1}, {}),
        ({"mac": 20, "geno": 1}, dict.fromkeys(["v0", "v1", "v2"], "low_count")),
        ({"maf": 0.05, "geno": 1}, dict.fromkeys(["v0", "v1", "v2"], "low_count")),
        ({"mac": 0, "geno": 0.05}, dict.fromkeys(["v4", "v5"], "high_missing")),
    ],
)
def test_variants_exactly_at_a_limit_pass(scan, form, method, settings, failing):
    study = null_study(200, 6, frequency=0.4)
    for variant, count in enumerate([4, 5, 19, 20]):
        carriers = np.arange(200) < count
        study.dosages[variant] = 2 - carriers if variant > 1 else carriers
    study.dosages[4, :20] = study.dosages[5, :21] = np.nan
    table = scan(study, form, method=method, **settings).set_index("variant_id")
    assert table["status"][table["status"] != "ok"].to_dict() == failing
    assert (table["p_value"].isna() == (table["status"] != "ok")).all()


def test_min_info_leaves_out_poorly_imputed_dosages(scan):
    study = null_study(1_000, 2, frequency=0.5)
    study.dosages[:] = 1 + (study.dosages - 1) * [[0.95], [0.5]]
    table = scan(study, "ds.vcf", min_info=0.3)
    assert table["status"].tolist() == ["ok", "low_info"]
    np.testing.assert_allclose(table["info"], [0.95**2, 0.5**2], rtol=0.1)


def test_lists_of_variants_add_up_and_match_any_part_of_an_id(scan, tmp_path):
    study = null_study(100, 4).with_variant_columns(variant_id=["a;b", "c", "d;e", "f"])
    lists = [tmp_path / "one", tmp_path / "two"]
    lists[0].write_text("b")
    lists[1].write_text("c\nd;e")
    assert scan(study, exclude=lists)["variant_id"].tolist() == ["f"]
    assert scan(study, extract=lists)["variant_id"].tolist() == ["a;b", "c", "d;e"]
