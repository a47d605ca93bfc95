import numpy as np
import pandas as pd
import pytest

from gwsieve import SieveRegressor
from gwsieve.errors import InputError

X = np.random.default_rng(0).uniform(20, 80, size=(1000, 2))
Y = 5000 + (X[:, 0] - 50) ** 2


def test_a_curve_is_predicted_in_its_own_units():
    assert SieveRegressor().fit(X[:800], Y[:800]).score(X[800:], Y[800:]) > 0.999


def test_parameters_shape_the_network():
    model = SieveRegressor().set_params(units=5, bound=2).fit(X, Y)
    assert model.get_params() == {"units": 5, "bound": 2, "decay": 0.0, "random_state": 0}
    assert model.network_.hidden_weights.shape == (5, 3)
    assert np.abs(model.network_.output_weights).sum() == pytest.approx(2)


def test_constant_columns_and_responses_are_harmless():
    padded = np.column_stack([X, np.full(1000, 0.1)])
    assert SieveRegressor().fit(padded, Y).score(padded, Y) > 0.999
    np.testing.assert_allclose(SieveRegressor().fit(X, np.full(1000, 3)).predict(X), 3)


@pytest.mark.parametrize(
    ("options", "x", "y", "message"),
    [
        ({}, X[:, 0], Y, "n_features"),
        ({}, X[:0], Y[:0], "not empty"),
        ({}, X, Y[1:], "1000 rows, but y has 999"),
        ({}, X, np.where(np.arange(1000) == 7, np.nan, Y), "row 7"),
        ({}, [["a"], ["b"]], [1, 2], "only numbers"),
        ({"units": 0}, X, Y, "units"),
        ({"units": 2.5}, X, Y, "units"),
        ({"bound": -1}, X, Y, "bound"),
        ({"decay": np.nan}, X, Y, "decay"),
    ],
)
def test_bad_input_is_named(options, x, y, message):
    with pytest.raises(InputError, match=message):
        SieveRegressor(**options).fit(x, y)


def test_predicting_needs_a_fit_on_the_same_columns():
    table = pd.DataFrame(X, columns=["age", "weight"])
    with pytest.raises(InputError, match="not fitted"):
        SieveRegressor().predict(table)
    model = SieveRegressor().fit(table, Y)
    with pytest.raises(InputError, match="1 columns"):
        model.predict(X[:, :1])
    with pytest.raises(InputError, match="weight"):
        model.predict(table[["weight", "age"]])
