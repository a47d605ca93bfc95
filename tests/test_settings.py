"""One declaration of the settings serves flags, TOML, keywords and the reference page."""

import inspect
from pathlib import Path

import pytest
from write_settings_page import KEYWORDS, PAGE, keywords_module, settings_page

import gwsieve
from gwsieve.errors import InputError
from gwsieve.settings import make_settings

ROOT = Path(__file__).parents[1]


def test_values_may_be_written_as_people_write_them():
    settings = make_settings({"vcf": Path("a,b.vcf"), "covar_name": "age, sex", "build": "grch38"})
    assert (settings.vcf, settings.covar_name) == (("a,b.vcf",), ("age", "sex"))
    assert settings.build == "GRCh38"


def test_keywords_win_over_the_file(tmp_path):
    (config := tmp_path / "run.toml").write_text('pheno-name = ["a"]\nmac = 20\ntop = 3\n')
    settings = make_settings({"mac": 0, "top": None}, config)
    assert (settings.pheno_name, settings.mac, settings.top) == (("a",), 0, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("phenoname = 'a'", "Unknown setting 'phenoname' in .*run.toml. Did you mean 'pheno_name'"),
        ("maf = 0.7", "--maf cannot be 0.7"),
        ("maf = nan", "--maf cannot be nan"),
        ("method = 'linear'", "--method cannot be 'linear'. Choose from crossfit, split"),
        ("top = ", "Cannot read the settings in .*run.toml"),
    ],
)
def test_bad_settings_are_named(tmp_path, text, message):
    (config := tmp_path / "run.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        make_settings({}, config)


def test_paper_config_holds_the_published_workflow():
    settings = make_settings({}, ROOT / "configs" / "paper.toml")
    assert (settings.transform, settings.method) == ("log", "split")
    assert (settings.gene, settings.top) == (("APOE",), 10)


def test_reference_page_is_current():
    assert PAGE.read_text() == settings_page(), "Run scripts/write_settings_page.py."
    assert KEYWORDS.read_text() == keywords_module(), "Run scripts/write_settings_page.py."


def test_help_on_scan_shows_each_setting():
    assert inspect.signature(gwsieve.scan).parameters["mac"].default == 5
    assert "mac : N\n    Least minor allele count." in gwsieve.scan.__doc__


@pytest.mark.parametrize("name", gwsieve.__all__)
def test_every_public_signature_can_be_inspected(name):
    """Editors and reticulate do so, and it evaluates annotations that may name the unimported."""
    public = getattr(gwsieve, name)
    members = inspect.getmembers(public, inspect.isfunction) if inspect.isclass(public) else []
    for function in [public] if inspect.isfunction(public) else dict(members).values():
        assert "ForwardRef" not in str(inspect.signature(function))
