"""Reference survivals for first passage, by a Legendre–Galerkin method that shares nothing with a solver."""

import numpy as np
from numpy.polynomial import legendre
from peers.passages import HORIZONS, Passage
from peers.work import Array
from scipy.integrate import solve_ivp


def galerkin(problem: Passage, size: int) -> Array:
    """The basis P_k - P_(k+2) vanishes at the bounds, and the weak form takes a point start exactly."""
    basis = np.eye(size + 2, size) - np.eye(size + 2, size, -2)
    x, weights = legendre.leggauss(size + 3)
    values, slopes = legendre.legval(x, basis), legendre.legval(x, legendre.legder(basis))
    mass = (values * weights) @ values.T
    flux = (problem.bias + problem.gain * x) * values - slopes / 2
    fixed = np.linalg.solve(mass, (slopes * weights) @ flux.T)
    growing = np.linalg.solve(mass, (slopes * weights) @ (problem.ramp * values).T)
    solution = solve_ivp(
        lambda t, c: (fixed + t * growing) @ c,
        (0, problem.end),
        np.linalg.solve(mass, legendre.legval(problem.start, basis)),
        method="LSODA",
        jac=lambda t, _: fixed + t * growing,
        dense_output=True,
        rtol=1e-10,
        atol=1e-12,
    )
    survivals: Array = (values @ weights) @ solution.sol(problem.end * np.array(HORIZONS))
    return survivals


def reference(problem: Passage) -> Array:
    """The survival at each horizon."""
    coarse, fine = galerkin(problem, 24), galerkin(problem, 36)
    if not abs(coarse - fine).max() < 1e-8:
        raise RuntimeError(f"the reference has not converged for {problem}")
    return fine
