"""Takes weights to PyTorch and back, and times training and sampling beside PyTorch and JAX on one core. With
--quality it measures instead what the default settings learn."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from compare import CORES, PROGRAM, ROOT, require_agreement
from peers.work import MEANS, MODE_STD, SCORE_WIDTHS, Array

PRODUCT_FLOPS = 2 * sum(inputs * outputs for inputs, outputs in pairwise(SCORE_WIDTHS))  # of one evaluation
DDIM = ["train=", "measure=", "reverse.sampler=ddim", "reverse.snapshots=2", "reverse.pilot=0"]


def run(deck: str, *overrides: str, out: str = "out") -> Any:
    command = [PROGRAM, "run", str(ROOT / f"inputs/{deck}.toml"), *overrides, "--out", out, "--overwrite"]
    subprocess.run(command, check=True, capture_output=True)
    return json.loads(Path(out, "summary.json").read_text())


def points_in(snapshot: str) -> Array:
    Path("points.csv").unlink(missing_ok=True)
    subprocess.run([PROGRAM, "export", snapshot, "points.csv"], check=True, capture_output=True)
    return np.loadtxt("points.csv", delimiter=",", skiprows=1)


def seconds_of(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def round_trip() -> None:
    import torch
    from peers.torch_networks import ddim, noise_in, perceptron
    from safetensors import safe_open
    from safetensors.torch import load_file, save_file

    def difference(noise: Callable[[Any, Any], Any], path: str, *keys: str) -> float:
        run(
            "ring-score",
            *DDIM,
            "reverse.steps=10",
            "particles=256",
            f"score.path={Path(path).resolve()}",
            *keys,
        )
        ours = points_in("out/reverse/0001.h5")
        theirs = ddim(noise, torch.from_numpy(points_in("out/reverse/0000.h5")), 10).numpy()
        return float(np.abs(ours - theirs).max() / np.abs(theirs).max())

    network, foreign = perceptron(SCORE_WIDTHS), perceptron([3, 50, 50, 2])
    network.load_state_dict(load_file("trained/score.safetensors"))
    with safe_open("trained/score.safetensors", "pt") as file:
        save_file(network.state_dict(), "back.safetensors", file.metadata())
    save_file(foreign.state_dict(), "foreign.safetensors")
    network, foreign = network.double(), foreign.double()
    keys = ["score.predict=epsilon", "score.activation=silu", "score.time_input=t", "score.check=false"]
    found = {
        "ours, in PyTorch": difference(lambda x, t: noise_in(network, x, t), "trained/score.safetensors"),
        "saved there, and read again": difference(lambda x, t: noise_in(network, x, t), "back.safetensors"),
        "made in PyTorch": difference(
            lambda x, t: foreign(torch.cat([x, t.expand(len(x), 1)], dim=1)), "foreign.safetensors", *keys
        ),
    }
    print("The largest relative difference from PyTorch after 10 steps of DDIM\n")
    print("\n".join(f"- {name}: {value:.1e}" for name, value in found.items()), flush=True)
    if max(found.values()) > 1e-4:
        sys.exit("driftback disagrees with PyTorch")


@cache
def product_peak() -> float:
    """Flops a second of OpenBLAS in float32, at its best size."""
    squares = [np.ones((size, size), np.float32) for size in (256, 512, 1024, 2048)]
    return max(2 * len(a) ** 3 / seconds_of(partial(np.matmul, a, a)) for a in squares for _ in range(5))


def print_row(work: str, rounds: list[list[float]], flops: float) -> None:
    ours, *theirs = np.max(rounds, axis=0)
    cells = [f"{rate:.3g}" for rate in (ours, *theirs)]
    print(
        (
            f"| {work} | {' | '.join(cells)} | {ours / max(theirs):.1f} | "
            f"{1e6 * ours * flops / product_peak():.0%} |"
        ),
        flush=True,
    )


def require_same_loss(ours: float, theirs: float, allowed: float) -> None:
    if abs(ours - theirs) > allowed:
        sys.exit(f"driftback trains to a loss of {ours:.3f}, but a peer to {theirs:.3f}")


def speeds() -> None:
    from peers import jax_networks, torch_networks
    from safetensors.numpy import load_file

    print(
        "\nMillions of samples a second, the best of three interleaved rounds. The peak is "
        f"{product_peak() / 1e9:.0f} GFLOP/s\n"
    )
    print("| work | driftback | PyTorch | JAX | ratio | share of the peak |\n" + "|---" * 6 + "|")
    for batch, steps in [(128, 5000), (1024, 2500)]:
        overrides = ["reverse=", "measure=", f"train.batch={batch}", f"train.steps={steps}"]
        peers = [peer.training(batch, steps) for peer in (torch_networks, jax_networks)]
        loss = run("ring-score", *overrides)["train"]["loss"]
        for peer in peers:
            require_same_loss(loss, peer(), 0.1 * loss)
        times = [
            [run("ring-score", *overrides)["train"]["seconds"], *map(seconds_of, peers)] for _ in range(3)
        ]
        print_row(
            f"training, batch {batch}",
            [[batch * steps / 1e6 / t for t in row] for row in times],
            3 * PRODUCT_FLOPS,
        )

    weights, sizes = load_file("trained/score.safetensors"), [512, 2048, 8192]
    overrides = [
        *DDIM,
        "reverse.steps=100",
        "precision=float32",
        f"score.path={Path('trained/score.safetensors').resolve()}",
    ]
    samplers = [
        {size: peer.sampling(weights, size, 100) for size in sizes} for peer in (torch_networks, jax_networks)
    ]
    rounds = []
    for _ in range(3):
        rounds.append([10 / run("ring-score", *overrides, "particles=1e5")["reverse"]["seconds"]])
        for by_size in samplers:
            require_agreement(
                "a peer's sampler",
                [work() for work in by_size.values()][-1],
                points_in("out/reverse/0001.h5"),
            )
            rounds[-1].append(max(size / 1e4 / seconds_of(work) for size, work in by_size.items()))
    print_row("sampling", rounds, PRODUCT_FLOPS)

    ours, theirs = [], []
    for _ in range(3):
        cnp = run("cnp-gp", "cnp.steps=2000", "cnp.test_tasks=16")["cnp"]
        start = time.perf_counter()
        require_same_loss(cnp["loss"], torch_networks.process_training(2000)(), 0.15)
        ours.append(cnp["seconds"] / 2)
        theirs.append((time.perf_counter() - start) / 2)
    print(
        f"\nA step of the neural process takes {min(ours):.2f} ms, and in PyTorch {min(theirs):.2f} "
        f"ms: {min(ours) / min(theirs):.2f} times"
    )


def quality() -> None:
    print(
        "| on the ring | seed | within 3 std of a mode | least mode | most | seconds |\n" + "|---" * 6 + "|"
    )
    for deck, trainer, stage, seeds in [
        ("ring-score", "train", "reverse", 1),
        ("ring-wgan", "wgan", "wgan", 5),
    ]:
        for seed in range(1, seeds + 1):
            seconds = run(deck, "measure=", f"seed={seed}", f"{stage}.snapshots=1")[trainer]["seconds"]
            shares = (
                np.linalg.norm(points_in(f"out/{stage}/0000.h5")[:, None] - MEANS, axis=2) < 3 * MODE_STD
            ).mean(axis=0)
            print(
                (
                    f"| {deck} | {seed} | {shares.sum():.1%} | {shares.min():.1%} | {shares.max():.1%} | "
                    f"{seconds:.0f} |"
                ),
                flush=True,
            )
    print(
        "\n| neural process | log-likelihood | exact posterior | prior | coverage | seconds |\n"
        + "|---" * 6
        + "|"
    )
    for deck in ("cnp-gp", "cnp-ou"):
        cnp = run(deck)["cnp"]
        scores = [
            cnp[name]
            for name in ("log_likelihood", "oracle_log_likelihood", "prior_log_likelihood", "coverage")
        ]
        cells = [f"{score['value']:.3f} ± {score['stderr']:.3f}" for score in scores]
        print(f"| {deck} | {' | '.join(cells)} | {cnp['seconds']:.0f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        if sys.argv[1:] == ["--quality"]:
            quality()
        else:
            os.sched_setaffinity(0, CORES[:1])  # before the peers count their threads
            os.environ["OMP_NUM_THREADS"] = "1"
            run("ring-score", "reverse=", "measure=", "train.steps=3000", out="trained")
            round_trip()
            speeds()
