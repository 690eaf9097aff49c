"""With default cells, the grid errors cover the truth. GRID_ANSWERS=300 runs the full check."""

import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from grid_problems import ACCURACY, problem
from known_answers import WORKERS, WithheldError, member
from known_problems import Figure, Problem
from program import Program
from test_known_answers import by_chance, listed, with_decks

PROBLEMS = int(os.environ.get("GRID_ANSWERS", "30"))
FULL_CHECK = 300


def estimate(grid, figure):
    """The value and its grid error."""
    if figure.name == "mean":
        return member(grid, "mean", 0), member(grid, "mean_grid_error", 0)
    if figure.name == "variance":
        return member(grid, "covariance", 0, 0), member(grid, "covariance_grid_error", 0, 0)
    found = member(grid, "observables", figure.name) if figure.formula else member(grid, figure.name)
    return found["value"], member(found, "grid_error")


@dataclass
class Outcome:
    """Of one figure. It has a `z`, in grid errors, unless it was withheld or its run failed."""

    problem: Problem
    figure: Figure
    grid: dict | None = None
    z: float | None = None
    relative_error: float | None = None  # the grid error over the truth
    withheld: str | None = None
    failure: str | None = None

    def __str__(self):
        head = f"{self.problem.number:4} {self.problem.family:42} {self.figure.name:14}"
        if self.failure:
            return f"{head} FAILED: {self.failure}"
        head += f" {self.grid['cells'][0]:6} cells {self.grid['seconds']:6.2f} s"
        if self.withheld:
            return f"{head}  withheld: {self.withheld}"
        return f"{head}  z {self.z:+9.2f}  grid_error/truth {self.relative_error:.1e}"


def judge(problem, figure, grid):
    try:
        value, error = estimate(grid, figure)
    except WithheldError as reason:
        return Outcome(problem, figure, grid, withheld=str(reason))
    z = (value - figure.truth) / max(error, ACCURACY * abs(figure.truth))
    return Outcome(problem, figure, grid, z, error / abs(figure.truth))


def solve(problem):
    with tempfile.TemporaryDirectory() as folder:
        program = Program(Path(folder))
        try:
            grid = program.run(program.write("deck.toml", problem.deck), env={"TMPDIR": folder})
        except (AssertionError, subprocess.TimeoutExpired) as error:
            failure = " ".join(str(error).split())[-400:] or "with no message"
            return [Outcome(problem, figure, failure=failure) for figure in problem.figures]
        finally:
            program.kill_jobs()
    return [judge(problem, figure, grid["fokker_planck"]) for figure in problem.figures]


def totals(found):
    z = [abs(outcome.z) for outcome in found if outcome.z is not None]
    failed = {outcome.problem.number for outcome in found if outcome.failure}
    seconds = {outcome.problem.number: outcome.grid["seconds"] for outcome in found if outcome.grid}
    return (
        f"{len(found)} figures, {sum(bool(outcome.withheld) for outcome in found)} withheld. "
        f"Of {len(z)}, {sum(one <= 2 for one in z) / max(len(z), 1):.1%} are within two grid errors and "
        f"{sum(one > 5 for one in z)} beyond five; the worst is at {max(z, default=0):.1f}. "
        f"{len(failed)} runs failed, and the others took {sum(seconds.values()):.1f} s."
    )


def test_grid_errors_cover_known_answers():
    with ThreadPoolExecutor(WORKERS) as pool:
        found = [outcome for solved in pool.map(solve, map(problem, range(PROBLEMS))) for outcome in solved]
    print(totals(found))
    failed = [outcome for outcome in found if outcome.failure]
    assert not failed, with_decks(failed)

    withheld = [outcome for outcome in found if outcome.z is None]
    given = [outcome for outcome in found if outcome.z is not None]
    missed = [outcome for outcome in given if abs(outcome.z) > 2]
    far = [outcome for outcome in given if abs(outcome.z) > 5]
    assert not far, with_decks(far)
    if PROBLEMS >= FULL_CHECK:
        assert len(missed) <= 0.03 * len(given), listed(missed)
        assert len(withheld) < 0.03 * len(found), listed(withheld)
    else:
        assert len(missed) <= by_chance(len(given), 0.03), listed(missed)
        assert len(withheld) <= by_chance(len(found), 0.03), listed(withheld)
