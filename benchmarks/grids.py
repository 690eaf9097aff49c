"""On one core: the time to an L1 error of 1e-3 beside py-pde and fplanck, and a step's time by the cells.

It solves dX = A X dt + dW from N((1, 0.5), 0.3^2 I) up to time 1, on [-4, 4]^2, with a Gaussian answer."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fplanck
import h5py
import numpy as np
import pde
from compare import CORES, PROGRAM
from peers.work import Array
from scipy import constants

DECK = """data = { kind = "gaussian", mean = [1, 0.5], std = 0.3 }
sde = { kind = "linear", A = [[-1, 0.5], [-0.5, -1]], B = 1 }
fokker_planck = { lower = -4, upper = 4 }"""
LADDER = [round(16 * 2 ** (k / 6)) for k in range(31)]

Solve = Callable[[], tuple[Array, float]]  # the density at the cells' centres, and the seconds


def centres(cells: int) -> list[Array]:
    axis = (np.arange(cells) + 0.5) * 8 / cells - 4
    return list(np.meshgrid(axis, axis, indexing="ij"))


def exact(cells: int, t: float) -> Array:
    x, y = centres(cells)
    mean = (1 + 0.5j) * np.exp(-(1 + 0.5j) * t)
    variance = 0.5 + (0.09 - 0.5) * np.exp(-2 * t)
    density: Array = np.exp(-(abs(x + 1j * y - mean) ** 2) / (2 * variance)) / (2 * np.pi * variance)
    return density


def run_driftback(*overrides: str) -> tuple[Array, Any]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "deck.toml").write_text(DECK)
        subprocess.run(
            [PROGRAM, "run", "deck.toml", "--out", "out", *overrides],
            cwd=folder,
            check=True,
            capture_output=True,
        )
        with h5py.File(f"{folder}/out/fokker_planck/0000.h5") as file:
            return file["density"][0], json.loads(Path(folder, "out/summary.json").read_text())[
                "fokker_planck"
            ]


def with_driftback(cells: int) -> Solve:
    """Its time includes setting up, and the coarser solve that gives the errors."""

    def solve() -> tuple[Array, float]:
        density, summary = run_driftback(f"fokker_planck.cells={cells}")
        return density, summary["seconds"]

    return solve


def with_py_pde(cells: int) -> Solve:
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
        state = pde.ScalarField(grid, exact(cells, 0))
        start = time.perf_counter()
        stepper(state, 0, 1)
        return state.data, time.perf_counter() - start

    return solve


def with_fplanck(cells: int) -> Solve:
    """Without the time that it takes to build its matrix."""
    vars(np).setdefault("product", np.prod)  # NumPy 2 removed the name that it uses
    equation = fplanck.fokker_planck(
        temperature=0.5 / constants.k,
        drag=1,
        extent=[8, 8],
        resolution=8 / cells * (1 + 1e-12),
        force=lambda x, y: np.array([0.5 * y - x, -0.5 * x - y]),
    )

    def solve() -> tuple[Array, float]:
        start = time.perf_counter()
        density = equation.propagate(lambda *_: exact(cells, 0), 1, normalize=False)
        return density, time.perf_counter() - start

    return solve


def error_of(solve: Solve, cells: int) -> float:
    return float(abs(solve()[0] - exact(cells, 1)).sum() * (8 / cells) ** 2)


def coarsest(prepare: Callable[[int], Solve]) -> tuple[int, float, Solve]:
    """The first rung that is accurate enough. Those that even order 4 could not reach are skipped."""
    least = 0.0
    for cells in LADDER:
        if cells < least:
            continue
        solve = prepare(cells)
        if (error := error_of(solve, cells)) <= 1e-3:
            return cells, error, solve
        least = cells * (error / 1e-3) ** 0.25
    raise RuntimeError("no rung is fine enough")


def main() -> None:
    os.sched_setaffinity(0, CORES[:1])
    found = {
        "driftback": coarsest(with_driftback),
        "py-pde": coarsest(with_py_pde),
        "fplanck": coarsest(with_fplanck),
    }
    best = np.min([[solve()[1] for _, _, solve in found.values()] for _ in range(5)], axis=0)
    print("| solver | cells | L1 error | seconds |\n|---|---|---|---|")
    for (name, (cells, error, _)), seconds in zip(found.items(), best, strict=True):
        print(f"| {name} | {cells}² | {error:.1e} | {seconds:.3f} |")
    print(f"\nRatio to the faster peer: {best[1:].min() / best[0]:.1f} (target 10)\n")

    print("| cells | seconds for a step | µs for each cell |\n|---|---|---|")
    cube = ["data.mean=[1, 0.5, 0]", "sde.A=-1"]
    for cells, more in [(128, []), (256, []), (512, []), (1024, []), (128, cube)]:
        overrides = [f"fokker_planck.cells={cells}", "fokker_planck.steps=8", "sde.t_end=0.2", *more]
        step = (
            min(run_driftback(*overrides)[1]["seconds"] for _ in range(3 if cells <= 256 and not more else 1))
            / 8
        )
        print(
            f"| {cells}{'³' if more else '²'} | {step:.3g} |",
            f"{1e6 * step / cells ** (3 if more else 2):.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
