"""Bad input exits 2 with one message that names the cause, and leaves no results."""

import shutil
from pathlib import Path

import pytest
from end_to_end.studies import null_study

BGZF_END_MARKER = 28


@pytest.fixture(scope="module")
def study():
    """Several BGZF blocks long."""
    return null_study(200, 400)


@pytest.fixture
def refused(shell, tmp_path):
    def run(settings, *causes):
        result = shell("scan", **settings, out=tmp_path / "out")
        assert result.exit_code == 2
        logs, _, message = result.stderr.rpartition("Error: ")
        assert "Error" not in logs
        assert "Traceback" not in result.output
        assert [cause for cause in causes if cause not in message] == [], message
        assert not (tmp_path / "out/results.parquet").exists()

    return run


def cut(path, end):
    Path(path).write_bytes(Path(path).read_bytes()[:end])


@pytest.mark.parametrize("form", ["bed", "vcf", "vcf.gz", "bcf", "pgen", "bgen"])
def test_a_truncated_file(study, refused, tmp_path, form):
    settings = study.save(tmp_path / "x", form)
    cut(tmp_path / f"x.{form}", -300)
    refused(settings, f"x.{form}")


@pytest.mark.parametrize("form", ["vcf.gz", "bcf"])
def test_a_bgzip_file_cut_between_blocks(study, refused, tmp_path, form):
    settings = study.save(tmp_path / "x", form)
    cut(settings["vcf"], -BGZF_END_MARKER)
    refused(settings, f"x.{form}", "truncated")


def test_an_index_of_another_version_of_the_file(study, refused, tmp_path):
    settings = study.save(tmp_path / "x", "vcf.gz")
    study.of_samples(slice(150)).save(tmp_path / "old", "vcf.gz")
    shutil.copy(tmp_path / "old.vcf.gz.tbi", tmp_path / "x.vcf.gz.tbi")
    refused(settings | {"region": "1:300000-400000"}, "index")


def test_a_sample_file_that_contradicts_the_bgen(study, refused, tmp_path):
    rows = "".join(f"{iid} {iid} 0\n" for iid in study.people["IID"][::-1])
    (tmp_path / "x.sample").write_text(f"ID_1 ID_2 missing\n0 0 0\n{rows}")
    settings = study.save(tmp_path / "x", "bgen") | {"sample": tmp_path / "x.sample"}
    refused(settings, "x.sample", "x.bgen")


def test_a_bim_one_line_short(study, refused, tmp_path):
    settings = study.save(tmp_path / "x")
    bim = tmp_path / "x.bim"
    bim.write_text("".join(bim.read_text().splitlines(keepends=True)[:-1]))
    refused(settings, "x.bim", "399")


@pytest.mark.parametrize("name", ["x.bed", "x.bim", "x.fam", "x.vcf", "x.tsv"])
def test_a_missing_file(study, refused, tmp_path, name):
    settings = study.save(tmp_path / "x", "vcf" if name == "x.vcf" else "bed")
    (tmp_path / name).unlink()
    refused(settings, name)


@pytest.mark.parametrize("flag", ["pheno_name", "covar_name"])
def test_an_unknown_column(study, refused, tmp_path, flag):
    refused(study.save(tmp_path / "x") | {flag: "height"}, "height", "x.tsv", "age")


def test_no_samples_in_common(study, refused, tmp_path):
    settings = study.with_columns(IID="F1_" + study.people["IID"]).save(tmp_path / "x", "vcf")
    settings["pheno"] = study.save(tmp_path / "other")["pheno"]
    refused(settings, "other.tsv", "F1_s0", "s1")


@pytest.mark.parametrize("place", ["pheno", "bfile", "vcf"])
def test_a_repeated_sample_id(study, refused, tmp_path, place):
    form = "vcf" if place == "vcf" else "bed"
    repeated = study.with_columns(IID=study.people["IID"].replace("s18", "s17"))
    settings = study.save(tmp_path / "x", form)
    settings[place] = repeated.save(tmp_path / "twice", form)[place]
    refused(settings, "s17", "twice.")


@pytest.mark.parametrize("value", [0, -1.5])
def test_the_log_of_a_value_that_is_not_positive(study, refused, tmp_path, value):
    y = study.people["y"].abs().mask(study.people.index == 5, value)
    refused(study.with_columns(y=y).save(tmp_path / "x") | {"transform": "log"}, "log", str(value))


def test_a_decimal_comma_in_a_tab_separated_table(study, refused, tmp_path):
    y = study.people["y"].astype(str).mask(study.people.index == 5, "12,5")
    refused(study.with_columns(y=y).save(tmp_path / "x"), "x.tsv", "line 7", "12,5")


@pytest.mark.parametrize("form", ["bed", "vcf", "vcf.gz", "bcf", "pgen", "bgen"])
@pytest.mark.parametrize("region", ["2", "17:1-999"])
def test_an_empty_region_shows_the_chromosomes_there_are(study, refused, tmp_path, form, region):
    settings = study.with_variant_columns(chromosome="chr17").save(tmp_path / "x", form)
    refused(settings | {"region": region}, "variant", "chr17")


def test_a_refused_command_runs_in_the_same_folder_once_corrected(study, refused, shell, tmp_path):
    settings = study.save(tmp_path / "x") | {"no_report": True}
    refused(settings | {"pheno_name": "height"})
    refused(settings | {"region": "2"})
    assert shell("scan", **settings, out=tmp_path / "out").exit_code == 0


def test_bad_input_with_overwrite_keeps_the_finished_run(study, shell, tmp_path):
    settings = study.save(tmp_path / "x") | {"no_report": True, "out": tmp_path / "out"}
    shell("scan", **settings)
    finished = (tmp_path / "out/results.parquet").read_bytes()
    assert shell("scan", **settings, covar_name="height", overwrite=True).exit_code == 2
    assert (tmp_path / "out/results.parquet").read_bytes() == finished
