"""Chromosomes are told by what is declared, their names and their calls, in any species."""

import gzip
import json
from dataclasses import replace

import numpy as np
import pytest
from end_to_end.studies import assert_same_table, null_study

import gwsieve

EACH = 12


def species(names, n_samples=400, male_share=0.3, inbred=False):
    """`names` maps each chromosome's name in the file to what it is: A, X, Y, Z, W or MT."""
    study = null_study(n_samples, EACH * len(names), frequency=0.35)
    male = np.arange(n_samples) < male_share * n_samples
    kinds = np.repeat(list(names.values()), EACH)
    single = 2.0 * np.random.default_rng(1).binomial(1, 0.35, study.dosages.shape)
    for row, kind in enumerate(kinds):
        haploid = {"A": inbred, "X": male, "Z": ~male}.get(kind, True)
        study.dosages[row] = np.where(haploid, single[row], study.dosages[row])
        study.dosages[row, {"Y": ~male, "W": male}.get(kind, [])] = np.nan
    study = study.with_columns(sex=2 - male, y=study.people["y"] + 3 * male)
    return study.with_variant_columns(chromosome=np.repeat(list(names), EACH))


def autosomes(last, first=1):
    return {str(number): "A" for number in range(first, last + 1)}


@pytest.fixture
def aliases(tmp_path):
    def run(study, form="bed", **settings):
        settings |= study.save(tmp_path / "g", form)
        table = gwsieve.scan(**settings, out=tmp_path / "o", no_report=True, overwrite=True).table
        found = json.loads((tmp_path / "o" / "run.json").read_text())["chromosome_aliases"]
        return {name: alias for name, alias in found.items() if name in set(table["chromosome"])}

    return run


@pytest.mark.parametrize("form", ["bed", "vcf.gz", "bgen"])
@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (
            autosomes(29) | {"30": "X", "31": "Y", "32": "A", "33": "MT"},
            {"30": "X", "31": "Y", "33": "haploid"},
        ),
        (autosomes(26) | {"X": "X"}, {}),
        (autosomes(19) | {"20": "X"}, {"20": "X"}),
        (autosomes(28, 20) | {"29": "Z", "30": "W"}, {"29": "Z", "30": "W"}),
        ({"NC_037356.1": "A", "NC_037357.1": "X", "NW_1.1": "A"}, {"NC_037357.1": "X"}),
        ({"1": "A", "X": "Z"}, {"X": "Z"}),
        (autosomes(24, 23), {}),
        ({"22": "A", "23": "X", "24": "Y", "26": "MT"}, {"23": "X", "24": "Y", "26": "MT"}),
    ],
    ids=["cattle", "sheep", "mouse", "chicken", "refseq", "bird as x", "23 and 24", "human"],
)
def test_names_and_calls_settle_the_chromosomes(aliases, names, expected, form):
    assert aliases(species(names), form, block_size=30) == expected


def test_five_bulls_are_enough_and_inbred_lines_show_nothing(aliases):
    assert aliases(species(autosomes(29, 27) | {"30": "X"}, male_share=0.0125)) == {"30": "X"}
    assert aliases(species(autosomes(24, 20), inbred=True)) == {}


def test_x_shows_without_sex_beside_other_chromosomes(aliases):
    study = species(autosomes(29, 25) | {"30": "X"})
    assert aliases(replace(study, people=study.people.drop(columns="sex"))) == {"30": "X"}


def test_a_declared_number_of_autosomes_settles_what_calls_cannot(aliases, tmp_path):
    study = species({"23": "A", "30": "X"}, inbred=True)
    assert aliases(study, chr_set=29) == {"30": "X"}
    settings = study.save(tmp_path / "g", "pgen")
    pvar = tmp_path / "g.pvar"
    pvar.write_text("##chrSet=<ID=1,autosomePairCt=29,X,Y,XY,M>\n" + pvar.read_text())
    assert set(gwsieve.scan(**settings, region="X").table["chromosome"]) == {"30"}


@pytest.mark.parametrize("name", ["30", "Z", "NC_000023.11"])
def test_a_sex_chromosome_gives_the_same_results_under_any_name(scan, name):
    on_x = species({"1": "A", "X": "X"})
    other = on_x.with_variant_columns(chromosome=np.repeat(["1", name], EACH))
    if name == "Z":
        other = other.with_columns(sex=3 - other.people["sex"])
    assert_same_table(*(scan(study).drop(columns="chromosome") for study in (on_x, other)))


@pytest.mark.parametrize(
    ("names", "region", "expected"),
    [
        ({"23": "A", "X": "X"}, "23", "23"),
        ({"23": "A", "X": "X"}, "X", "X"),
        ({"22": "A", "23": "X"}, "X", "23"),
        ({"22": "A", "chrX": "X"}, "23", "chrX"),
    ],
)
def test_a_region_on_23_is_x_only_where_x_is_23(scan, names, region, expected):
    assert set(scan(species(names), region=region)["chromosome"]) == {expected}


def with_bare_dosages(study, prefix, halved):
    """Save a VCF of DS alone, with the `halved` genotypes on a scale of 0 to 1."""
    settings = study.save(prefix, "vcf")
    lines = prefix.with_suffix(".vcf").read_text().splitlines()
    dosages = np.where(halved, study.dosages / 2, study.dosages)
    for number, row in enumerate(dosages, len(lines) - len(dosages)):
        lines[number] = "\t".join([*lines[number].split("\t")[:8], "DS", *map(str, row)])
    prefix.with_suffix(".vcf").write_text("\n".join(lines).replace("ID=GT", "ID=DS") + "\n")
    return settings


@pytest.mark.parametrize("is_halved", [True, False])
def test_haploid_dosages_without_gt_are_doubled_where_they_end_at_one(scan, tmp_path, is_halved):
    study = species({"1": "A", "PAR": "A", "X": "X", "MT": "MT"})
    study = study.of_variants(np.r_[: EACH + 2, 2 * EACH : 4 * EACH])
    chromosome = study.variants["chromosome"].to_numpy()[:, None]
    haploid = (chromosome == "MT") | ((chromosome == "X") & (study.people["sex"] == 1).to_numpy())
    study = study.with_variant_columns(chromosome=study.variants["chromosome"].replace("PAR", "X"))
    settings = with_bare_dosages(study, tmp_path / "bare", haploid & is_halved)
    assert_same_table(gwsieve.scan(**settings).table, scan(study))


def test_dosages_on_x_without_gt_or_sex_are_refused(tmp_path):
    study = species({"X": "X"})
    settings = with_bare_dosages(study, tmp_path / "bare", (study.people["sex"] == 1).to_numpy())
    with pytest.raises(gwsieve.InputError, match=r"without GT.* sex is unknown"):
        gwsieve.scan(**settings | {"pheno": study.people.drop(columns="sex")})


def test_snp_doubles_dosages_without_gt_too_and_takes_part_of_an_id(tmp_path):
    study = species({"X": "X"})
    study.variants.loc[0, "variant_id"] = "rs1;rs2"
    male = (study.people["sex"] == 1).to_numpy()
    vcf = with_bare_dosages(study, tmp_path / "bare", male)["vcf"]
    flags = {"time": "age", "event": "ended"}
    people = study.people.assign(ended=1)
    expected = gwsieve.survival_test(people.assign(rs2=study.dosages[0]), test="rs2", **flags)
    assert gwsieve.survival_test(people, snp="rs2", vcf=vcf, **flags).pvalue == expected.pvalue


def test_chromosomes_are_found_past_the_start_of_an_ordinary_gzip(tmp_path, monkeypatch):
    monkeypatch.setattr("gwsieve.genotypes.vcf.block.WINDOW_BYTES", 2**15)
    settings = species(autosomes(29, 25) | {"30": "X"}).save(tmp_path / "g", "vcf")
    path = tmp_path / "g.vcf"
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert gwsieve.scan(**settings).record.chromosome_aliases == {"30": "X"}
