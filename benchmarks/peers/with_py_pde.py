"""The smooth problem in py-pde."""

import time

import numpy as np
import pde

from peers.swirl import Solve, centres, exact
from peers.work import Array


def prepare(cells: int) -> Solve:
    """Compiled beforehand, with Euler's steps at the limit of stability, which is its fastest way."""
    grid = pde.CartesianGrid([[-4, 4]] * 2, cells)
    equation = pde.PDE(
        {"p": "0.5*laplace(p) + 2*p + (x - 0.5*y)*d_dx(p) + (y + 0.5*x)*d_dy(p)"}, bc={"value": 0}
    )
    dt = 1 / np.ceil(2.05 * (cells / 8) ** 2)
    stepper = pde.solvers.EulerSolver(equation, backend="numba", adaptive=False).make_stepper(
        pde.ScalarField(grid), dt
    )
    stepper(pde.ScalarField(grid), 0, dt)

    def solve() -> tuple[Array, float]:
        state = pde.ScalarField(grid, exact(*centres(cells), 0))
        start = time.perf_counter()
        stepper(state, 0, 1)
        return state.data, time.perf_counter() - start

    return solve
