"""Runs the problems of known_problems.py with default settings, and judges the errors that they report."""

import argparse
import math
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from known_problems import Figure, Problem, label, problem
from program import Program

WORKERS = 2


class WithheldError(Exception):
    """Its text is the summary's reason."""


def member(value, *path):
    for key in [*path, None]:
        if isinstance(value, dict) and value.get("value", 0) is None:
            raise WithheldError(value["reason"])
        if key is not None:
            value = value[key]
    return value


def estimate(forward, figure):
    """The value, its standard error and its step error. A step error that is not mentioned counts as 0."""

    def step_error(holder, key, *path):
        return member(holder, key, *path) if key in holder else 0

    k = figure.component
    if figure.name == "mean":
        mean, stderr = member(forward, "mean", k), member(forward, "mean_stderr", k)
        return mean, stderr, step_error(forward, "mean_step_error", k)
    if figure.name == "std":
        std = math.sqrt(member(forward, "covariance", k, k))
        stderr = member(forward, "covariance_stderr", k, k) / (2 * std) if std else 0
        return std, stderr, step_error(forward, "std_step_error", k)
    found = member(forward, "observables", figure.name) if figure.formula else member(forward, figure.name)
    return found["value"], member(found, "stderr"), step_error(found, "step_error")


@dataclass
class Outcome:
    """Of one figure. It has a `z`, in combined errors, unless it was withheld or its run failed."""

    problem: Problem
    figure: Figure
    forward: dict | None = None
    z: float | None = None
    step_share: float | None = None  # the step error over the standard error
    withheld: str | None = None
    failure: str | None = None

    def __str__(self):
        head = f"{self.problem.number:4} {self.problem.family:50} {label(self.figure):14}"
        if self.failure:
            return f"{head} FAILED: {self.failure}"
        head += " {method:8} {steps:8} steps {seconds:7.2f} s".format_map(self.forward)
        if self.withheld:
            return f"{head}  withheld: {self.withheld}"
        return f"{head}  z {self.z:+6.2f}  step_error/stderr {self.step_share:5.2f}"


def judge(problem, figure, forward):
    try:
        value, stderr, step_error = estimate(forward, figure)
    except WithheldError as reason:
        return Outcome(problem, figure, forward, withheld=str(reason))
    combined = math.hypot(stderr, step_error)
    z = (value - figure.truth) / combined if combined else math.inf
    return Outcome(problem, figure, forward, z, step_error / stderr if stderr else math.inf)


def solve(problem, overrides=()):
    with tempfile.TemporaryDirectory() as folder:
        program = Program(Path(folder))
        try:
            deck = program.write("deck.toml", problem.deck)
            forward = program.run(deck, *overrides, env={"TMPDIR": folder})["forward"]
        except (AssertionError, subprocess.TimeoutExpired) as error:
            failure = " ".join(str(error).split())[-400:] or "with no message"
            return [Outcome(problem, figure, failure=failure) for figure in problem.figures]
        finally:
            program.kill_jobs()
    return [judge(problem, figure, forward) for figure in problem.figures]


def outcomes(numbers, overrides=(), workers=WORKERS):
    with ThreadPoolExecutor(workers) as pool:
        for solved in pool.map(lambda number: solve(problem(number), overrides), numbers):
            yield from solved


def totals(found):
    z = np.abs([outcome.z for outcome in found if outcome.z is not None])
    failed = {outcome.problem.number for outcome in found if outcome.failure}
    seconds = {outcome.problem.number: outcome.forward["seconds"] for outcome in found if outcome.forward}
    return (
        f"{len(found)} figures, {sum(bool(outcome.withheld) for outcome in found)} withheld. "
        f"Of {len(z)}, {np.sum(z <= 2) / max(len(z), 1):.1%} are within two combined errors and "
        f"{np.sum(z > 6)} beyond six; the worst is at {z.max(initial=0):.1f}. "
        f"{len(failed)} runs failed, and the others took {sum(seconds.values()):.1f} s."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, nargs="?", default=0)
    parser.add_argument("count", type=int, nargs="?", default=40)
    parser.add_argument("overrides", nargs="*", help="for every run, such as forward.steps=1000")
    parser.add_argument("--deck", type=int, metavar="K", help="only print the deck of problem K")
    parser.add_argument("--workers", type=int, default=WORKERS)
    arguments = parser.parse_args()
    if arguments.deck is not None:
        print(problem(arguments.deck).deck, end="")
        return
    found = []
    numbers = range(arguments.first, arguments.first + arguments.count)
    for outcome in outcomes(numbers, arguments.overrides, arguments.workers):
        print(outcome, flush=True)
        found.append(outcome)
    print(totals(found))


if __name__ == "__main__":
    main()
