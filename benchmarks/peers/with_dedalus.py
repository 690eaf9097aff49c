"""The smooth problem in Dedalus, as a script for that package's own Python. It prints JSON.

`search ERROR` gives the quickest setting that reaches that L1 error. `solve SETTING` solves once, and
`repeat SETTING` gives the best times of several solves, so with its caches warm."""

import json
import logging
import sys
import time
from functools import partial
from itertools import product
from typing import NamedTuple

import dedalus.public as d3  # type: ignore[import-not-found, import-untyped, unused-ignore]
import numpy as np

from peers.ladders import frontier, rungs
from peers.swirl import drift, exact, l1_error

# Its timesteppers above first order, with their stages.
STAGES = {
    "RK443": 4,
    "RKSMR": 3,
    "RK222": 2,
    "SBDF2": 1,
    "SBDF3": 1,
    "SBDF4": 1,
    "CNAB2": 1,
    "MCNAB2": 1,
    "CNLF2": 1,
}
MODES = [28, 30, 32, 34, 36, 40]


class Setting(NamedTuple):
    timestepper: str
    dealias: float
    transforms: str
    modes: int
    steps: int


class Result(NamedTuple):
    error: float
    stepping: float
    with_setup: float


def solve(setting: Setting) -> Result:
    """Diffusion is implicit, and the drift explicit. In conservation form its jump at the edge is benign."""
    start = time.perf_counter()
    coordinates = d3.CartesianCoordinates("x", "y")
    layout = d3.Distributor(coordinates, dtype=np.float64)
    bases = [
        d3.RealFourier(axis, setting.modes, (-4, 4), dealias=setting.dealias, library=setting.transforms)
        for axis in coordinates.coords
    ]
    points = layout.local_grids(*bases, scales=setting.dealias)
    p, f = layout.Field(bases=bases), layout.VectorField(coordinates, bases=bases)
    for field, values in (p, exact(points[0], points[1], 0)), (f, drift(*points)):
        field.change_scales(setting.dealias)
        field["g"] = values
    problem = d3.IVP([p], namespace={"p": p, "f": d3.Grid(-f).evaluate()})
    problem.add_equation("dt(p) - 0.5*lap(p) = div(f*p)")
    # One matrix for all modes steps twice as fast as the default, which is one for each wavenumber in x.
    solver = problem.build_solver(setting.timestepper, matrix_coupling=[True] * 2, enforce_real_cadence=None)
    ready = time.perf_counter()
    for _ in range(setting.steps):
        solver.step(1 / setting.steps)
    end = time.perf_counter()
    p.change_scales(1)
    return Result(l1_error(p["g"], *layout.local_grids(*bases)), end - ready, end - start)


def repeat(setting: Setting) -> Result:
    return Result(*np.min([solve(setting) for _ in range(3)], axis=0).tolist())


def search(target: float) -> Setting:
    def suffices(timestepper: str, dealias: float, modes: int, steps: int) -> bool:
        return solve(Setting(timestepper, dealias, "matrix", modes, steps)).error <= target

    found: list[Setting] = []
    for (timestepper, stages), dealias in product(STAGES.items(), (1, 1.5)):
        # A stage costs much the same in each, so one that needs far more of them cannot win.
        most = 1.5 * min((STAGES[each.timestepper] * each.steps for each in found), default=512)
        ladder = rungs(8, int(most / stages))
        if suffices(timestepper, dealias, MODES[-1], ladder[-1]):
            for modes, steps in frontier(MODES, ladder, partial(suffices, timestepper, dealias)):
                found += [Setting(timestepper, dealias, each, modes, steps) for each in ("matrix", "fftw")]
    return min(found, key=lambda setting: repeat(setting).stepping)


if __name__ == "__main__":
    logging.disable(logging.INFO)
    action, argument = sys.argv[1], json.loads(sys.argv[2])
    if action == "search":
        print(json.dumps(search(argument)._asdict()))
    else:
        print(json.dumps({"solve": solve, "repeat": repeat}[action](Setting(**argument))._asdict()))
