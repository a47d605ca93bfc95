"""How often `crossfit` calls a null variant significant."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from gwsieve.genetic_models import MODELS
from validation.cohorts import BATCH, SCENARIOS, Rng, plain, skewed
from validation.scans import OneTrait, Scenario, least_squares
from validation.study import Check, Run, Study, rate_bounds

LEVELS = (1e-3, 1e-4, 1e-5)
MOST = 1.2
LEAST = {plain: 0.7, skewed: 0.4}  # Caution that hides true hits is a fault too.


def null_rates(make: Callable[[Rng], Scenario], run: Run) -> Iterator[Check]:
    """Test 5 million null variants, spread over 20 cohorts. Figures are observed over nominal."""
    rng, found = run.rng(), defaultdict(list)
    for _ in range(run.size(20, 1)):
        scenario, n_tested = make(rng), 0
        scanner = OneTrait(
            scenario.trait,
            scenario.covariates,
            rng,
            scenario.haploid,
            hidden_sex=scenario.hidden_sex,
            effects=False,
        )
        linear = least_squares(scenario.trait, scenario.covariates)
        while n_tested < run.size(250_000, 20_000):
            genotypes = scenario.draw(BATCH)
            columns = scanner.test(genotypes).columns
            tested = ~np.isnan(columns["log_p"])
            n_tested += tested.sum()
            for part in ("", *(f"_{model}" for model in MODELS)):
                log_p = columns[f"log_p{part}"]
                found[f"p{part or '_value'}"].append(np.exp(log_p[~np.isnan(log_p)], dtype="f4"))
            found["least squares"].append(linear(genotypes)[tested].astype("f4"))
    pvalues = {name: np.concatenate(pieces) for name, pieces in found.items() if len(pieces[0])}
    run.qq_plot(pvalues)
    yield Check("variants tested", len(pvalues["p_value"]))
    for name, values in pvalues.items():
        for level in LEVELS:
            check = Check(f"{name} at {level:.0e}", np.mean(values < level) / level)
            if name != "least squares":
                low = rate_bounds(LEAST.get(make, 0) * level, len(values))[0] / level
                high = rate_bounds(MOST * level, len(values))[1] / level
                check = replace(check, low=low, high=high)
            yield check


STUDIES: dict[str, Study] = {
    f"null-{name}": partial(null_rates, make) for name, make in SCENARIOS.items()
}
