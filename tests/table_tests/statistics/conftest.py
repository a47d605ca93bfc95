from types import SimpleNamespace

import numpy as np
import pytest

from gwsieve.variables import Trait, Variable


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def trial():
    """120 patients made without a random generator, so that R can make the same ones.

    In R, ``spread <- function(k) (1:120 * sqrt(k)) %% 1``. The tests' frozen values are from
    survival 3.5-3 and energy. `years` has about 85% of the times rounded up to whole years,
    and `staggered` has delayed entry and two strata too.
    """

    def spread(k):
        return np.arange(1, 121) * np.sqrt(k) % 1

    age, dose = 40 + 40 * spread(2), np.floor(3 * spread(3) ** 2)
    life = -np.log(spread(5)) * 4 * np.exp(-0.03 * (age - 60) - 0.4 * dose)
    time, event = np.minimum(life, 12 * spread(7)), life <= 12 * spread(7)
    years = np.where(spread(13) < 0.85, np.ceil(time), time)
    entry, ward = np.floor(years * spread(17) ** 3), 1 * (spread(19) < 0.5)
    return SimpleNamespace(
        age=Variable("age", age),
        dose=Variable("dose", dose),
        site=Variable.categorical("site", (3 * spread(11)).astype(int), "ABC"),
        x=np.column_stack([age, dose]),
        life=life,
        days=Trait("time", "survival", time, event),
        years=Trait("time", "survival", years, event),
        staggered=Trait("time", "survival", years, event, entry, ward),
    )
