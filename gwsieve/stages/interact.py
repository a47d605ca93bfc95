"""The columns that --interact adds to the scan."""

import logging
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.association.strata import Stratum
from gwsieve.association.trait_test import Tested, TraitTest
from gwsieve.cohort.cohort import Cohort
from gwsieve.errors import InputError
from gwsieve.genotypes.protocol import Batch
from gwsieve.settings import Settings
from gwsieve.signals.interaction import InteractionTest

logger = logging.getLogger(__name__)

_TESTS: WeakKeyDictionary[TraitTest, InteractionTest] = WeakKeyDictionary()


def interacting_covariate(settings: Settings, cohorts: Sequence[Cohort]) -> str | None:
    """The covariate that --interact names, as the table spells it."""
    if settings.interact is None:
        return None
    if not settings.has_null_model:
        raise InputError(f"--interact needs --method crossfit, not {settings.method}.")
    for cohort in cohorts:
        named = {each.name: each for each in cohort.covariates}
        alike = {name.casefold(): each for name, each in named.items()}
        covariate = named.get(settings.interact) or alike.get(settings.interact.casefold())
        if covariate is None:
            raise InputError(
                f"--interact {settings.interact} is not among the covariates of "
                f"{cohort.trait.name!r} ({', '.join(named) or 'none'}). Add it to --covar-name."
            )
        if len(covariate.levels or ()) > 2:
            raise InputError(
                f"--interact needs numbers or two groups, but {covariate.name!r} has "
                f"{len(covariate.levels or ())}. Add a 0/1 column for the group of interest."
            )
    assert covariate is not None
    if covariate.levels:
        low, high = min(covariate.levels), max(covariate.levels)
        logger.info("--interact: the effect in %s %s less that in %s", covariate.name, high, low)
    return covariate.name


def interaction_columns(
    stratum: Stratum, name: str, tested: Tested, batch: Batch
) -> dict[str, Floats]:
    if (test := _TESTS.get(stratum.test)) is None:
        covariate = next(each for each in stratum.cohort.covariates if each.name == name)
        test = _TESTS[stratum.test] = InteractionTest(stratum.test, covariate)
    found = np.full((3, len(batch.genotypes)), np.nan)
    if len(rows := np.flatnonzero(~np.any(list(tested.failures.values()), axis=0))):
        found[:, rows] = test.test(batch.genotypes, rows)
    return dict(
        zip(("beta_interact", "standard_error_interact", "log_p_interact"), found, strict=True)
    )
