"""The solver's seconds for fixed steps with the default preconditioner, and with PETSc's in its place."""

import subprocess
import sys

from grid.runs import Run, RunFailed, run_driftback
from grid.swirl import CUBE, DECK, SHORT

LIMIT = 60  # seconds for each run
# hypre's PFMG is not among them: PETSc has it only for a matrix of type MATHYPRESTRUCT.
OTHERS = {"BoomerAMG": "-pc_type hypre", "GAMG": "-pc_type gamg", "ILU": "-pc_type ilu"}
# In the logarithm of the price. The noises are correlated, and vanish on one side.
HESTON = """data = { kind = "gaussian", mean = [0, 0.09], std = [0.05, 0.015] }
fokker_planck = { lower = [-2.5, 0], upper = [1.5, 0.5], cells = 128, steps = 16 }

[sde]
kind = "formula"
variables = ["x", "v"]
parameters = { kappa = 2, theta = 0.09, xi = 0.3, rho = -0.7 }
drift = ["-v/2", "kappa*(theta - v)"]
diffusion = [["sqrt(v)", 0], ["rho*xi*sqrt(v)", "sqrt(1 - rho^2)*xi*sqrt(v)"]]
nonnegative = ["v"]"""
PROBLEMS = {
    "smooth, 256²": [DECK, "fokker_planck.cells=256", *SHORT],
    "smooth, 512²": [DECK, "fokker_planck.cells=512", *SHORT],
    "smooth, 64³": [DECK, "fokker_planck.cells=64", *SHORT, *CUBE],
    "Heston, 128²": [HESTON],
}


def best_run(*arguments: str) -> Run:
    """Of three, or as many as start within five seconds."""
    runs: list[Run] = []
    while len(runs) < 3 and sum(run.whole for run in runs) < 5:
        runs.append(run_driftback(*arguments, limit=LIMIT))
    return min(runs, key=lambda run: run.seconds)


def seconds_with(options: str, problem: list[str], ours: Run) -> float | str:
    """Or why there are none."""
    try:
        run = best_run(*problem, f"fokker_planck.petsc_options='{options}'")
    except subprocess.TimeoutExpired:
        return f"over {LIMIT}"
    except RunFailed as failure:
        print(f"{options}: {str(failure).splitlines()[-1]}", file=sys.stderr)
        return "fails"
    difference = abs(run.density - ours.density).sum() / ours.density.sum()
    return run.seconds if difference < 1e-3 else f"differs by {difference:.0e}"


def report() -> None:
    print("| problem | default |", " | ".join(OTHERS), "| ratio of the best other |")
    print("|---" * (len(OTHERS) + 3) + "|")
    for name, problem in PROBLEMS.items():
        ours = best_run(*problem)
        others = [seconds_with(options, problem, ours) for options in OTHERS.values()]
        finished = [each for each in others if isinstance(each, float)]
        cells = " | ".join(each if isinstance(each, str) else f"{each:.3g}" for each in others)
        ratio = f"{min(finished) / ours.seconds:.2f}" if finished else ""
        print(f"| {name} | {ours.seconds:.3g} | {cells} | {ratio} |", flush=True)
