"""The time that a million particles of the double well take on one core, with the fewest steps that bring
the bias of both E X and E X^2 under 1e-3. It must stay under with the next rung of steps too, or it is
only changing its sign."""

import itertools
import json
import os
import subprocess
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


def driftback_trial(method: str, whole: bool, steps: int) -> Trial:
    """With `whole`, the time is that of the command: start-up, pilot, statistics and files."""
    seeds = iter(range(SAMPLES))

    def trial() -> tuple[Array, float]:
        with tempfile.TemporaryDirectory() as out:
            command = [
                PROGRAM,
                "run",
                str(ROOT / "inputs/double-well.toml"),
                "--out",
                out,
                f"seed={next(seeds)}",
            ]
            command += [f"particles={PARTICLES}", f"forward.method={method}", f"forward.steps={steps}"]
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            seconds = time.perf_counter() - start
            forward = json.loads(Path(out, "summary.json").read_text())["forward"]
        moments = np.array([forward["mean"][0], forward["observables"]["square"]["value"]])
        return moments, seconds if whole else forward["seconds"]

    return trial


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
        try:
            moments, taken = trial()
        except subprocess.CalledProcessError:
            return np.inf, 0  # it diverged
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
    ours = climb("driftback `weak2`", partial(driftback_trial, "weak2", False), np.inf)
    whole = climb("the same, as a whole command", partial(driftback_trial, "weak2", True), np.inf)
    theirs = np.inf
    for solver in SOLVERS:
        theirs = climb(f"diffrax `{solver}`", partial(diffrax_trial, solver), theirs)
    print(
        f"\nRatio to the fastest solver: {theirs / ours:.1f} (target 10); whole command {theirs / whole:.1f}"
    )


if __name__ == "__main__":
    main()
