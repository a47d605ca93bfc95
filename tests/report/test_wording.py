import numpy as np
import pytest
from report.fake_runs import null_scores, results_table, write_run
from scipy import stats

from gwsieve import read_results
from gwsieve.report.methods import methods_paragraph
from gwsieve.report.verdicts import model_verdict
from gwsieve.report.wording import format_p


def findings(folder, table, **settings):
    return read_results(write_run(folder, [table], **settings)).findings()


@pytest.mark.parametrize(
    ("score", "text"),
    [
        (0, "1"),
        (1.5, "0.032"),
        (4, "1e-4"),
        (7.30103, "5e-8"),
        (8.0001, "1e-8"),
        (999.5, "3.2e-1000"),
    ],
)
def test_p_values_have_two_digits_at_any_size(score, text):
    assert format_p(score) == text


@pytest.mark.parametrize(
    ("model", "beyond", "significant", "expected"),
    [
        ("recessive", 1e-6, True, "The T allele is recessive (p beyond additive: 1e-6)."),
        ("dominant", 1e-6, True, "The T allele is dominant"),
        ("heterozygote", 1e-6, True, "Heterozygotes differ from both homozygotes"),
        ("interaction", 1e-6, True, "the effect changes with age"),
        ("recessive", 0.02, True, "fits best, but an additive effect is not ruled out"),
        ("interaction", None, True, "fits best, but an additive effect is not ruled out."),
        ("recessive", 1e-6, False, "fits best, but the variant is not significant."),
        ("additive", None, True, "An additive model fits best."),
        ("additive", 1e-6, True, "but does not explain everything"),
    ],
)
def test_a_model_is_claimed_only_beyond_additive(model, beyond, significant, expected):
    hit = {"best_model": model, "p_beyond_additive": beyond, "significant": significant}
    assert expected in model_verdict(hit | {"effect_allele": "T", "best_covariate": "age"})


def test_the_finding_names_the_lead_its_gene_and_p(tmp_path):
    assert findings(tmp_path, results_table([1, 9, 8]), build="GRCh37") == [
        "One locus is associated with y, led by rs1 near ONE (p = 1e-9)."
    ]


def test_no_hit_and_no_test_are_said_plainly(tmp_path):
    assert findings(tmp_path, results_table([0.1, 1])) == [
        "No variant reaches p < 0.025 for y; the best is rs1 (p = 0.1)."
    ]
    assert findings(tmp_path, results_table([np.nan] * 2)) == [
        "No variant could be tested for y (minor allele too rare: 2)."
    ]


def test_split_is_said_to_have_little_power(tmp_path):
    assert "has little power" in findings(tmp_path, results_table([1], method="split"))[-1]


def test_a_high_lambda_says_how_many_loci_would_pass_genomic_control(tmp_path):
    statistics = 5 * stats.chi2.ppf(np.random.default_rng(0).uniform(size=8_000) * 0.999, 1)
    statistics[0] = 500
    scores = -stats.chi2.logsf(statistics, 1) / np.log(10)
    finding, warning = findings(tmp_path, results_table(scores, chromosomes=20))
    assert finding.startswith("20 loci pass the threshold for y")
    assert "relatives" in warning and "(1 of the 20 loci would pass)" in warning


@pytest.mark.parametrize(("n", "scale", "chromosomes"), [(8_000, 1, 2), (20, 1.5, 2), (900, 5, 1)])
def test_no_warning_for_a_sound_scan_a_few_variants_or_a_region(tmp_path, n, scale, chromosomes):
    table = results_table(null_scores(n) * scale, chromosomes=chromosomes)
    assert len(findings(tmp_path, table)) == 1


def test_the_methods_paragraph_follows_the_settings(tmp_path):
    folder = write_run(tmp_path, [results_table([1, 2])], transform="log", maf=0.01, mac=0)
    text = methods_paragraph(read_results(folder))
    assert "association with log y in 400 samples, adjusting for age and site" in text
    assert "with a minor allele frequency under 0.01 or more than 10% missing calls" in text
    assert "linear null model" in text
