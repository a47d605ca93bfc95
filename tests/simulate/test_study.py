import numpy as np
import pandas as pd
import pysam
import pytest
from click.testing import CliRunner

from gwsieve.cli.main import main
from gwsieve.genetic_models import MODELS
from gwsieve.genotypes.packing import unpack
from gwsieve.simulate import study
from gwsieve.simulate.design import StudyDesign


def simulate(folder, flags):
    return CliRunner().invoke(main, ["simulate", "--out", str(folder), *flags.split()])


def read_study(folder):
    traits, truth = (pd.read_csv(folder / f"{name}.tsv", sep="\t") for name in ("traits", "truth"))
    ids = np.loadtxt(folder / "genotypes.bim", str, usecols=1)
    packed = np.fromfile(folder / "genotypes.bed", np.uint8, offset=3).reshape(len(ids), -1)
    return pd.DataFrame(unpack(packed, len(traits)).T, columns=ids), traits, truth


@pytest.mark.parametrize("model", MODELS)
def test_each_trait_gets_its_share_from_the_variant_in_the_truth(tmp_path, monkeypatch, model):
    monkeypatch.setattr(study, "BATCH_VARIANTS", 7)
    simulate(tmp_path, f"--samples 20000 --variants 30 --quantitative 3 --effect {model}=0.1")
    calls, traits, truth = read_study(tmp_path)
    assert sorted(truth["phenotype"]) == ["y1", "y2", "y3"]
    assert truth["variant_id"].is_unique
    for row in truth.itertuples():
        g = calls[row.variant_id]
        term = {
            "additive": g,
            "dominant": g > 0,
            "recessive": g == 2,
            "heterozygote": g == 1,
            "interaction": (g - g.mean()) * (traits["age"] - traits["age"].mean()),
        }[row.model]
        assert traits[row.phenotype].corr(term) == pytest.approx(np.sqrt(0.1), abs=0.025)
        assert traits[row.phenotype].var() == pytest.approx(1, abs=0.04)
        assert row.frequency == pytest.approx(g.mean() / 2, abs=1e-5)


def test_binary_and_survival_traits_have_the_case_rate_and_the_effect(tmp_path):
    flags = "--quantitative 0 --binary 1 --survival 1 --case-rate 0.1 --effect additive=0.2"
    simulate(tmp_path, f"--samples 5000 --variants 20 --pcs 2 {flags}")
    calls, traits, truth = read_study(tmp_path)
    assert " ".join(traits) == "FID IID age sex PC1 PC2 case1 time1 event1"
    assert traits[["case1", "event1"]].mean().tolist() == [0.1, 0.1]
    causal = truth.set_index("phenotype")["variant_id"]
    assert calls.corrwith(traits["case1"]).idxmax() == causal["case1"]
    assert calls.corrwith(traits["event1"]).idxmax() == causal["time1"]
    assert calls.corrwith(traits["time1"]).idxmin() == causal["time1"]


@pytest.mark.parametrize(("spectrum", "median"), [("array", 0.255), ("sequencing", 0.01)])
def test_frequencies_and_missing_calls_are_as_asked(tmp_path, spectrum, median):
    simulate(
        tmp_path, f"--samples 2000 --variants 3000 --frequencies {spectrum} --missing-rate 0.05"
    )
    calls, _, _ = read_study(tmp_path)
    assert calls.mean().median() / 2 == pytest.approx(median, rel=0.2)
    assert calls.isna().to_numpy().mean() == pytest.approx(0.05, rel=0.01)


def test_a_seed_gives_one_study_in_every_format(tmp_path):
    for name in ("bed", "bcf"):
        simulate(
            tmp_path / name, f"--samples 51 --variants 40 --effect dominant=0.1 --format {name}"
        )
    calls, _, _ = read_study(tmp_path / "bed")
    with pysam.VariantFile(tmp_path / "bcf/genotypes.bcf") as file:
        from_bcf = {r.id: [sum(sample["GT"]) for sample in r.samples.values()] for r in file}
    assert from_bcf == calls.to_dict("list")
    assert (tmp_path / "bed/traits.tsv").read_text() == (tmp_path / "bcf/traits.tsv").read_text()


@pytest.mark.parametrize("name", ["traits.tsv", "genotypes.fam"])
def test_existing_files_are_replaced_only_on_request(tmp_path, name):
    (tmp_path / name).write_text("mine")
    refused = simulate(tmp_path, "--variants 5")
    assert (refused.exit_code, (tmp_path / name).read_text()) == (2, "mine")
    assert "--overwrite" in refused.stderr
    assert simulate(tmp_path, "--variants 5 --overwrite").exit_code == 0


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--effect epistatic=0.1", "additive, dominant"),
        ("--effect additive", "MODEL=SHARE"),
        ("--effect additive=much", "much"),
        ("--effect additive=nan", "sum to under 0.75"),
        ("--effect additive=0.5 --effect dominant=0.5", "sum to under 0.75"),
        ("--variants 2 --quantitative 3 --effect additive=0.1", "need 3 variants"),
        ("--missing-rate 1.5", "--missing-rate"),
        ("--missing-rate nan", "--missing-rate"),
        ("--binary 1 --case-rate nan", "--case-rate"),
    ],
)
def test_impossible_studies_are_refused_before_anything_is_written(tmp_path, flags, cause):
    result = simulate(tmp_path, flags)
    assert result.exit_code == 2
    assert cause in result.stderr
    assert not list(tmp_path.iterdir())


def test_families_populations_and_ld_are_as_designed(tmp_path):
    design = StudyDesign(
        samples=1_201, variants=3_000, ld=0.8, populations=2, fst=0.1, siblings=0.5, family_size=2
    )
    bed, traits, _ = study.simulate_study(design, tmp_path)
    people = pd.read_csv(traits, sep="\t")
    calls = unpack(np.fromfile(bed, np.uint8)[3:].reshape(3_000, -1), 1_201)
    first = (people["population"] == "pop1").to_numpy()
    p, q = calls[:, first].mean(axis=1) / 2, calls[:, ~first].mean(axis=1) / 2
    assert np.mean((p - q) ** 2) / np.mean(p * (1 - q) + q * (1 - p)) == pytest.approx(
        0.1, abs=0.015
    )
    centred = calls - 2 * np.where(first, p[:, None], q[:, None])
    centred /= centred.std()
    younger = np.flatnonzero(people["family"].duplicated())
    assert len(younger) == 300
    assert np.mean(centred[:, younger] * centred[:, younger - 1]) == pytest.approx(0.5, abs=0.03)
    assert abs(np.mean(centred[:, younger] * centred[:, younger - 4])) < 0.02
    assert np.mean(centred[1:] * centred[:-1]) > 0.35
