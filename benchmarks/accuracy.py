"""The time that a million particles of the double well take on one core, with the bias of both E X and E X^2
under 1e-3. driftback runs with default settings. Each of diffrax's solvers takes the fewest steps that do:
the bias must stay under with the next rung of steps too, or it is only changing its sign."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from compare import CORES, PROGRAM, ROOT
from peers.with_diffrax import prepare_well
from peers.work import Array, Work

KNOWN = np.array([0.552617, 0.729824])
PARTICLES = 2**20
SAMPLES = 8  # so many runs measure a bias to 2e-4
LADDER = [8, 11, 16, 22, 32, 45, 64, 90, 128, 180, 256, 360, 512]
SOLVERS = [
    "Midpoint",
    "Heun",
    "Ralston",
    "SlowRK",
    "GeneralShARK",
    "SPaRK",
    "EulerHeun",
    "ItoMilstein",
    "Euler",
]

Trial = Callable[[], tuple[Array, float]]  # a new sample's two moments, and its seconds


def with_defaults() -> float:
    """Prints driftback's row, and returns the seconds of its whole command: start-up, pilot, statistics and
    files. They are the median over the seeds, since each seed's pilot chooses for itself."""
    errors, seconds, methods, steps = [], [], set(), set()
    for seed in range(SAMPLES):
        with tempfile.TemporaryDirectory() as out:
            command = [PROGRAM, "run", str(ROOT / "inputs/double-well.toml"), "--out", out]
            command += [f"seed={seed}", f"particles={PARTICLES}", "forward.method="]
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            seconds.append(time.perf_counter() - start)
            forward = json.loads(Path(out, "summary.json").read_text())["forward"]
        errors.append(np.array([forward["mean"][0], forward["observables"]["square"]["value"]]) - KNOWN)
        methods.add(f"`{forward['method']}`")
        steps.add(forward["steps"])
    bias, typical = np.abs(np.mean(errors, axis=0)).max(), float(np.median(seconds))
    name = f"driftback's whole command, which chose {' or '.join(sorted(methods))}"
    span = " to ".join(map(str, sorted({min(steps), max(steps)})))
    print(f"| {name} | {span} | {bias:.1e} | {typical:.3f} |", flush=True)
    if not bias < 1e-3:
        sys.exit("driftback's default steps leave a bias of 1e-3 or more")
    return typical


def diffrax_trial(solver: str, steps: int) -> Trial:
    batch = 2**14  # which stays in cache
    run = prepare_well(Work("well", "float64", batch, steps), solver)
    run()

    def trial() -> tuple[Array, float]:
        start = time.perf_counter()
        x = np.concatenate([run() for _ in range(PARTICLES // batch)])
        return np.array([x.mean(), (x**2).mean()]), time.perf_counter() - start

    return trial


def measure(trial: Trial, to_beat: float) -> tuple[float, float]:
    """The bias and the seconds. It gives up early if either is clearly too large."""
    errors: list[Array] = []
    bias = seconds = np.inf
    while len(errors) < SAMPLES:
        moments, taken = trial()
        errors.append(moments - KNOWN)
        bias, seconds = np.abs(np.mean(errors, axis=0)).max(), min(seconds, taken)
        if seconds > 1.3 * to_beat or not bias < 1e-3 + 2e-3 / np.sqrt(len(errors)):
            break
    return bias, seconds


def climb(name: str, prepare: Callable[[int], Trial], to_beat: float) -> float:
    """Prints the first rung that is accurate enough, and returns its time unless that is over `to_beat`."""
    for steps, finer in itertools.pairwise(LADDER):
        bias, seconds = measure(prepare(steps), to_beat)
        if seconds > 1.3 * to_beat:
            print(f"| {name} | {steps} or more | | slower |", flush=True)
            break
        if bias < 1e-3 and measure(prepare(finer), np.inf)[0] < 1.2e-3:
            print(f"| {name} | {steps} | {bias:.1e} | {seconds:.3f} |", flush=True)
            return min(seconds, to_beat)
    return to_beat


def main() -> None:
    np.seterr(all="ignore")  # long steps diverge
    os.sched_setaffinity(0, CORES[:1])
    print("| solver | steps | bias | seconds |\n|---|---|---|---|")
    ours = with_defaults()
    theirs = np.inf
    for solver in SOLVERS:
        theirs = climb(f"diffrax `{solver}`", partial(diffrax_trial, solver), theirs)
    print(f"\nRatio to the fastest solver: {theirs / ours:.1f} (target 20)")


if __name__ == "__main__":
    main()
