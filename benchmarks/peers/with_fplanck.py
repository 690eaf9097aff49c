"""The smooth problem in fplanck."""

import time

import fplanck
import numpy as np
from scipy import constants

from peers.swirl import Solve, centres, drift, exact
from peers.work import Array


def prepare(cells: int) -> Solve:
    """Without the time that it takes to build its matrix."""
    vars(np).setdefault("product", np.prod)  # NumPy 2 removed the name that it uses
    equation = fplanck.fokker_planck(
        temperature=0.5 / constants.k, drag=1, extent=[8, 8], resolution=8 / cells * (1 + 1e-12), force=drift
    )

    def solve() -> tuple[Array, float]:
        start = time.perf_counter()
        density = equation.propagate(lambda *_: exact(*centres(cells), 0), 1, normalize=False)
        return density, time.perf_counter() - start

    return solve
