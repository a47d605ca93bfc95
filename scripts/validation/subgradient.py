"""The paper's solver in plain NumPy, as the yardstick for ours."""

import numpy as np

from gwsieve.arrays import Floats

STEPS = 30_000


def subgradient_losses(
    x: Floats, y: Floats, units: int, bound: float, rng: np.random.Generator, steps: int = STEPS
) -> Floats:
    """The lowest mean squared error within the bounds that each fit meets on its way.

    `x` has shape (n_fits, n_samples, n_inputs), and `y` (n_fits, n_samples). Step k has size
    0.1/log(e + k), and follows the subgradient of the broken bounds if any, else of the loss.
    """
    fits, samples, inputs = x.shape
    x = np.concatenate([np.ones((fits, samples, 1)), x], axis=2)
    columns = x.transpose(0, 2, 1).copy()
    alpha = rng.normal(size=(fits, 1, units + 1))
    gamma = rng.normal(size=(fits, units, inputs + 1))
    hidden = np.ones((fits, units + 1, samples))
    lowest = np.full(fits, np.inf)
    for size in 0.1 / np.log(np.e + np.arange(steps)):
        hidden[:, 1:] = active = 1 / (1 + np.exp(-(gamma @ columns)))
        error = alpha @ hidden - y[:, None]
        alpha_slope = error @ hidden.mT * (2 / samples)
        gamma_slope = (active * (1 - active) * error) @ x * alpha.mT[:, 1:] * (2 / samples)
        loss = np.vecdot(error, error)[:, 0] / samples
        alpha_out = np.abs(alpha).sum(axis=2, keepdims=True) > bound
        gamma_out = np.abs(gamma).sum(axis=2, keepdims=True) > bound
        if alpha_out.any() or gamma_out.any():
            broken = alpha_out | gamma_out.any(axis=1, keepdims=True)
            alpha_slope = np.where(broken, alpha_out * np.sign(alpha), alpha_slope)
            gamma_slope = np.where(broken, gamma_out * np.sign(gamma), gamma_slope)
            loss[broken.ravel()] = np.inf
        lowest = np.minimum(lowest, loss)
        alpha -= size * alpha_slope
        gamma -= size * gamma_slope
    return lowest
