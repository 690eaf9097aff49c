"""Times whole commands with default settings beside whole Numba scripts with a specialist's scheme, on one
core and at equal error. A script takes the fewest steps whose bias is within the larger of driftback's step
error and half its sampling error. Neither that search nor compiling is timed."""

import argparse
import json
import math
import os
import re
import subprocess
import sys
import tempfile
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from compare import CORES, PROGRAM, ROOT
from peers.work import Array

PARTICLES = 100_000
LADDER = sorted({round(2 ** (k / 2)) for k in range(2, 35)})
# A bias that is near its limit is measured with up to so many ensembles, or for about so long.
MOST_ENSEMBLES, MOST_SECONDS = 256, 60
TARGET = 2
PILOT_SHARE, PILOT_SECONDS = 0.25, 0.3  # a pilot may exceed one of these
PILOT_LINE = re.compile(r"^(forward|reverse): a pilot of (\d+) particles .* in (\S+) s\b", re.MULTILINE)

HESTON = """
data = {{ kind = "point", at = [100, {start}] }}
forward.observables.call = "exp(-r*t)*max(S - 100, 0)"
[sde]
kind = "formula"
variables = ["S", "v"]
parameters = {{ {parameters} }}
drift = ["r*S", "kappa*(theta - v)"]
diffusion = [["sqrt(v)*S", 0], ["rho*xi*sqrt(v)", "sqrt(1 - rho^2)*xi*sqrt(v)"]]
nonnegative = ["v"]
t_end = {end}
"""
OSCILLATOR = """
data = { kind = "gaussian", mean = [0, 0], std = 1 }
forward.observables = { q2 = "q^2", p2 = "p^2" }
[sde]
kind = "formula"
variables = ["q", "p"]
parameters = { gamma = 0.1 }
drift = ["p", "-q - gamma*p"]
diffusion = [0, "sqrt(2*gamma)"]
t_end = 100
"""
STIFF = """
data = { kind = "point", at = [1, 0] }
forward = {}
[sde]
kind = "formula"
parameters = { eps = 1e-4 }
drift = ["-x*y^2", "-y/eps"]
diffusion = [0, "sqrt(2/eps)"]
"""


@dataclass(frozen=True)
class Problem:
    deck: str
    scheme: str  # the script's
    known: dict[str, float]  # by observable; "mean" is that of the first component


def stiff_mean(eps: float) -> float:
    """E exp(-∫y² dt) by Cameron and Martin's formula. exp(-1) is off by several sampling errors."""
    rate = 1 / eps
    tilted = math.sqrt(rate**2 + 4 * rate)
    return math.exp((rate - tilted) / 2) / math.sqrt((1 + rate / tilted) / 2)


PROBLEMS = {
    "heston": Problem(
        HESTON.format(start=0.04, parameters="kappa = 0.5, theta = 0.04, xi = 1, rho = -0.9, r = 0", end=10),
        "QE",
        {"call": 13.08467},
    ),
    "heston-mild": Problem(
        HESTON.format(
            start=0.010201, parameters="kappa = 6.21, theta = 0.019, xi = 0.61, rho = -0.7, r = 0.0319", end=1
        ),
        "QE",
        {"call": 6.8061},
    ),
    "oscillator": Problem(OSCILLATOR, "BAOAB", {"q2": 1, "p2": 1}),
    "stiff": Problem(STIFF, "exponential", {"mean": stiff_mean(1e-4)}),
}


def timed(*command: object) -> tuple[float, subprocess.CompletedProcess[str]]:
    start = time.perf_counter()
    result = subprocess.run([str(word) for word in command], check=True, capture_output=True, text=True)
    return time.perf_counter() - start, result


def run_driftback(deck: Path, *overrides: str) -> tuple[float, Any, str]:
    """The command's seconds, its summary and its messages."""
    with tempfile.TemporaryDirectory() as out:
        seconds, result = timed(PROGRAM, "run", deck, *overrides, "--out", out)
        return seconds, json.loads(Path(out, "summary.json").read_text()), result.stderr


def run_script(name: str, steps: int, particles: int = PARTICLES, seed: int = 0) -> tuple[float, Any]:
    script = ROOT / "benchmarks/peers/specialists.py"
    seconds, result = timed(sys.executable, script, name, steps, particles, seed)
    return seconds, json.loads(result.stdout)


def estimates(forward: Any, problem: Problem) -> Array:
    """Rows of the values, the standard errors and the step errors."""
    try:
        columns = [
            [forward[key][0] for key in ("mean", "mean_stderr", "mean_step_error")]
            if name == "mean"
            else [forward["observables"][name][key] for key in ("value", "stderr", "step_error")]
            for name in problem.known
        ]
        return np.array(columns, dtype=float).T
    except (KeyError, TypeError):
        sys.exit(f"driftback withheld a figure or its error: {json.dumps(forward)}")


def bias_share(name: str, steps: int, allowed: Array) -> float:
    """The script's largest bias, over what is allowed. The sample grows until it shows on which side of 1
    that is."""
    known = np.array(list(PROBLEMS[name].known.values()))
    total, variance = np.zeros(len(known)), np.zeros(len(known))
    ensembles, seconds = 0, 0.0
    while True:
        more = min(max(ensembles, 1), 32)
        taken, answer = run_script(name, steps, more * PARTICLES, seed=1 + ensembles)
        if not np.isfinite([answer["means"], answer["errors"]]).all():
            return math.inf
        total += more * np.array(answer["means"])
        variance += (more * np.array(answer["errors"])) ** 2
        ensembles, seconds = ensembles + more, seconds + taken
        bias, doubt = np.abs(total / ensembles - known), 3 * np.sqrt(variance) / ensembles
        settled = (bias - doubt > allowed).any() or (bias + doubt < allowed).all()
        if settled or ensembles >= MOST_ENSEMBLES or seconds > MOST_SECONDS:
            return float((bias / allowed).max())


def fewest_steps(name: str, allowed: Array) -> int:
    for steps in LADDER:
        if bias_share(name, steps, allowed) <= 1:
            return steps
    sys.exit(f"the script for {name} is still biased with {LADDER[-1]} steps")


def beside_specialists(folder: Path, names: list[str], rounds: int) -> None:
    print(f"Seconds for {PARTICLES:,} particles on one core: the best of {rounds} interleaved rounds.")
    print("The miss is driftback's, in combined errors. The ratio is the script's time over its own.\n")
    print("| problem | driftback | steps | miss | seconds | script | steps | seconds | its kernel ", end="")
    print("| ratio | target |\n" + "|---" * 11 + "|")
    for name in names:
        problem, deck = PROBLEMS[name], folder / f"{name}.toml"
        deck.write_text(f"particles = {PARTICLES}\n{problem.deck}")
        forward = run_driftback(deck)[1]["forward"]
        values, stderr, step_error = estimates(forward, problem)
        miss = (np.abs(values - list(problem.known.values())) / np.hypot(stderr, step_error)).max()
        steps = fewest_steps(name, np.maximum(step_error, stderr / 2))  # which also fills Numba's cache
        times = []
        for _ in range(rounds):
            seconds, answer = run_script(name, steps)
            times.append([run_driftback(deck)[0], seconds, answer["seconds"]])
        ours, theirs, kernel = np.min(times, axis=0)
        print(
            f"| {name} | `{forward['method']}` | {forward['steps']} | {miss:.1f} | {ours:.2f} "
            f"| {problem.scheme} | {steps} | {theirs:.2f} | {kernel:.2f} | {theirs / ours:.1f} "
            f"| {TARGET} |",
            flush=True,
        )


def lorenz_96(size: int = 40) -> str:
    x = [f"x{k + 1}" for k in range(size)]
    drift = [f"({x[(k + 1) % size]} - {x[k - 2]})*{x[k - 1]} - {x[k]} + 8" for k in range(size)]
    return f"""
particles = 2000
data = {{ kind = "gaussian", dimension = {size}, mean = 8, std = 0.1 }}
sde = {{ kind = "formula", drift = {json.dumps(drift)}, diffusion = 1, t_end = 20 }}
[forward]
"""


def shortened(sections: dict[str, Any]) -> list[str]:
    """Overrides that cut what the stages with a pilot do not need."""
    overrides = [f"{stage}=" for stage in ("measure", "bound", "wgan") if stage in sections]
    if "train" in sections:
        overrides.append("train.steps=200")
        if "audit_steps" in sections["train"]:
            overrides.append("train.audit_steps=")
    return overrides


def pilots(folder: Path, names: list[str] | None) -> None:
    print(f"Seconds on one core. A pilot is slow if it takes over {PILOT_SHARE:.0%} of its stage, ", end="")
    print(f"which includes it, and over {PILOT_SECONDS} s.\n")
    print(
        "| deck | stage | method | steps | pilot's particles | pilot | stage | share | |\n" + "|---" * 9 + "|"
    )
    chaotic = folder / "lorenz-96.toml"
    chaotic.write_text(lorenz_96())
    for deck in [*sorted((ROOT / "inputs").glob("*.toml")), chaotic]:
        sections = tomllib.loads(deck.read_text())
        stages = [stage for stage in ("forward", "reverse") if stage in sections]
        if not stages or (names and deck.stem not in names):
            continue
        try:
            _, summary, messages = run_driftback(deck, *shortened(sections))
        except subprocess.CalledProcessError as error:
            print(
                f"| {deck.stem} {'| ' * 7}| **failed**: {' '.join(error.stderr.split())[-200:]} |", flush=True
            )
            continue
        lines = PILOT_LINE.findall(messages)
        for stage in stages:
            own = [(particles, float(seconds)) for name, particles, seconds in lines if name == stage]
            pilot, whole = sum(seconds for _, seconds in own), summary[stage]["seconds"]
            slow = pilot > max(PILOT_SHARE * whole, PILOT_SECONDS)
            method = summary[stage].get("method") or summary[stage]["sampler"]
            print(
                f"| {deck.stem} | {stage} | `{method}` | {summary[stage]['steps']} "
                f"| {own[-1][0] if own else 'none'} | {pilot:.3f} | {whole:.3f} | {pilot / whole:.0%} "
                f"| {'**slow**' if slow else ''} |",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--pilot", action="store_true", help="instead, time the pilot of each deck of inputs/"
    )
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these problems, or these decks")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if not arguments.pilot and not set(arguments.only or []) <= set(PROBLEMS):
        parser.error(f"the problems are {', '.join(PROBLEMS)}")
    os.sched_setaffinity(0, CORES[:1])
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(OMP_NUM_THREADS="1", NUMBA_CACHE_DIR=folder)
        if arguments.pilot:
            pilots(Path(folder), arguments.only)
        else:
            beside_specialists(Path(folder), arguments.only or list(PROBLEMS), arguments.rounds)


if __name__ == "__main__":
    main()
