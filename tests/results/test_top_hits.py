import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from report.fake_runs import GENES, null_scores, results_table
from scipy import stats

from gwsieve.genotypes.regions import Region
from gwsieve.results.ranking import Ranking
from gwsieve.results.top_hits import find_top_hits, nearby_leads

N = 20_000
SCORES = {
    "null": null_scores(N),
    "inflated": null_scores(N) * 4,
    "conservative": null_scores(N) * 0.6,
    "tied": np.round(null_scores(N), 1),
    "all equal": np.full(N, 0.5),
    "evenly spaced": -np.log10(np.arange(1, N + 1) / N),
    "with untested": np.where(np.arange(N) % 3 == 0, np.nan, null_scores(N) * 1.2),
    "three": np.array([0.2, 3.6, 0.0]),
}


@pytest.fixture
def overviews(tmp_path):
    def find(*tables, top=10, threshold=None, genes=None):
        pq.write_table(pa.concat_tables(tables), tmp_path / "r.parquet", row_group_size=3_000)
        return find_top_hits(tmp_path / "r.parquet", top, threshold, genes)

    return find


@pytest.mark.parametrize("scores", SCORES.values(), ids=SCORES)
def test_hits_q_values_and_lambda_match_the_in_memory_ones(overviews, scores):
    (found,) = overviews(results_table(scores))
    tested = np.flatnonzero(~np.isnan(scores))
    p = 10 ** -scores[tested]
    assert found.threshold == 0.05 / len(p)
    best = np.argsort(p, kind="stable")[: max(10, np.sum(p < found.threshold))]
    assert found.hits["row"].to_pylist() == tested[best].tolist()
    assert found.hits["variant_id"].to_pylist() == [f"rs{row}" for row in tested[best]]
    assert found.hits["significant"].to_pylist() == (p[best] < found.threshold).tolist()
    np.testing.assert_allclose(found.hits["q_value"], stats.false_discovery_control(p)[best], 1e-12)
    assert found.lambda_gc == pytest.approx(np.median(stats.chi2.isf(p, 1)) / stats.chi2.median(1))
    assert found.status_counts["ok"] == len(p)
    assert sum(found.status_counts.values()) == len(scores)


@pytest.mark.parametrize("seed", range(30))
def test_q_values_are_exact_wherever_the_least_ratio_falls(seed):
    scores = null_scores(50_000, seed)
    rows, q_values = Ranking(lambda: iter(np.array_split(scores, 7)), len(scores)).best(25, 9)
    np.testing.assert_allclose(q_values, stats.false_discovery_control(10**-scores)[rows], 1e-12)


def test_lambda_comes_from_the_additive_part_or_for_split_from_the_p_value(overviews):
    scores = null_scores(N)
    (crossfit,) = overviews(results_table(scores * 3, neg_log10_p_additive=scores))
    (split,) = overviews(results_table(scores, method="split"))
    assert crossfit.lambda_gc == split.lambda_gc == pytest.approx(1, abs=0.05)


def test_hits_whose_p_values_underflow_stay_ordered(overviews):
    (found,) = overviews(results_table([400, 1, 900, 350]))
    assert found.hits["row"].to_pylist() == [2, 0, 3, 1]
    assert min(found.hits["q_value"].to_pylist()) > 0


def test_a_trait_gives_the_same_hits_alone_or_with_others(overviews):
    tables = [results_table(null_scores(4_000, seed), f"y{seed}") for seed in range(3)]
    together = overviews(*tables)
    assert together == [overviews(table)[0] for table in tables]


def test_top_and_threshold_are_honoured(overviews):
    table = results_table([1, 2, 3, 4])
    assert len(overviews(table, top=0, threshold=1e-9)[0].hits) == 0
    assert len(overviews(table, top=1, threshold=0.05)[0].hits) == 3


def test_a_trait_with_no_tested_variant_has_no_hits(overviews):
    (found,) = overviews(results_table([np.nan] * 4), genes=GENES)
    assert (len(found.hits), found.lambda_gc, found.region) == (0, None, None)


def test_loci_match_a_plain_greedy_search():
    rng = np.random.default_rng(0)
    names, positions = rng.choice(["1", "chr1", "2"], 2_000), rng.integers(0, 200, 2_000) * 100_000
    on_two, leads, expected = names == "2", [], []
    for i, position in enumerate(positions):
        near = [j for j in leads if on_two[i] == on_two[j] and abs(positions[j] - position) <= 5e5]
        expected.append(near[0] if near else i)
        leads += [] if near else [i]
    assert nearby_leads(pa.table({"chromosome": names, "position": positions})).tolist() == expected


def test_the_nearest_gene_is_named(overviews):
    scores = np.ones(2_000)
    scores[[3, 50, 1_500]] = 9, 12, 8
    (found,) = overviews(results_table(scores), top=0, genes=GENES)
    assert found.hits["nearest_gene"].to_pylist() == ["TWO", "ONE", "TWO"]


def test_only_one_short_stretch_is_a_region(overviews):
    assert overviews(results_table(null_scores(90)))[0].region == Region("1", 1_000, 90_000)
    assert overviews(results_table(null_scores(90), chromosomes=2))[0].region is None
    assert overviews(results_table(null_scores(6_000)))[0].region is None
