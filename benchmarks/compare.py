"""Times driftback and its peers on the same work and core, checks that they agree, and prints ratios."""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from peers.work import MEANS, Array, Work

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = str(Path(os.environ.get("DRIFTBACK", ROOT / "build/release/driftback")).resolve())
PEERS = {"NumPy": "numpy", "Numba": "numba", "PyTorch": "torch", "JAX": "jax", "diffrax": "diffrax"}
TARGETS = {
    ("forward", "float32"): 4,
    ("forward", "float64"): 4,
    ("reverse", "float32"): 2.5,
    ("reverse", "float64"): 4,
    ("well", "float32"): 4,
    ("well", "float64"): 4,
}
STEPS = 1000
RING = [str(ROOT / "inputs/ring.toml"), "measure="]
TYPED_VP = (
    "sde={kind='formula', parameters={b='0.1 + 19.9*t'}, drift=['-b*x/2', '-b*y/2'], diffusion='sqrt(b)'}"
)
DECKS = {
    "forward": [*RING, "reverse="],
    "typed": [*RING, "reverse=", TYPED_VP],
    "reverse": [*RING, "forward="],
    "well": [str(ROOT / "inputs/double-well.toml")],
}
PEER_SIZES = [2**11, 2**13, 2**15]  # each peer runs at the one that suits it best
CORES = sorted(os.sched_getaffinity(0))


def run_driftback(work: Work, cores: list[int], ranks: int = 1, sample: list[Array] | None = None) -> float:
    """Millions of particle-steps a second. With `sample`, the first final positions are appended to it."""
    with tempfile.TemporaryDirectory() as out:
        stage = "reverse" if work.reverse else "forward"
        command = [PROGRAM, "run", *DECKS[work.task], "--out", out, f"{stage}.snapshots=1"]
        command += [f"{stage}.method=euler", f"{stage}.steps={STEPS}", f"{stage}.pilot=0"]
        command += [f"particles={work.particles}", f"precision={work.precision}", "output.particles=100000"]
        launcher = ["taskset", "-c", ",".join(map(str, cores))]
        if ranks > 1:
            launcher += ["mpirun", "--bind-to", "none", "-n", str(ranks)]
        threads = {"OMP_NUM_THREADS": str(len(cores) // ranks)}
        subprocess.run(launcher + command, check=True, capture_output=True, env=os.environ | threads)
        if sample is not None:
            export = [PROGRAM, "export", f"{out}/{stage}/0000.h5", f"{out}/x.csv"]
            subprocess.run(export, check=True, capture_output=True)
            sample.append(np.loadtxt(f"{out}/x.csv", delimiter=",", skiprows=1, ndmin=2))
        seconds: float = json.loads(Path(out, "summary.json").read_text())[stage]["seconds"]
    return work.particles * STEPS / seconds / 1e6


def time_peer(work: Work, run: Callable[[], Array]) -> float:
    start = time.perf_counter()
    run()
    return work.particles * STEPS / (time.perf_counter() - start) / 1e6


def require_agreement(name: str, theirs: Array, ours: Array) -> None:
    """The noise differs, so moments and the width of the modes are compared in standard errors."""

    def features(x: Array) -> Array:
        x = x.astype(float)
        to_mode = ((x[:, None] - MEANS) ** 2).sum(axis=2).min(axis=1)
        return np.column_stack([x, x**2, x[:, 0] * x[:, -1], to_mode])

    a, b = features(theirs), features(ours)
    z = np.abs(a.mean(axis=0) - b.mean(axis=0)) / np.sqrt(a.var(axis=0) / len(a) + b.var(axis=0) / len(b))
    if not (z < 4.5).all():
        sys.exit(f"{name} disagrees with driftback by {z.max():.1f} standard errors")


def fastest_form(name: str, task: str, precision: str, ours: Array) -> Callable[[], float]:
    """Compiles the peer at each size, checks it, and returns a timer for its fastest size."""
    timers = []
    for particles in PEER_SIZES:
        work = Work(task, precision, particles, STEPS)
        peer = importlib.import_module(f"peers.with_{PEERS[name]}")
        run = peer.prepare_well(work) if task == "well" else peer.prepare(work)
        require_agreement(name, run(), ours)
        timers.append(partial(time_peer, work, run))
    return max(timers, key=lambda timer: timer())


def compare_on_one_core(rounds: int, only: str | None) -> None:
    print(f"Millions of particle-steps a second on one core: the best of {rounds} interleaved rounds\n")
    print("| work | precision | driftback |", " | ".join(PEERS), "| ratio to the fastest | target |")
    print("|---" * (len(PEERS) + 5) + "|")
    for (task, precision), target in TARGETS.items():
        if only not in (None, task):
            continue
        work = Work(task, precision, 200_000, STEPS)
        sample: list[Array] = []
        run_driftback(work, CORES[:1], sample=sample)
        timers: list[Callable[[], float]] = [partial(run_driftback, work, CORES[:1])]
        timers += [fastest_form(name, task, precision, sample[0]) for name in PEERS]
        best = np.max([[timer() for timer in timers] for _ in range(rounds)], axis=0)
        rates = " | ".join(f"{rate:.0f}" for rate in best)
        print(f"| {task} | {precision} | {rates} | {best[0] / best[1:].max():.1f} | {target} |", flush=True)


def compare_typed_with_preset(rounds: int) -> None:
    print("\nThe vp SDE typed as formulas, as a share of the preset's speed (target 70%)\n")
    for precision in ("float32", "float64"):
        works = [Work(task, precision, 200_000, STEPS) for task in ("typed", "forward")]
        typed, preset = np.max(
            [[run_driftback(work, CORES[:1]) for work in works] for _ in range(rounds)], axis=0
        )
        print(f"{precision}: {typed / preset:.0%}", flush=True)


def compare_on_two_cores(rounds: int) -> None:
    print(f"\nTwo cores, as a share of two one-core runs side by side: the median of {rounds} rounds\n")
    print("| work | precision | two ranks | two threads | target |\n" + "|---" * 5 + "|")
    for task, precision in TARGETS:
        each = 500_000 if task == "reverse" else 1_500_000  # a second or more
        half, whole = (Work(task, precision, particles, STEPS) for particles in (each, 2 * each))
        shares = []
        for _ in range(rounds):
            with ThreadPoolExecutor(2) as pool:
                apart = sum(pool.map(partial(run_driftback, half), [CORES[:1], CORES[1:2]]))
            shares.append([run_driftback(whole, CORES[:2], ranks) / apart for ranks in (2, 1)])
        cells = " | ".join(f"{statistics.median(column):.0%}" for column in zip(*shares, strict=True))
        print(f"| {task} | {precision} | {cells} | 90% |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=["peers", "scaling"])
    parser.add_argument("--task", choices=["forward", "reverse", "well"], help="of those beside the peers")
    arguments = parser.parse_args()
    if arguments.only != "scaling":
        os.sched_setaffinity(0, CORES[:1])  # before the peers count their threads
        compare_on_one_core(arguments.rounds, arguments.task)
        compare_typed_with_preset(arguments.rounds)
        os.sched_setaffinity(0, CORES)
    if arguments.only != "peers" and len(CORES) > 1:
        compare_on_two_cores(arguments.rounds)


if __name__ == "__main__":
    main()
