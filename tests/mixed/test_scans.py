"""Scans of a small cohort of sibs from two populations."""

import json
import stat
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats
from validation import families

import gwsieve
from gwsieve.errors import InputError
from gwsieve.genotypes.packing import pack
from gwsieve.genotypes.protocol import VARIANT_SCHEMA, Batch
from gwsieve.simulate.writers import write_bed, write_vcf
from gwsieve.stages import relatives
from gwsieve.stages.model_file import load_model, remember_fit, write_model

N = 600


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(0)
    genomes = families.sibships(rng, 1, N, 6, fst=0.05)
    keep = np.flatnonzero(genomes.chromosomes <= 4)[::2]
    genomes = replace(
        genomes, background=genomes.background[keep], chromosomes=genomes.chromosomes[keep]
    )
    liability = families.liability(rng, genomes, 0.5, ancestry=0.15)
    table = families.trait_table(rng, genomes, [liability], "quantitative")
    table["y1"] = np.where(np.arange(N) % 9, liability > 0.3, np.nan)
    genomes.background[rng.random(genomes.background.shape) < 0.01] = np.nan
    return genomes, table


def save(path, cohort, variants=slice(None), samples=slice(None), names=None, swap=False):
    genomes, table = cohort
    places = np.arange(len(genomes.chromosomes))
    names = genomes.chromosomes.astype(str) if names is None else names
    alleles = np.full((len(places), 2), ["G", "A"] if swap else ["A", "G"]).T
    columns = [names, 400_000 * (1 + places % 250), [f"v{k}" for k in places], *alleles]
    sites = pa.table(columns, schema=VARIANT_SCHEMA).take(places[variants])
    calls = genomes.background[variants][:, samples]
    batch, ids = (
        Batch(sites, pack(2 - calls if swap else calls)),
        list(table["IID"].values[samples]),
    )
    if path.suffix:
        write_vcf(path, ids, [batch])
    else:
        write_bed(path, ids, [batch], genomes.sex[samples])
    return path


@pytest.fixture(scope="module")
def whole(cohort, tmp_path_factory):
    return save(tmp_path_factory.mktemp("sibs") / "all", cohort)


@pytest.fixture(scope="module")
def scan(cohort):
    usual = {"pheno": cohort[1], "pheno_name": "y0", "covar_name": "sex", "threshold": 1e-30}
    return lambda **settings: gwsieve.scan(**usual | settings)


@pytest.fixture(scope="module")
def default(scan, whole):
    return scan(bfile=whole)


def null_mean(table):
    return stats.chi2.isf(table.query("chromosome in ['2', '4']")["p_additive"].dropna(), 1).mean()


def assert_same_rows(found, expected, tolerance=1e-4):
    expected = expected.set_index("variant_id").loc[found["variant_id"]]
    np.testing.assert_allclose(found["neg_log10_p"], expected["neg_log10_p"], 0, tolerance)


def test_relatives_and_structure_inflate_only_an_unrelated_scan(scan, whole, default):
    unrelated = scan(bfile=whole, unrelated=True)
    assert null_mean(unrelated.table) > 2.5
    assert null_mean(default.table) == pytest.approx(1, abs=0.25)
    assert 0.3 < default.record.traits[0].heritability < 0.8
    assert unrelated.record.traits[0].heritability is None


def test_rows_depend_on_no_selection_format_order_or_other_trait(
    scan, whole, cohort, default, tmp_path
):
    assert_same_rows(scan(bfile=whole, region="2:1-30000000", threads=1).table, default.table, 1e-6)
    names = np.char.add("chr", cohort[0].chromosomes.astype(str))
    backwards = slice(None, None, -1)
    vcf = save(tmp_path / "g.vcf.gz", cohort, samples=backwards, names=names, swap=True)
    both = scan(vcf=vcf, pheno_name="y1,y0", block_size=77).table
    assert_same_rows(both.query("phenotype == 'y0'"), default.table)
    alone = scan(bfile=whole, pheno_name="y1").table
    assert_same_rows(alone, both.query("phenotype == 'y1'"), 1e-3)
    assert null_mean(alone) == pytest.approx(1, abs=0.25)


def test_one_chromosome_of_relatives_needs_a_background(scan, cohort, default, tmp_path):
    chromosomes = cohort[0].chromosomes
    second = save(tmp_path / "second", cohort, chromosomes == 2)
    with pytest.raises(InputError, match=r"relatives.*--background.*--unrelated"):
        scan(bfile=second)
    assert null_mean(scan(bfile=second, unrelated=True).table) > 2.5
    rest = save(tmp_path / "rest.bcf", cohort, chromosomes != 2)
    assert_same_rows(scan(bfile=second, background=[rest, second]).table, default.table)
    fewer = save(tmp_path / "fewer", cohort, samples=slice(3, None))
    with pytest.raises(InputError, match="3 of the 600 analysed samples are not in the background"):
        scan(bfile=second, background=fewer)


def test_one_chromosome_of_unrelated_people_goes_on_with_a_caveat(scan, cohort, tmp_path):
    second = save(tmp_path / "second", cohort, cohort[0].chromosomes == 2, slice(None, None, 12))
    result = scan(bfile=second, out=tmp_path / "out")
    assert any("only the covariates adjust for ancestry" in line for line in result.findings())
    assert "only the covariates adjust for ancestry" in (tmp_path / "out/report.html").read_text()
    with pytest.raises(InputError, match="--pcs needs markers from across the genome"):
        scan(bfile=second, pcs=2)


def test_a_kept_model_serves_one_chromosome_and_no_other_inputs(
    scan, whole, cohort, default, tmp_path
):
    model, second = (
        tmp_path / "model",
        save(tmp_path / "second", cohort, cohort[0].chromosomes == 2),
    )
    scan(bfile=whole, region="1", model=model)
    assert stat.S_IMODE(model.stat().st_mode) == 0o600
    assert_same_rows(scan(bfile=second, model=model).table, default.table, 1e-6)
    changed = cohort[1].assign(y0=cohort[1]["y0"].where(cohort[1].index > 0, 0.5))
    for other in {"pheno": changed}, {"covar_name": []}, {"seed": 1}, {"pcs": 1}:
        with pytest.raises(InputError, match="holds no model for 'y0'"):
            scan(bfile=second, model=model, **other)
    with pytest.raises(InputError, match="other background genotypes"):
        scan(bfile=second, model=model, background=second)
    with pytest.raises(InputError, match="outside --out"):
        scan(bfile=whole, model=tmp_path / "out/model", out=tmp_path / "out")
    with pytest.raises(InputError, match="is not a model"):
        scan(bfile=whole, model=f"{second}.fam")
    model.write_bytes(model.read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        scan(bfile=second, model=model)


def test_a_model_from_before_the_widening_still_serves(scan, whole, default, tmp_path):
    scan(bfile=whole, region="1", model=tmp_path / "model")
    stored = load_model(tmp_path / "model")
    older = {
        key: vars(fit) | {"model": {k: v for k, v in vars(fit.model).items() if k != "widenings"}}
        for key, fit in stored.fits.items()
    }
    write_model(tmp_path / "older", replace(stored, fits=older))
    table = scan(bfile=whole, model=tmp_path / "older").table
    np.testing.assert_allclose(table["beta"], default.table["beta"], 0.05)


def test_an_interrupted_run_keeps_its_fit_masked(scan, whole, default, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("gwsieve.stages.variants.scan_block", interrupt)
        scan(bfile=whole, out=tmp_path)
    (saved,) = (path for path in tmp_path.rglob("*.private") if "mixed" in str(path))
    assert b"NUMPY" not in saved.read_bytes()
    monkeypatch.setattr(relatives, "load_markers", interrupt)
    pd.testing.assert_frame_equal(scan(bfile=whole, out=tmp_path).table, default.table)
    assert json.loads((tmp_path / "run.json").read_text())["n_background_markers"] > 900
    assert "heritability" in (tmp_path / "report.html").read_text()


def test_a_run_that_saved_some_of_a_groups_fits_makes_the_rest(scan, whole, tmp_path, monkeypatch):
    def interrupt_second(run, step, *rest):
        if step != "mixed-0":
            raise KeyboardInterrupt
        return remember_fit(run, step, *rest)

    both = {"bfile": whole, "pheno_name": "y0,y1", "region": "2"}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(relatives, "remember_fit", interrupt_second)
        scan(out=tmp_path, **both)
    assert sum("mixed" in str(path) for path in tmp_path.rglob("*.private")) == 1
    continued = scan(out=tmp_path, **both).table
    pd.testing.assert_frame_equal(continued, scan(**both).table, check_exact=True)


def test_a_cluster_gives_the_same_table(scan, whole, monkeypatch):
    from distributed import Client

    monkeypatch.setattr("gwsieve.stages.background.SHARD_MARKERS", 320)
    local = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=2, threads_per_worker=1, **local) as client:
        table = scan(bfile=whole, region="2", client=client).table
    pd.testing.assert_frame_equal(table, scan(bfile=whole, region="2").table, check_exact=True)


@pytest.mark.parametrize("method", ["crossfit", "split"])
def test_principal_components_become_covariates(scan, whole, method):
    region = "2:1-400000" if method == "split" else "2"
    result = scan(bfile=whole, pcs=1, unrelated=True, method=method, region=region)
    assert result.record.traits[0].covariates == ("sex", "background_PC1")
    assert method == "split" or null_mean(result.table) < 2.2


def test_scaffolds_files_with_other_samples_and_x(scan, cohort, default, tmp_path):
    chromosomes = cohort[0].chromosomes
    names = np.array([f"scaffold{k // 10}" for k in range(len(chromosomes))])
    table = scan(bfile=save(tmp_path / "scaffolds", cohort, names=names)).table
    assert null_mean(table.assign(chromosome=chromosomes.astype(str))) == pytest.approx(1, abs=0.25)

    genomes = families.with_x(np.random.default_rng(1), cohort[0])
    on_x = replace(genomes, background=genomes.tested[:1_000]), cohort[1]
    files = [
        save(tmp_path / "first", cohort, chromosomes < 3),
        save(tmp_path / "last", cohort, chromosomes >= 3, slice(20, None)),
        save(tmp_path / "x", on_x, samples=slice(40), names=np.full(1_000, "Y")),
        save(tmp_path / "x2", on_x, samples=slice(-30), names=np.full(1_000, "X")),
    ]
    table = scan(bfile=files).table
    assert null_mean(table) == pytest.approx(1, abs=0.25)
    x = table.query("chromosome == 'X'")
    assert null_mean(x.assign(chromosome="2")) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("n_samples", [12, 24])
def test_a_few_samples_of_a_large_file_can_be_scanned(scan, whole, cohort, n_samples):
    table = scan(bfile=whole, pheno=cohort[1][:: N // n_samples]).table
    assert table["p_value"].notna().sum() > 200
    assert table["p_value"].min() > 1e-5


@pytest.mark.parametrize("kind", ["quantitative", "binary"])
def test_intervals_cover_effects_that_structure_confounds(scan, whole, cohort, kind):
    genomes, table = cohort
    rng, traits = np.random.default_rng(5), {}
    for variant in range(260, 500, 40):
        y = families.liability(rng, genomes, 0.5, ancestry=0.15)
        effect = np.nan_to_num(
            genomes.background[variant] - np.nanmean(genomes.background[variant])
        )
        if kind == "binary":
            traits[f"v{variant}"] = 1 * (0.8 * effect + 0.8 * y + rng.logistic(size=N) > 0)
        else:
            traits[f"v{variant}"] = 0.7 * effect + y
    found = scan(
        bfile=whole, pheno=table.assign(**traits), pheno_name=list(traits), region="2"
    ).table
    own = found[found["phenotype"].astype(str) == found["variant_id"]]
    errors = (own["beta"] - 0.7) / (own["ci_upper"] - own["beta"]) * 1.96
    assert len(own) == 6
    assert abs(errors.mean()) < 1 and errors.abs().max() < 3
