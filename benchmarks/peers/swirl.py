"""The smooth problem: dX = A X dt + dW from N((1, 0.5), 0.3^2 I) up to time 1, on [-4, 4]^2.

A is [[-1, 0.5], [-0.5, -1]], and the answer is Gaussian."""

from collections.abc import Callable

import numpy as np

from peers.work import Array

Solve = Callable[[], tuple[Array, float]]  # the density at the cells' centres, and the seconds


def drift(x: Array, y: Array) -> Array:
    return np.array(np.broadcast_arrays(0.5 * y - x, -0.5 * x - y))


def exact(x: Array, y: Array, t: float) -> Array:
    mean = (1 + 0.5j) * np.exp(-(1 + 0.5j) * t)
    variance = 0.5 + (0.09 - 0.5) * np.exp(-2 * t)
    density: Array = np.exp(-(abs(x + 1j * y - mean) ** 2) / (2 * variance)) / (2 * np.pi * variance)
    return density


def centres(cells: int) -> tuple[Array, Array]:
    axis = (np.arange(cells) + 0.5) * 8 / cells - 4
    return axis[:, None], axis[None, :]


def l1_error(density: Array, x: Array, y: Array) -> float:
    """Of final values at evenly spaced points."""
    return float(abs(density - exact(x, y, 1)).mean() * 8**2)
