"""First passage in PyDDM. As a script: PROBLEM METHOD INTERVALS STEPS, which prints the survivals."""

import json
import logging
import sys
import time
from typing import NamedTuple

import numpy as np
import pyddm  # type: ignore[import-not-found, import-untyped, unused-ignore]

from peers.passages import HORIZONS, PASSAGES, Passage

# Its solver in C takes backward Euler steps, and its Crank-Nicolson solver is in Python.
METHODS = {"c": "backward Euler in C", "cn": "Crank–Nicolson"}

pyddm.set_log_level(logging.ERROR)  # it warns of every dx or dt above 0.01


class Setting(NamedTuple):
    method: str
    intervals: int  # 1 / dx
    steps: int


def solve(problem: Passage, setting: Setting) -> tuple[list[float], float]:
    """The survival at each horizon, and the seconds of the solve alone."""
    dt = problem.end / setting.steps
    # Its Crank-Nicolson solver reads the drift one step early, which would leave it of first order.
    bias = problem.bias + (problem.ramp * dt if setting.method == "cn" else 0)
    model = pyddm.Model(
        drift=pyddm.DriftLinear(drift=bias, x=problem.gain, t=problem.ramp),
        noise=pyddm.NoiseConstant(noise=1),
        bound=pyddm.BoundConstant(B=1),
        IC=pyddm.ICPoint(x0=problem.start),
        dx=1 / setting.intervals,
        dt=dt,
        T_dur=problem.end,
    )
    start = time.perf_counter()
    solution = model.solve_numerical_c() if setting.method == "c" else model.solve_numerical_cn()
    seconds = time.perf_counter() - start
    exits = solution.choice_upper + solution.choice_lower
    survival = 1 - np.cumsum(exits)
    if setting.method == "cn":
        survival += exits / 2  # the trapezoidal rule; `prob_undecided` is a plain sum, and so of first order
    return [float(survival[round(share * setting.steps)]) for share in HORIZONS], seconds


if __name__ == "__main__":
    name, method, intervals, steps = sys.argv[1:]
    print(json.dumps(solve(PASSAGES[name], Setting(method, int(intervals), int(steps)))[0]))
