"""The mixed model's arrays, against dense algebra."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from validation import families

from gwsieve.association.null_model import NullModel
from gwsieve.genotypes.packing import pack
from gwsieve.mixed.ancestry import ancestry_trends, principal_components, shared_likeness
from gwsieve.mixed.fit import WorkingTrait, fit_mixed_models
from gwsieve.mixed.markers import Markers
from gwsieve.mixed.panel import Panel
from gwsieve.mixed.passes import together
from gwsieve.mixed.shards import Shard
from gwsieve.mixed.variances import _fit_prior
from gwsieve.stats.regressions import extend_basis, project_off, regress
from gwsieve.variables import Trait, standardise


def markers_of(calls, chromosomes=None):
    chromosomes = np.zeros(len(calls), int) if chromosomes is None else chromosomes - 1
    return Markers.of_calls(pack(calls), calls.shape[1], chromosomes)


def reml_heritability(x, e):
    values, vectors = np.linalg.eigh(x.T @ x / len(x))

    def deviance(h2):
        variances = h2 * values + 1 - h2
        return len(e) * np.log(np.sum((e @ vectors) ** 2 / variances)) + np.log(variances).sum()

    return minimize_scalar(deviance, bounds=(0, 0.95)).x


@pytest.mark.parametrize("count", [16, 19, 35])
@pytest.mark.parametrize(("n_samples", "n_markers"), [(1, 1), (31, 33), (4_130, 70), (97, 260)])
def test_products_equal_the_dense_ones(n_samples, n_markers, count):
    rng = np.random.default_rng(n_samples)
    calls = rng.binomial(2, rng.random((n_markers, 1)), (n_markers, n_samples))
    minor = np.where(calls.mean(axis=1, keepdims=True) > 1, 2 - calls, calls)
    markers = markers_of(calls)
    vectors, effects = (rng.integers(-99, 99, (count, n)) / 64 for n in (n_samples, n_markers))
    assert np.array_equal(markers.counts(np.arange(n_markers)), minor)
    assert np.array_equal(markers.sums(vectors), vectors @ minor.T)
    assert np.array_equal(markers.sums(vectors, two=4), vectors @ minor.T**2)
    assert np.array_equal(markers.combinations(effects), effects @ minor)


@pytest.mark.parametrize("scale", [1e-20, 1, 1e12])
def test_rounding_is_small_and_does_not_add_up_over_equal_values(scale):
    rng, n = np.random.default_rng(0), 2_000
    calls = rng.binomial(2, rng.uniform(0.01, 0.3, (n, 1)), (n, n))
    calls[0, :320] = calls[:320, 0] = 2  # The largest sums that a tile can have.
    shapes = [rng.normal(size=n), rng.standard_cauchy(n), rng.random(n) + 5, np.full(n, -1.953)]
    shapes += [(rng.random(n) < 0.02) - 0.02, (np.arange(n) < 40) - 0.02, np.zeros(n)]
    vectors, markers = scale * np.array(shapes), markers_of(calls)
    for found, x in (markers.sums(vectors), calls.T), (markers.combinations(vectors), calls):
        errors = np.sqrt(np.mean((found - vectors @ x) ** 2, axis=1))
        assert np.all(errors <= 2e-3 * x.std() * np.linalg.norm(vectors, axis=1))


def test_sums_are_the_same_whichever_samples_share_a_tile():
    rng = np.random.default_rng(0)
    calls, own = rng.binomial(2, 0.3, (50, 3_000)), rng.random(3_000) < 0.8
    vectors = own * np.array([rng.normal(size=3_000), rng.standard_cauchy(3_000), np.ones(3_000)])
    alone = markers_of(calls[:, own]).sums(vectors[:, own])
    assert np.array_equal(markers_of(calls).sums(vectors), alone)


def test_shards_may_answer_in_any_groups_and_order():
    rng, n, m = np.random.default_rng(0), 50, 100
    calls, keys = rng.binomial(2, 0.2, (m, n)), np.zeros(m, np.uint64)
    shards = [Shard(slice(start, min(start + 32, m)), keys[:n]) for start in range(0, m, 32)]
    for shard in shards:
        own = calls[shard.span]
        shard.write(np.arange(len(own)), pack(own), np.arange(n), own.mean(axis=1) / 2, keys)

    def over_shards(function, *rest):
        return [function(some, *rest) for some in (shards[3::-2], shards[::2])]

    markers = Markers(over_shards, n, np.zeros(m, int))
    vectors, effects = (rng.integers(-9, 9, (3, size)) for size in (n, m))
    assert np.array_equal(markers.counts(np.arange(m)), calls)
    assert np.array_equal(markers.sums(vectors), vectors @ calls.T)
    assert np.array_equal(markers.combinations(effects), effects @ calls)


def test_a_product_is_the_same_whichever_vectors_share_its_pass():
    rng = np.random.default_rng(0)
    markers = markers_of(rng.binomial(2, 0.3, (500, 500)))
    vectors = np.vstack([rng.standard_cauchy((20, 500)), rng.normal(size=(20, 500))])
    for product in markers.sums, markers.combinations:
        assert np.array_equal(product(vectors), np.vstack([product([v]) for v in vectors]))


@pytest.mark.parametrize("two", [2, 4])
def test_the_sums_of_millions_of_samples_do_not_overflow(two):
    n = 5_000_000
    shard = Shard(slice(0, 1), np.zeros(n, np.uint64))
    calls, rare, keys = pack(np.full((1, n), 2)), np.array([0.1]), np.zeros(1, np.uint64)
    shard.write(np.arange(1), calls, np.arange(n), rare, keys)
    markers = Markers(lambda function, *rest: [function([shard], *rest)], n, np.zeros(1, int))
    assert markers.sums(np.full((1, n), 0.999), two)[0, 0] == pytest.approx(0.999 * two * n)


def test_markers_are_the_same_in_whatever_order_and_batches_they_are_written():
    rng, n, m = np.random.default_rng(0), 75, 41
    calls = rng.binomial(2, rng.random((m, 1)), (m, n)).astype(float)
    calls[rng.random((m, n)) < 0.1] = np.nan
    frequencies, keys = np.nanmean(calls, axis=1) / 2, rng.integers(2**64, size=n + m, dtype="u8")
    columns = np.r_[-1, rng.permutation(n)[1:]]

    def written(batches):
        shard = Shard(slice(0, m), keys[:n])
        for own in batches:
            shard.write(own, pack(calls[own]), columns, frequencies[own], keys[n:][own])
        return shard.counts(np.arange(m))

    counts = written([np.arange(m)])
    assert np.array_equal(written(np.array_split(rng.permutation(m), 7)), counts)
    minor = np.where(frequencies[:, None] > 0.5, 2 - calls, calls)[:, columns[1:]]
    assert np.array_equal(counts[:, 1:][~np.isnan(minor)], minor[~np.isnan(minor)])
    assert counts.max() == 2


def test_samples_that_lack_the_same_calls_are_not_made_alike():
    calls = np.random.default_rng(0).binomial(2, 0.3, (2_000, 100)).astype(float)
    calls[:, :2] = np.nan
    first, second = markers_of(calls).counts(np.arange(2_000)).T[:2]
    assert first.mean() == pytest.approx(0.6, abs=0.05)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.08


@pytest.mark.parametrize(
    ("cohort", "kind"), [("inbred", "quantitative"), ("sibs", "quantitative"), ("sibs", "binary")]
)
def test_scores_and_their_variances_are_those_of_the_exact_model(cohort, kind):
    rng = np.random.default_rng(1)
    genomes = families.inbred(rng, 1) if cohort == "inbred" else families.sibships(rng, 1, 600, 6)
    n, common = len(genomes.sex), genomes.background.var(axis=1) > 0.05
    calls, chromosomes = genomes.background[common].astype(float), genomes.chromosomes[common]
    y = families.liability(rng, genomes, 0.6) + 0.5 * genomes.sex
    trait = Trait("y", kind, 1.0 * (y > 1) if kind == "binary" else y)
    basis = extend_basis(np.ones((1, n)), genomes.sex[None] * 1.0)
    fit = regress(trait, basis)
    working = WorkingTrait(
        Panel(markers_of(calls, chromosomes), np.arange(n)), basis, fit.residual, fit.variance
    )
    ((found, model),) = fit_mixed_models([working], equal_variances=True)

    spread = np.sqrt(fit.variance / fit.variance.mean())
    contrasts = np.linalg.svd(basis * spread)[2][len(basis) :]
    x, e = standardise(calls.T).T * spread @ contrasts.T, contrasts @ (fit.residual / spread)
    assert found == pytest.approx(reml_heritability(x, e), abs=0.03)
    for chromosome in 1, 4:
        own, others = x[chromosomes == chromosome], x[chromosomes != chromosome]
        inverse = np.linalg.inv(
            np.eye(len(e)) + found / (1 - found) * others.T @ others / len(others)
        )
        information = np.vecdot(own @ inverse, own)
        exact = own @ inverse @ e / np.sqrt(information * (e @ inverse @ e) / len(e))
        null = NullModel(trait, basis, fit, (), ()).under(model.left_out(chromosome - 1))
        dosages = standardise(calls[chromosomes == chromosome].T).T
        unit = np.sum((null.residual / spread) ** 2) / len(e)
        z = dosages @ null.residual / np.sqrt(np.vecdot(own, own) * unit * null.ratios(dosages))
        assert np.abs(z - exact).max() < 0.15
        assert z @ exact / (exact @ exact) == pytest.approx(1, abs=0.025)


def test_fitted_variances_gain_power_and_ignore_other_traits():
    rng = np.random.default_rng(2)
    genomes = families.sibships(rng, 1, 1_500, 1)
    panel = Panel(markers_of(genomes.background, genomes.chromosomes), np.arange(1_500))
    basis = np.ones((1, 1_500))
    sparse = standardise(rng.choice([-1, 1], 18) @ genomes.background[600::250])
    traits = [
        WorkingTrait(panel, basis, y - y.mean(), basis[0])
        for y in (sparse + rng.normal(size=1_500), families.liability(rng, genomes))
    ]
    ((_, fitted),) = fit_mixed_models(traits[:1])
    ((_, equal),) = fit_mixed_models(traits[:1], equal_variances=True)
    assert np.corrcoef(fitted.predictions[0], sparse)[0, 1] > 0.9
    assert np.corrcoef(equal.predictions[0], sparse)[0, 1] < 0.5
    assert np.array_equal(fit_mixed_models(traits[::-1])[1][1].predictions, fitted.predictions)


def test_traits_with_common_covariates_share_passes_and_keep_their_own_heritability():
    rng, n, passes = np.random.default_rng(5), 1_000, []
    genomes = families.sibships(rng, 1, n, 5, fst=0.1)
    markers = markers_of(genomes.background, genomes.chromosomes)
    markers = replace(markers, on_pass=lambda: passes.append(1))
    common, traits = extend_basis(np.ones((1, n)), genomes.ancestry[None] * 1.0), []
    for share in 0.0, 0.15, 0.4, 0.8:  # Their quadratures stop at different steps.
        basis = extend_basis(common, rng.normal(size=(3, n)))
        residual = project_off(basis, families.liability(rng, genomes, share))
        traits.append((basis, residual, np.ones(n)))

    def fit(traits, common):
        panel, before = Panel(markers, np.arange(n)), len(passes)
        found = fit_mixed_models([WorkingTrait(panel, *each, common) for each in traits], True)
        return [heritability for heritability, _ in found], len(passes) - before

    shared, n_passes = fit(traits, common)
    assert shared == [fit([trait], common)[0][0] for trait in traits]
    assert n_passes < fit(traits, None)[1]
    x = standardise(genomes.background.T.astype(float)).T
    for found, (basis, residual, _) in zip(shared, traits, strict=True):
        contrasts = np.linalg.svd(basis)[2][len(basis) :]
        exact = reml_heritability(x @ contrasts.T, contrasts @ residual)
        assert found == pytest.approx(exact, abs=0.03)


def test_a_method_that_fails_beside_others_stops_them_all():
    def method(number):
        while True:
            yield Markers.sums, np.ones(8, np.float32)
            if number == 40:
                raise ArithmeticError

    with pytest.raises(ArithmeticError):
        together(markers_of(np.ones((8, 8))), map(method, range(41)))


def test_fitted_variances_gain_where_half_of_the_markers_are_causal():
    rng, m = np.random.default_rng(2), 4_000
    effects = rng.normal(0, 4, m) * (np.arange(m) % 2)
    z = effects + rng.normal(size=m)
    _, variances = _fit_prior(z, signal=8)
    fitted, equal = z * variances / (1 + variances), z * 8 / 9
    assert np.mean((fitted - effects) ** 2) < 0.9 * np.mean((equal - effects) ** 2)


def test_principal_components_are_the_leading_eigenvectors():
    calls = families.inbred(np.random.default_rng(3), 1).background
    places = np.arange(0, 400, 2)
    varying = calls[:, places][calls[:, places].var(axis=1) > 0.01]
    exact = np.linalg.svd(standardise(varying.T.astype(float)), full_matrices=False)[0].T[:8]
    found = principal_components(Panel(markers_of(calls), places), 8)
    assert np.abs(np.vecdot(found, exact)) == pytest.approx(np.sqrt(200), rel=1e-3)


@pytest.mark.parametrize("size", [1, 5])
def test_likeness_is_the_sum_of_squared_relationships(size):
    markers = markers_of(families.sibships(np.random.default_rng(4), 1, 1_000, size).background)
    ends = np.arange(2_000), np.arange(3_000, 5_000)
    likeness, error = shared_likeness(Panel(markers, np.arange(1_000)), np.ones((1, 1_000)), ends)
    assert likeness == pytest.approx((size - 1) / 4, abs=0.02 * size)
    assert error < 0.02


def test_the_ratio_does_not_count_unequal_variances_twice():
    """The scan's own variance is Σ x²·Var(r), so the ratio is what relatives change beyond that."""
    rng = np.random.default_rng(6)
    genomes = families.sibships(rng, 1, 600, 4)
    variance = np.where(genomes.homes % 2, 1.8, 0.2)
    spread, basis = np.sqrt(variance), extend_basis(np.ones((1, 600)), variance[None])
    residual = variance * families.liability(rng, genomes, 0.99) + spread * rng.normal(size=600)
    panel = Panel(markers_of(genomes.background, genomes.chromosomes), np.arange(600))
    ((h2, model),) = fit_mixed_models([WorkingTrait(panel, basis, residual, variance)], True)
    null = np.linalg.svd(basis * spread)[2][2:]
    x = standardise(genomes.background.T.astype(float)).T * spread @ null.T @ null
    own, others = x[genomes.chromosomes == 1], x[genomes.chromosomes != 1]
    inverse = np.linalg.inv(np.eye(600) + h2 / (1 - h2) * others.T @ others / len(others))
    exact = np.vecdot(own @ inverse, own) / (own**2 @ inverse.diagonal())
    found = model.left_out(0).ratios_of(own / spread)
    assert h2 > 0.3
    assert np.mean(found / exact) == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize(("home", "step"), [(0, 1), (0.3, 1), (0.3, 8)])
def test_null_scores_have_their_variance_whatever_sibs_share(home, step):
    """With a `step`, the markers are too few to show who the sibs are."""
    rng = np.random.default_rng(7)
    cohort, *others = (families.sibships(rng, 1, 1_600) for _ in range(3))
    fresh = np.vstack([other.background for other in others])
    y = families.liability(rng, cohort, 0.4, home=home)
    markers = markers_of(cohort.background[::step], cohort.chromosomes[::step])
    ones = np.ones((1, 1_600))
    trait = WorkingTrait(Panel(markers, np.arange(1_600)), ones, y - y.mean(), ones[0])
    ((_, model),) = fit_mixed_models([trait])
    left_out, x = model.left_out(1), standardise(fresh.T).T
    r = standardise(y - left_out.prediction)
    chi_squares = (x @ r) ** 2 / len(r) / left_out.ratios_of(x) / left_out.widening
    assert chi_squares.mean() == pytest.approx(1, abs=0.06)


def test_kin_are_the_sibs_however_populations_differ():
    genomes = families.sibships(np.random.default_rng(8), 1, 1_200, 3, fst=0.3)
    kin = Panel(markers_of(genomes.background), np.arange(1_200)).kin
    are_sibs = genomes.homes[kin.first] == genomes.homes[kin.second]
    assert are_sibs.sum() > 0.98 * 2 * 1_200
    assert are_sibs.mean() > 0.95
    assert 0.3 < kin.weights[are_sibs].mean() < 0.5


def test_a_share_of_the_samples_stands_for_all_kin(monkeypatch):
    markers = markers_of(families.sibships(np.random.default_rng(8), 1, 2_400, 3).background)
    whole = Panel(markers, np.arange(2_400)).kin
    monkeypatch.setattr("gwsieve.mixed.kin._MOST_CHOSEN", 900)
    part = Panel(markers, np.arange(2_400)).kin
    assert len(part.first) < 0.7 * len(whole.first)
    assert part.weights.sum() == pytest.approx(whole.weights.sum(), rel=0.05)


def test_only_ancestry_is_a_trend_of_a_polygenic_trait():
    rng = np.random.default_rng(9)
    genomes = families.sibships(rng, 1, 4_000, 1, fst=0.02)
    calls = genomes.background[::16]
    panel = Panel(markers_of(calls, genomes.chromosomes[::16]), np.arange(4_000))
    y = standardise(rng.normal(size=len(calls)) @ calls) + 2 * genomes.ancestry
    (trend,) = ancestry_trends(panel, *np.ones((2, 1, 4_000)), y - y.mean())
    assert abs(np.corrcoef(trend, genomes.ancestry)[0, 1]) > 0.8
