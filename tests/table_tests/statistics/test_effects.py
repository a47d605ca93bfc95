"""The estimates that `additivity` and `significance` report, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as models

from gwsieve import additivity_test, significance_test


@pytest.fixture
def frame(rng):
    """Terms with few values, so that their main effects are saturated as in a formula's `C()`."""
    dose, site = 10.0 * rng.integers(4, size=1_500), rng.choice(["west", "east", "north"], 1_500)
    mean = dose / 30 * (1 + (site == "west")) - 1
    y, case = mean + rng.normal(scale=1 + dose / 30), mean + rng.logistic(size=1_500) > 0
    return pd.DataFrame({"y": y, "case": 1 * case, "dose": dose, "site": site})


@pytest.mark.parametrize("response", ["y", "case"])
def test_interaction_is_the_products_coefficient_on_the_tested_scale(frame, response):
    frame["north"], frame["west"] = (frame.dose * (frame.site == s) for s in ("north", "west"))
    formula = f"{response} ~ C(dose) + site + north + west"
    if response == "y":
        fit = models.ols(formula, frame).fit(cov_type="HC3", use_t=True)
    else:
        fit = models.logit(formula, frame).fit(disp=False)
    effects = additivity_test(frame, response=response, terms="dose,site").effects
    for effect, level in zip(effects, ("north", "west"), strict=True):
        assert (effect.term, effect.reference) == (f"dose:site={level}", "site=east")
        expected = [fit.params[level], *fit.conf_int().loc[level]]
        assert [effect.estimate, effect.ci_lower, effect.ci_upper] == pytest.approx(
            expected, abs=2e-5
        )


def test_interaction_that_no_row_shows_has_no_estimate(frame):
    frame.loc[frame.site == "north", "dose"] = 10.0
    effects = additivity_test(frame, response="y", terms="dose,site").effects
    assert [effect.term for effect in effects] == ["dose:site=west"]


def test_significance_gives_each_values_difference_from_the_first(frame):
    fit = models.ols("y ~ site + C(dose)", frame).fit(cov_type="HC3", use_t=True)
    effects = significance_test(frame, response="y", test="dose", adjust="site").effects
    assert [effect.term for effect in effects] == ["dose=10", "dose=20", "dose=30"]
    found = np.array([[effect.ci_lower, effect.ci_upper] for effect in effects])
    assert found == pytest.approx(fit.conf_int().to_numpy()[-3:])
