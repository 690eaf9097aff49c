"""Times whole stages in float32 beside JAX on the same device, and checks that they agree."""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
from compare import require_agreement
from peers.work import SCORE_WIDTHS, Array, Work

# The particles and the steps of each. Our side of it takes about a second on a large GPU.
TASKS = {"forward": (100_000_000, 1000), "reverse": (30_000_000, 1000), "network": (10_000_000, 100)}
JAX_SIZES = [2**17, 2**20, 2**23]  # it runs at the one that suits it best
ROUNDS = 3


def random_weights() -> dict[str, Array]:
    """By PyTorch's names, in the order of driftback's parameters."""
    rng = np.random.default_rng(0)
    weights: dict[str, Array] = {}
    for k, (inputs, outputs) in enumerate(pairwise(SCORE_WIDTHS)):
        for name, shape in [("weight", (outputs, inputs)), ("bias", (outputs,))]:
            weights[f"{2 * k}.{name}"] = (rng.uniform(-2, 2, shape) / np.sqrt(inputs)).astype(np.float32)
    return weights


def time_ours(program: Path, task: str, particles: int, steps: int) -> tuple[str, float, Array]:
    """The back end, the particle-steps a second, and the first particles."""
    with tempfile.TemporaryDirectory() as folder:
        command = [str(program), task, str(particles), str(steps), f"{folder}/sample"]
        if task == "network":
            parameters = np.concatenate([array.ravel() for array in random_weights().values()])
            parameters.astype(float).tofile(f"{folder}/weights")
            command.append(f"{folder}/weights")
        runs = [subprocess.check_output(command, text=True).splitlines() for _ in range(ROUNDS)]
        seconds = min(float(lines[1]) for lines in runs)
        return runs[0][0], particles * steps / seconds, np.fromfile(f"{folder}/sample").reshape(-1, 2)


def compiled(task: str, particles: int, steps: int) -> Callable[[], Array]:
    from peers import jax_networks, with_jax

    if task == "network":
        return jax_networks.sampling(random_weights(), particles, steps)
    return with_jax.prepare(Work(task, "float32", particles, steps))


def time_jax(task: str, particles: int, steps: int, ours: Array) -> float:
    run = compiled(task, particles, steps)
    require_agreement("JAX", run()[: len(ours)], ours)
    seconds = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return particles * steps / min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="stage_benchmark")
    parser.add_argument("--shrink", type=int, default=1, help="divides the particles, for a try on a CPU")
    arguments = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # or it would leave us no memory
    import jax

    device = jax.devices()[0].device_kind
    print(f"Particle-steps a second in float32, the best of {ROUNDS}. JAX is on {device}\n")
    print("| stage | back end | driftback | JAX | ratio | target |\n" + "|---" * 6 + "|")
    for task, (particles, steps) in TASKS.items():
        backend, ours, sample = time_ours(arguments.program, task, particles // arguments.shrink, steps)
        theirs = max(time_jax(task, size // arguments.shrink, steps, sample) for size in JAX_SIZES)
        target = "2, and 1e11" if task == "forward" else "2"
        print(
            f"| {task} | {backend} | {ours:.3g} | {theirs:.3g} | {ours / theirs:.1f} | {target} |", flush=True
        )


if __name__ == "__main__":
    main()
