"""Checks driftback's deterministic samplers against diffusers, and times every sampler beside JAX."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from compare import CORES, PEER_SIZES, PROGRAM, RING, require_agreement
from peers.work import MEANS, MODE_STD, Array

STEPS = 200
# The keys of [reverse].
SAMPLERS = {
    "ddim": "sampler=ddim",
    "ddpm": "sampler=ddim eta=1",
    "dpmpp": "sampler=dpmpp",
    "dpmpp, stochastic": "sampler=dpmpp eta=1",
    "sde": "sampler=sde",
    "ode, euler": "sampler=ode method=euler",
    "ode, heun": "sampler=ode method=heun",
    "ode, rk4": "sampler=ode method=rk4",
}


def sample(keys: str, *overrides: str) -> tuple[float, Array, Array]:
    """The seconds of a reverse run of the ring, and its first and last points."""
    with tempfile.TemporaryDirectory() as out:
        command = [
            PROGRAM,
            "run",
            *RING,
            "forward=",
            "reverse.snapshots=2",
            "reverse.pilot=0",
            "output.particles=30000",
            "--out",
            out,
        ]
        command += [*(f"reverse.{key}" for key in keys.split()), *overrides]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
        ends = []
        for k in range(2):
            export = [PROGRAM, "export", f"{out}/reverse/000{k}.h5", f"{out}/{k}.csv"]
            subprocess.run(export, check=True, capture_output=True)
            ends.append(np.loadtxt(f"{out}/{k}.csv", delimiter=",", skiprows=1))
        return json.loads(Path(out, "summary.json").read_text())["reverse"]["seconds"], ends[0], ends[1]


def ring_noise(x: Array, alpha: float) -> Array:
    """The best prediction of the noise in x."""
    variance = alpha * MODE_STD**2 + 1 - alpha
    logits = np.sqrt(alpha) * x @ MEANS.T / variance
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    centre = np.sqrt(alpha) * weights @ MEANS / weights.sum(axis=1, keepdims=True)
    noise: Array = np.sqrt(1 - alpha) * (x - centre) / variance
    return noise


def by_diffusers(scheduler: Any, steps: int, start: Array) -> Array:
    import torch

    # Its own products are in float32, which leaves 1 − α three digits at the lowest levels.
    scheduler.alphas_cumprod = torch.cumprod(1 - scheduler.betas.double(), dim=0)
    scheduler.set_timesteps(steps)
    x = torch.from_numpy(start)
    for level in scheduler.timesteps:
        noise = ring_noise(x.numpy(), float(scheduler.alphas_cumprod[level]))
        x = scheduler.step(torch.from_numpy(noise), level, x).prev_sample
    return np.asarray(x)


def compare_with_diffusers() -> None:
    from diffusers import DDIMScheduler, DPMSolverMultistepScheduler

    print("The largest difference from diffusers among 256 paths (target 1e-5)\n")
    print("| sampler | schedule | spacing | steps | difference |\n" + "|---" * 5 + "|")
    schedulers = {"ddim": partial(DDIMScheduler, clip_sample=False), "dpmpp": DPMSolverMultistepScheduler}
    worst = 0.0
    for sampler, schedule, spacing, steps in [
        ("ddim", "linear", "trailing", 10),
        ("ddim", "linear", "leading", 50),
        ("ddim", "scaled_linear", "trailing", 20),
        ("ddim", "cosine", "leading", 25),
        ("dpmpp", "linear", "trailing", 13),
        ("dpmpp", "linear", "trailing", 50),
        ("dpmpp", "scaled_linear", "trailing", 20),
    ]:
        sde = f"sde={{kind='ddpm', schedule='{schedule}'}}"
        _, start, ours = sample(f"sampler={sampler} spacing={spacing} steps={steps}", sde, "particles=256")
        name = "squaredcos_cap_v2" if schedule == "cosine" else schedule
        theirs = by_diffusers(schedulers[sampler](beta_schedule=name, timestep_spacing=spacing), steps, start)
        worst = max(worst, difference := np.abs(ours - theirs).max())
        print(f"| {sampler} | {schedule} | {spacing} | {steps} | {difference:.1e} |", flush=True)
    if worst > 1e-5:
        sys.exit("driftback disagrees with diffusers")


def rate_of(run: Callable[[], Array], particles: int) -> float:
    start = time.perf_counter()
    run()
    return particles * STEPS / (time.perf_counter() - start) / 1e6


def compare_with_jax() -> None:
    from peers.jax_samplers import prepare

    print(
        "\nMillions of particle-steps a second on one core, the best of three interleaved rounds (target 3)\n"
    )
    print("| sampler | float32 | JAX | ratio | float64 | JAX | ratio |\n" + "|---" * 7 + "|")
    for name, keys in SAMPLERS.items():
        cells = []
        for precision in ("float32", "float64"):
            ours = partial(sample, f"{keys} steps={STEPS}", f"precision={precision}", "particles=200000")
            runs = {size: prepare(name, precision, size, STEPS) for size in PEER_SIZES}
            require_agreement(f"JAX's {name}", [run() for run in runs.values()][-1], ours()[2])
            rounds = [
                (0.2 * STEPS / ours()[0], max(rate_of(run, size) for size, run in runs.items()))
                for _ in range(3)
            ]
            mine, theirs = np.max(rounds, axis=0)
            cells.append(f"{mine:.0f} | {theirs:.0f} | {mine / theirs:.1f}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    os.sched_setaffinity(0, CORES[:1])  # before the peers count their threads
    compare_with_diffusers()
    compare_with_jax()
