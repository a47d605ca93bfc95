"""`gwsieve sets` and a gene's p-value, from files to the report."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import gwsieve
from gwsieve.cli.main import main
from gwsieve.errors import InputError, RunError
from gwsieve.genotypes.bed import VARIANT_MAJOR
from gwsieve.genotypes.packing import pack
from gwsieve.results.sets import SET_PARTS
from gwsieve.sets.set_test import PARTS
from gwsieve.stages import sets as stage

N, PER_GENE = 1500, 30
IDS = [f"person{sample}" for sample in range(N)]
CHROMOSOMES = ["1", "1", "1", "2", "23"]
GENES = """1 0 30 <b>HIT</b>
1 30 60 NULL
1 15 45 OVERLAP
chr1 60 90 COMMON
1 500 600 EMPTY
2 90 120 TRANS
X 120 150 SEXED
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Five stretches of 30 variants. The first raises y, and so do two hits in the fourth."""
    folder, rng = tmp_path_factory.mktemp("sets"), np.random.default_rng(0)
    male = np.arange(N) % 2 == 0
    frequencies = rng.uniform(0.0005, 0.006, (5, PER_GENE, 1, 1))
    frequencies[2] = 0.2
    alleles = rng.random((5, PER_GENE, N, 2)) < frequencies
    alleles[4, :, male, 1] = alleles[4, :, male, 0]
    calls = alleles.sum(axis=3)
    in_trans = alleles[3, calls[3].mean(axis=1) <= 0.02].any(axis=0).all(axis=1)
    y = 0.8 * calls[0].sum(axis=0) + 3 * in_trans + male + rng.normal(size=N)
    traits = {"IID": IDS, "y": y, "case": 1 * (y > 2), "time": np.exp(-y), "age": rng.random(N)}
    pd.DataFrame(traits | {"sex": 2 - male}).to_csv(folder / "traits.tsv", sep="\t", index=False)
    places = list(enumerate(np.repeat(CHROMOSOMES, PER_GENE), 1))
    (folder / "g.bed").write_bytes(VARIANT_MAJOR + pack(calls.reshape(-1, N)).tobytes())
    (folder / "g.bim").write_text("".join(f"{name} v{at} 0 {at} T C\n" for at, name in places))
    (folder / "g.fam").write_text("".join(f"{name} {name} 0 0 0 -9\n" for name in IDS))
    lines = [
        "##fileformat=VCFv4.2",
        "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT " + " ".join(IDS),
    ]
    for (at, name), row in zip(places[:120], alleles.reshape(-1, N, 2) * 1, strict=False):
        lines.append(f"{name} {at} v{at} C T . . . GT " + " ".join(f"{a}|{b}" for a, b in row))
    (folder / "g.vcf").write_text("\n".join([*lines, ""]).replace(" ", "\t"))
    (folder / "genes.bed").write_text(GENES)
    return folder, calls, in_trans


def usual(study, **changes):
    folder = study[0]
    settings = {"bfile": folder / "g", "pheno": folder / "traits.tsv", "pheno_name": "y"}
    settings |= {
        "covar_name": "age,sex",
        "genes": folder / "genes.bed",
        "threads": 1,
        "unrelated": True,
    }
    return {name: value for name, value in (settings | changes).items() if value is not None}


def by_set(study, **changes):
    return gwsieve.scan_sets(**usual(study, **changes)).table.set_index("set_id")


@pytest.fixture(scope="module")
def whole(study):
    return by_set(study)


def test_results_name_every_part():
    assert tuple(PARTS) == SET_PARTS


def test_every_gene_has_a_row_with_its_counts_or_a_status(study, whole):
    calls = study[1].reshape(-1, N)
    assert whole["status"].to_dict() == {
        **dict.fromkeys(["<b>HIT</b>", "NULL", "OVERLAP", "TRANS", "SEXED"], "ok"),
        **{"COMMON": "no_rare_variants", "EMPTY": "no_variants"},
    }
    assert whole.loc["OVERLAP", "n_carriers"] == calls[15:45].any(axis=0).sum()
    assert whole.loc["<b>HIT</b>", "p_value"] < 1e-20
    assert whole.loc["<b>HIT</b>", "ci_lower"] < 0.8 < whole.loc["<b>HIT</b>", "ci_upper"]
    assert whole.loc[["NULL", "SEXED"], "p_value"].min() > 0.01
    assert whole.loc["TRANS", "best_part"] == "two_hits"


def test_sets_that_span_blocks_or_are_named_give_the_same_rows(study, whole):
    pd.testing.assert_frame_equal(by_set(study, block_size=4).loc[whole.index], whole)
    pd.testing.assert_frame_equal(
        by_set(study, gene="overlap"), whole.loc[["OVERLAP"]], check_dtype=False
    )
    assert by_set(study, region="2").index.tolist() == ["TRANS"]


def test_phased_calls_give_exactly_the_carriers_in_trans(study, whole):
    phased = by_set(study, bfile=None, vcf=study[0] / "g.vcf")
    assert phased.loc["TRANS", "n_two_hits"] == study[2].sum() < whole.loc["TRANS", "n_two_hits"]
    assert phased.loc["TRANS", "p_skat"] == pytest.approx(whole.loc["TRANS", "p_skat"])


@pytest.mark.parametrize(
    "trait", [{"pheno_name": "case,y"}, {"pheno_name": None, "time": "time", "event": "case"}]
)
def test_binary_and_survival_traits_find_the_gene(study, trait):
    hits = gwsieve.scan_sets(**usual(study, **trait)).top_hits
    assert hits.loc[0, "set_id"] == "<b>HIT</b>"
    assert hits.loc[0, "ci_lower"] > 0
    assert 0 < hits.loc[0, "n_case_carriers"] < hits.loc[0, "n_carriers"]


def test_regenie_files_give_a_row_for_each_mask_and_count_the_unknown(study, whole, tmp_path):
    names = [f"v{at}" for at in range(31, 61)]
    files = {
        "set_list": f"NULL 1 31 {','.join(names)},absent\nLOST 3 5 gone\n",
        "anno_file": "".join(f"{v} NULL {'LoF' if v < 'v40' else 'other'}\n" for v in names),
        "mask_def": "lof LoF\nboth LoF,other,NULL,splice\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    settings = usual(study, genes=None, block_size=7, **{name: tmp_path / name for name in files})
    result = gwsieve.scan_sets(**settings)
    table = result.table.set_index(["set_id", "mask"])
    assert table["status"].tolist() == ["ok", "ok", "no_variants", "no_variants"]
    assert table.loc[("NULL", "both"), "p_value"] == pytest.approx(whole.loc["NULL", "p_value"])
    assert table.loc[("NULL", "lof"), "n_variants"] == study[1][1, :9].any(axis=1).sum()
    counts = {"unknown_variants": 2, "unannotated_variants": 2, "unknown_annotations": 1}
    assert counts.items() <= result.record.left_out.items()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"genes": None}, "Say which sets to test"),
        ({"method": "split"}, "Unknown setting 'method'"),
        ({"gene": "NUL"}, "No gene is named 'NUL'"),
        ({"genes": None, "build": "GRCh38"}, "No gene holds a selected variant"),
        ({"anno_file": __file__}, "Masks need all three"),
    ],
)
def test_unclear_sets_are_refused(study, changes, message):
    with pytest.raises(InputError, match=message):
        by_set(study, **changes)


def test_interrupted_run_continues_to_the_same_table(study, whole, tmp_path, monkeypatch):
    calls, original = [], stage.test_sets

    def failing(state, task):
        calls.append(task.sets.table["set_id"][0].as_py())
        if calls[-1] == "SEXED" and calls.count("SEXED") == 1:
            raise RunError("interrupted")
        return original(state, task)

    monkeypatch.setattr(stage, "test_sets", failing)
    with pytest.raises(RunError):
        by_set(study, out=tmp_path, block_size=10)
    resumed = by_set(study, out=tmp_path, block_size=10)
    pd.testing.assert_frame_equal(resumed.loc[whole.index], whole)
    assert calls.count("<b>HIT</b>") == 1


def test_a_cluster_gives_the_same_table(study, whole):
    from distributed import Client

    with Client(processes=False, n_workers=1, protocol="inproc", dashboard_address=None) as client:
        pd.testing.assert_frame_equal(by_set(study, client=client, threads=None), whole)


def command(name, settings):
    flags = [
        f"--{key.replace('_', '-')}" + f"={value}" * (value is not True)
        for key, value in settings.items()
    ]
    done = CliRunner().invoke(main, [name, *flags], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return " ".join(done.output.split())


def test_command_prints_its_finding_and_writes_a_folder_that_opens(study, tmp_path):
    assert "the strongest is <b>HIT</b>" in command("sets", usual(study, out=tmp_path))
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;HIT" in page
    assert "<b>HIT" not in page
    assert not any("person" in path.read_text() for path in tmp_path.glob("*.tsv"))
    result = gwsieve.read_results(tmp_path)
    assert result.record.command.startswith("gwsieve sets ")
    leading = result.variants.query("rank == 1")
    assert leading["minor_allele_count"].sum() == study[1][0].sum()
    assert result.plot_manhattan().get_ylabel() == "−log₁₀ p"
    assert CliRunner().invoke(main, ["report", str(tmp_path)]).exit_code == 0
    assert (tmp_path / "report.html").read_text() == page
    with pytest.raises(InputError, match="made by gwsieve sets"):
        gwsieve.scan(**usual(study, out=tmp_path))


def test_scan_gives_each_named_gene_a_p_value(study, tmp_path):
    printed = command("scan", usual(study, gene="<b>HIT</b>,NULL,EMPTY,SEXED", out=tmp_path))
    result = gwsieve.read_results(tmp_path)
    genes, table = result.genes.set_index("gene"), result.table.dropna(subset="p_value")
    p_values = table.query("position <= 30")["p_value"]
    assert genes.loc["<b>HIT</b>", "n_variants"] == len(p_values)
    assert p_values.min() < genes.iloc[0]["p_value"] < 1.05 * len(p_values) * p_values.min()
    assert genes.loc[["NULL", "SEXED"], "p_value"].min() > 0.01
    assert genes.loc["EMPTY", "n_variants"] == 0
    assert "EMPTY has no tested variant" in printed
    assert "EMPTY has no tested variant" in (tmp_path / "report.html").read_text()


def test_relatives_are_allowed_for_by_default(tmp_path):
    families = {"siblings": 1, "family-size": 10, "heritability": 0.8, "causal-on": "odd"}
    command(
        "simulate", {"samples": 800, "variants": 3000, "chromosomes": 6, "out": tmp_path} | families
    )
    bim = pd.read_csv(tmp_path / "genotypes.bim", sep=r"\s+", header=None)
    even = bim[bim[0] % 2 == 0].to_numpy()[::3]
    (tmp_path / "sets").write_text("".join(f"{v[1]} {v[0]} {v[3]} {v[1]}\n" for v in even))
    settings = {"bfile": tmp_path / "genotypes", "pheno": tmp_path / "traits.tsv", "threads": 1}
    settings |= {"pheno_name": "y1", "covar_name": "age,sex", "set_list": tmp_path / "sets"}
    mixed, plain = (gwsieve.scan_sets(**settings, max_maf=0.5, unrelated=u) for u in (False, True))
    assert mixed.record.traits[0].heritability > 0.3
    assert mixed.record.traits[0].lambda_gc < 1.2 < 1.8 < plain.record.traits[0].lambda_gc
