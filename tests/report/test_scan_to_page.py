import numpy as np
import pandas as pd
import pytest

import gwsieve

TRAIT, COVARIATE, VARIANT = "=1+1", "<script>alert(1)</script>", "$x$<b>"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A real scan of a region, in which the first variant's effect changes with a covariate."""
    folder, rng, n = tmp_path_factory.mktemp("study"), np.random.default_rng(0), 600
    calls = rng.binomial(2, 0.4, (12, n))
    calls[1, :450] = calls[0, :450]
    ids, x = [f"person{i}" for i in range(n)], rng.normal(size=n)
    lines = [
        "##fileformat=VCFv4.2",
        "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *ids]),
    ]
    for i, row in enumerate(np.array(["0/0", "0/1", "1/1"])[calls]):
        site = ["19", str(45_410_000 + i * 100), f"rs{i}" if i else VARIANT, "C", "T"]
        lines.append("\t".join([*site, ".", ".", ".", "GT", *row]))
    (folder / "g.vcf").write_text("\n".join(lines) + "\n")
    y = (calls[0] - 0.8) * x + rng.normal(size=n)
    result = gwsieve.scan(
        vcf=folder / "g.vcf",
        pheno=pd.DataFrame({"IID": ids, TRAIT: y, COVARIATE: x}),
        pheno_name=[TRAIT],
        covar_name=[COVARIATE],
        build="GRCh37",
        out=folder / "out",
    )
    return result, calls


def test_the_page_of_a_scan_names_the_interaction_in_plain_text(study, open_page):
    page = open_page(study[0].folder / "report.html")
    assert f"associated with {TRAIT}, led by {VARIANT} near APOE" in page.inner_text("h1")
    assert f"the effect changes with {COVARIATE}" in page.inner_text(".lede")
    assert page.locator(".main .plot span").all_inner_texts() == [VARIANT, "APOE"]
    assert page.locator(".variant .x-title").all_inner_texts() == ["Copies of T", COVARIATE]


def test_the_stored_ld_is_the_squared_correlation_with_the_lead(study):
    result, calls = study
    r2 = result.summaries[TRAIT].neighbourhoods[VARIANT].r2
    np.testing.assert_allclose(r2, np.corrcoef(calls)[0] ** 2, atol=0.006)


def test_no_file_but_the_log_names_a_sample(study):
    files = [path for path in study[0].folder.iterdir() if path.name != "gwsieve.log"]
    assert len(files) == 6
    assert not [path.name for path in files if b"person" in path.read_bytes()]
