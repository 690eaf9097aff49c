"""Runs driftback, or a peer's script, as a process of its own and times it."""

import json
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
from compare import PROGRAM, ROOT
from peers.work import Array

ROUNDS = 5  # interleaved; the best of them counts


class RunFailed(Exception):
    pass


@dataclass(frozen=True)
class Run:
    summary: dict[str, Any]  # the part under `fokker_planck`
    density: Array  # at T
    whole: float  # the command's seconds

    @property
    def seconds(self) -> float:
        """They include setting up, and the coarser solves that give the errors."""
        return float(self.summary["seconds"])


def timed(command: list[str], folder: Path, limit: float | None = None) -> tuple[float, str]:
    """The seconds, and the output."""
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=limit)
    if done.returncode != 0:
        raise RunFailed(f"{' '.join(command)}\n{done.stderr.strip()}")
    return time.perf_counter() - start, done.stdout


def run_driftback(deck: str, *overrides: str, limit: float | None = None) -> Run:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "deck.toml").write_text(deck)
        whole, _ = timed([PROGRAM, "run", "deck.toml", "--out", "out", *overrides], folder, limit)
        summary = json.loads((folder / "out/summary.json").read_text())["fokker_planck"]
        with h5py.File(folder / "out/fokker_planck/0000.h5") as file:
            return Run(summary, file["density"][0], whole)


def run_peer(python: list[str], module: str, *arguments: object) -> tuple[float, Any]:
    """The script's seconds, and the JSON on its last line."""
    whole, output = timed([*python, "-m", f"peers.{module}", *map(str, arguments)], ROOT / "benchmarks")
    return whole, json.loads(output.splitlines()[-1])
