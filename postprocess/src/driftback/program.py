"""Calls `driftback compare`, which has the only estimators of W₂ and KL."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import xarray

from driftback.files import open_labelled
from driftback.run import Json
from driftback.samples import Array


class CompareError(Exception):
    """The program is absent, or failed."""


def command() -> list[str]:
    words = shlex.split(os.environ.get("DRIFTBACK", "driftback"))
    if not words or not shutil.which(words[0]):
        raise CompareError("the program driftback was not found. Put it on PATH, or name it in DRIFTBACK")
    return words


def compare_in(folder: Path, a: Array, b: Array, *options: str) -> Json:
    np.save(folder / "a.npy", a)
    np.save(folder / "b.npy", b)
    words = [*command(), "compare", str(folder / "a.npy"), str(folder / "b.npy"), "--json", *options]
    result = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise CompareError(
            f"driftback compare failed with status {result.returncode}: {result.stderr.strip()[-300:]}"
        )
    return dict(json.loads(result.stdout))


def distances(a: Array, b: Array, points: int) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        return compare_in(Path(folder), a, b, "--points", str(points), "--metrics", "w2,kl")


def transport(a: Array, b: Array) -> tuple[Json, xarray.Dataset]:
    """The exact W₂ between the rows, and its plan."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "plan.h5")
        result = compare_in(Path(folder), a, b, "--metrics", "w2", "--plan", str(path))
        with open_labelled(path) as plan:
            return result["w2"], plan.load()
