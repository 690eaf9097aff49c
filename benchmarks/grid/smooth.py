"""The time to an L1 error of 1e-3 in the smooth problem, beside py-pde and fplanck."""

from collections.abc import Callable

import numpy as np
from peers import with_fplanck, with_py_pde
from peers.swirl import Solve, centres, l1_error

from grid.runs import ROUNDS
from grid.swirl import LADDER, fewest_cells, run_on

ERROR = 1e-3


def coarsest(prepare: Callable[[int], Solve]) -> tuple[int, float, Callable[[], float]]:
    """The first rung that is accurate enough, and its timer. Those beyond even order 4 are skipped."""
    least = 0.0
    for cells in LADDER:
        if cells < least:
            continue
        solve = prepare(cells)
        if (error := l1_error(solve()[0], *centres(cells))) <= ERROR:
            break
        least = cells * (error / ERROR) ** 0.25
    else:
        raise RuntimeError("no rung is fine enough")
    return cells, error, lambda: solve()[1]


def report() -> None:
    ours, our_error = fewest_cells(ERROR)
    found: dict[str, tuple[int, float, Callable[[], float]]] = {
        "driftback": (ours, our_error, lambda: run_on(ours).seconds),
        "py-pde": coarsest(with_py_pde.prepare),
        "fplanck": coarsest(with_fplanck.prepare),
    }
    best = np.min([[timer() for _, _, timer in found.values()] for _ in range(ROUNDS)], axis=0)
    print("| solver | cells | L1 error | seconds |\n|---|---|---|---|")
    for (name, (cells, error, _)), seconds in zip(found.items(), best, strict=True):
        print(f"| {name} | {cells}² | {error:.1e} | {seconds:.3g} |")
    print(f"\nRatio to the faster peer: {best[1:].min() / best[0]:.1f} (target 10)")
