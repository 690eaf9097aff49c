"""Calls `driftback compare`, which has the only estimators of W₂ and KL."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import xarray

from driftback.files import open_labelled
from driftback.folders import ANY_FOLDERS
from driftback.run import Json
from driftback.samples import Array


class CompareError(Exception):
    """The program is absent, or failed."""


def command() -> list[str]:
    words = shlex.split(os.environ.get("DRIFTBACK", "driftback"))
    if not words or not shutil.which(words[0]):
        raise CompareError("the program driftback was not found. Put it on PATH, or name it in DRIFTBACK")
    return words


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder. What fails in it is no fault of the run's files."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)
    except (OSError, json.JSONDecodeError) as error:
        raise CompareError(f"driftback compare gave no result: {error}") from error


def compare_in(folder: Path, a: Array, b: Array, *options: str) -> Json:
    np.save(folder / "a.npy", a)
    np.save(folder / "b.npy", b)
    words = [*command(), "compare", str(folder / "a.npy"), str(folder / "b.npy"), "--json", *options]
    result = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        # Cutting could leave a part of a path that no longer looks like one.
        last_words = re.sub(ANY_FOLDERS, "", result.stderr.replace(f"{folder}{os.sep}", "")).strip()[-300:]
        raise CompareError(f"driftback compare failed with status {result.returncode}: {last_words}")
    return dict(json.loads(result.stdout))


def distances(a: Array, b: Array, points: int) -> Json:
    with scratch() as folder:
        return compare_in(folder, a, b, "--points", str(points), "--metrics", "w2,kl")


def transport(a: Array, b: Array) -> tuple[Json, xarray.Dataset]:
    """The exact W₂ between the rows, and its plan."""
    with scratch() as folder:
        path = folder / "plan.h5"
        result = compare_in(folder, a, b, "--metrics", "w2", "--plan", str(path))
        with open_labelled(path) as plan:
            return result["w2"], plan.load()
