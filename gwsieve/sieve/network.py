"""The sieve: one layer of logistic units with bounded weights.

    f(x) = α0 + Σ αj·σ(γ0j + γj·x),    Σ|αj| ≤ V,    Σi |γij| ≤ V for every unit j

Shen, Jiang, Sakhanenko and Lu (2021), doi:10.1016/j.spl.2021.109100.
"""

from dataclasses import dataclass

import numpy as np

from gwsieve.arrays import Floats, Singles
from gwsieve.sieve import solver

STARTS = 4
STEPS = 150


@dataclass(frozen=True)
class Network:
    """A fitted network. `weights` holds α0..αr, then each unit's bias and slopes."""

    weights: Floats
    units: int

    @property
    def output_weights(self) -> Floats:
        return self.weights[: self.units + 1]

    @property
    def hidden_weights(self) -> Floats:
        """One row per unit, its bias first."""
        return self.weights[self.units + 1 :].reshape(self.units, -1)

    def predict(self, x: Floats) -> Floats:
        return solver.predict(self.weights, as_columns(x), self.units)


def sieve_units(n_samples: int) -> int:
    """The paper's r = ⌊m^(1/6)⌋, exact at sixth powers."""
    nearest = round(n_samples ** (1 / 6))
    return nearest if nearest**6 <= n_samples else nearest - 1


def sieve_bound(n_samples: int) -> float:
    """The paper's V = 20·m^(1/6)."""
    return 20 * n_samples ** (1 / 6)


def as_columns(x: Floats) -> Singles:
    """The solver's layout. Rounding also hides the last bits that a change of units leaves."""
    return np.array(x.T, dtype=np.float32, order="C")


def random_starts(count: int, inputs: int, units: int, rng: np.random.Generator) -> Floats:
    """Nearly flat networks whose units bend at different places among standardised inputs."""
    output = rng.normal(scale=0.1, size=(count, units + 1))
    hidden = rng.normal(size=(count, units, inputs + 1))
    hidden[:, :, 1:] /= np.sqrt(max(inputs, 1))
    return np.hstack([output, hidden.reshape(count, -1)])


def fit_network(
    x: Floats,
    y: Floats,
    *,
    units: int,
    bound: float,
    decay: float = 0.0,
    rng: np.random.Generator,
    starts: int | Network = STARTS,
    steps: int = STEPS,
) -> Network:
    """Minimise the sum of squared errors plus `decay` times the sum of squared weights.

    `x`, shape (n_samples, n_inputs), and `y` should be standardised. The loss has local
    minima, so the most promising of `starts` random networks gets up to `steps` more steps.
    Given a network as `starts`, that one gets them.
    """
    n_samples, inputs = x.shape
    problem = solver.Problem(
        as_columns(x),
        y.astype(np.float32).astype(np.float64),
        np.full(n_samples, 1 / n_samples),
        int(units),
        float(bound),
        float(decay) / n_samples,
    )
    if isinstance(starts, Network):
        return Network(solver.solve(problem, starts.weights[None], steps), units)
    return Network(solver.solve(problem, random_starts(starts, inputs, units, rng), steps), units)
