"""The time to an error of 1e-4 in the survival at T, T/2 and T/4, beside PyDDM. The run to T is timed."""

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
from peers.ladders import frontier, rungs
from peers.passages import HORIZONS, PASSAGES, Passage
from peers.with_pyddm import METHODS, Setting, solve
from peers.work import Array

from grid.runs import ROUNDS, Run, run_driftback, run_peer
from grid.survival import reference

ERROR = 1e-4
MOST_STEPS = {"c": 2**16, "cn": 2**12}


def run_on(problem: Passage, cells: int | None, share: float = 1) -> Run:
    drift = " + ".join(
        f"({factor}){term}"
        for factor, term in [(problem.bias, ""), (problem.gain, "*x"), (problem.ramp, "*t")]
        if factor != 0
    )
    deck = f"""data = {{ kind = "point", at = {problem.start} }}
sde = {{ kind = "formula", drift = "{drift}", diffusion = 1, t_end = {share * problem.end} }}
domain = {{ lower = -1, upper = 1, boundary = "absorbing" }}
[fokker_planck]"""
    return run_driftback(deck, *([f"fokker_planck.cells={cells}"] if cells else []))


def our_errors(problem: Passage, truth: Array, cells: int | None) -> Iterator[float]:
    for share, survival in zip(HORIZONS, truth, strict=True):
        yield abs(run_on(problem, cells, share).summary["survival"]["value"] - survival)


def fewest_cells(problem: Passage, truth: Array) -> int:
    for cells in rungs(8, 4096):
        if all(error <= ERROR for error in our_errors(problem, truth, cells)):
            return cells
    raise RuntimeError("no rung is fine enough for driftback")


def their_error(problem: Passage, truth: Array, setting: Setting) -> float:
    return float(abs(solve(problem, setting)[0] - truth).max())


def quickest_setting(problem: Passage, truth: Array, method: str) -> Setting:
    def suffices(intervals: int, steps: int) -> bool:
        return their_error(problem, truth, Setting(method, intervals, steps)) <= ERROR

    found = [
        Setting(method, *pair) for pair in frontier(rungs(8, 512), rungs(16, MOST_STEPS[method]), suffices)
    ]
    if not found:
        raise RuntimeError(f"no rung is fine enough for PyDDM's {METHODS[method]}")
    return min(found, key=lambda setting: min(solve(problem, setting)[1] for _ in range(3)))


def compare(name: str, problem: Passage) -> None:
    truth = reference(problem)
    settings = [quickest_setting(problem, truth, method) for method in METHODS]
    grids = [fewest_cells(problem, truth), None]

    def time_theirs(setting: Setting) -> tuple[float, float]:
        return solve(problem, setting)[1], run_peer([sys.executable], "with_pyddm", name, *setting)[0]

    def time_ours(cells: int | None) -> tuple[float, float]:
        run = run_on(problem, cells)
        return run.seconds, run.whole

    timers = [partial(time_theirs, each) for each in settings] + [partial(time_ours, each) for each in grids]
    best = np.min([[timer() for timer in timers] for _ in range(ROUNDS)], axis=0)
    theirs, ours = best[: len(settings)], best[len(settings) :]
    for setting, (seconds, whole) in zip(settings, theirs, strict=True):
        print(
            f"| {name} | PyDDM, {METHODS[setting.method]}",
            f"| dx = 1/{setting.intervals}, {setting.steps} steps",
            f"| {their_error(problem, truth, setting):.1e} | {seconds:.3g} | {whole:.3g} | | |",
        )
    for cells, times in zip(grids, ours, strict=True):
        summary = run_on(problem, cells).summary
        ratios = theirs.min(axis=0) / times
        print(
            f"| {name} | driftback, {'fewest cells' if cells else 'default'}",
            f"| {summary['cells'][0]} cells, {summary['steps']} steps",
            f"| {max(our_errors(problem, truth, cells)):.1e} | {times[0]:.3g} | {times[1]:.3g}",
            f"| {ratios[0]:.3g} | {ratios[1]:.3g} |",
            flush=True,
        )


def report() -> None:
    print("| problem | solver | grid | worst error | seconds | whole command | ratio | whole ratio |")
    print("|---" * 8 + "|")
    for name, problem in PASSAGES.items():
        compare(name, problem)
    print("\nRatios are to the faster of PyDDM's methods (target 10)")
