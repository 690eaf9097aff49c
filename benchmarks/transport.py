"""Exact transport beside POT on one core, in time and peak memory. Each solve is a process of its own.

With --large: how the time grows, one core against two, and the bracket for 1e8 particles."""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from compare import CORES, PROGRAM, ROOT
from peers.work import MEANS, MODE_STD

POT = """
import json, sys, time, numpy as np, ot
a, b, metric = np.load("a.npy"), np.load("b.npy"), "sqeuclidean" if sys.argv[1] == "w2" else "euclidean"
weights = np.full(len(a), 1 / len(a))
start = time.perf_counter()
if sys.argv[2] == "lazy":
    total = ot.lp.emd2_lazy(a, b, weights, weights, metric=metric, numItermax=10**10, return_matrix=False)
else:
    total = ot.emd2(weights, weights, ot.dist(a, b, metric), numItermax=10**10)
print(json.dumps([float(total) ** (0.5 if sys.argv[1] == "w2" else 1), time.perf_counter() - start]))
"""
PAIRS = {
    "ring, ring": ("ring", "ring"),
    "Gaussian, ring": ("plane", "ring"),
    "Gaussians in 8-D": ("space", "space"),
    "lognormals, σ = 3": ("lognormal", "lognormal"),
}


def write_pair(folder: str, pair: str, points: int) -> None:
    rng = np.random.default_rng(1)
    for law, name in zip(PAIRS[pair], ["a.npy", "b.npy"], strict=True):
        x = rng.standard_normal((points, 8 if law == "space" else 2))
        if law == "ring":
            x = MEANS[rng.integers(8, size=points)] + MODE_STD * x
        np.save(Path(folder, name), np.exp(3 * x) if law == "lognormal" else x)


def measured(command: list[str], folder: str, cores: int = 1, threads: int = 1) -> tuple[Any, float, float]:
    """Its output as JSON, its seconds, and its peak in megabytes."""
    start = time.perf_counter()
    pinned = ["taskset", "-c", ",".join(map(str, CORES[:cores])), *command]
    environment = (
        os.environ
        | {"OMP_NUM_THREADS": str(threads)}
        | {f"POT_BACKEND_DISABLE_{name}": "1" for name in ("PYTORCH", "JAX")}
    )
    with subprocess.Popen(
        pinned, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as job:
        assert job.stdout
        output = job.stdout.read()
        peak = os.wait4(job.pid, 0)[2].ru_maxrss / 1e3
    return json.loads(output or "null"), time.perf_counter() - start, peak


def ours(metric: str) -> list[str]:
    return [PROGRAM, "compare", "a.npy", "b.npy", "--metrics", metric, "--exact", "--json"]


def beside_pot(folder: str) -> None:
    print(
        "| clouds | metric | points | seconds | `emd2` | lazy | ratio to `emd2` | MB | `emd2` MB |\n"
        + "|---" * 9
        + "|"
    )
    cases = [(pair, "w2") for pair in PAIRS] + [("Gaussian, ring", "w1")]
    for points, (pair, metric) in itertools.product((4096, 16384), cases):
        write_pair(folder, pair, points)
        result, seconds, peak = min(
            (measured(ours(metric), folder) for _ in range(2)), key=lambda run: run[1]
        )
        (value, theirs), _, their_peak = measured([sys.executable, "-c", POT, metric, "dense"], folder)
        assert abs(result[metric]["value"] - value) < 1e-8 * value and result[metric]["gap"] < 1e-8
        lazy = (
            f"{measured([sys.executable, '-c', POT, metric, 'lazy'], folder)[0][1]:.1f}"
            if points == 4096
            else ""
        )
        print(
            f"| {pair} | {metric} | {points} | {seconds:.2f} | {theirs:.1f} | {lazy} |",
            f"{theirs / seconds:.1f} | {peak:.0f} | {their_peak:.0f} |",
            flush=True,
        )


def large(folder: str, most: int) -> None:
    print("| points | one core | two threads | two ranks | MB |\n" + "|---" * 5 + "|")
    for points in (n for n in (16384, 65536, 262144, 2**20) if n <= most):
        write_pair(folder, "Gaussian, ring", points)
        launcher = ["mpirun", "--bind-to", "none", "-n", "2"]
        runs = [measured(ours("w2"), folder), measured(ours("w2"), folder, 2, 2)]
        runs += [measured(launcher + ours("w2"), folder, 2)] if points <= 65536 else []
        assert all(run[0] == runs[0][0] for run in runs)
        print(
            f"| {points} |",
            " | ".join(f"{run[1]:.1f}" for run in runs),
            "|" * (4 - len(runs)),
            f"{runs[0][2]:.0f} |",
            flush=True,
        )

    # In so short a time the ensemble stays where its prior is.
    overrides = [
        "particles=1e8",
        "data={kind='gaussian', mean=[0, 0], std=1}",
        "sde.t_end=1e-9",
        "forward=",
        "reverse={steps=1, snapshots=0}",
    ]
    overrides += [
        "reverse.prior={kind='gaussian', mean=[0.3, 0.4], std=1}",
        "measure={metrics=['w2'], points=1e8}",
    ]
    command = [PROGRAM, "run", str(ROOT / "inputs/ring.toml"), *overrides, "--out", "out"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    print(
        "\n1e8 particles of a Gaussian that is shifted by 0.5:",
        json.loads(Path(folder, "out/summary.json").read_text())["measure"],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", type=int, nargs="?", const=262144, metavar="MOST_POINTS")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        large(folder, arguments.large) if arguments.large else beside_pot(folder)


if __name__ == "__main__":
    main()
