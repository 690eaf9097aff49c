"""A run's folder, finished or not."""

import json
import os
import tomllib
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import xarray

from driftback import checksums, files
from driftback.files import FileError, FileWarning

Json = dict[str, Any]

SNAPSHOT_FOLDERS = ("forward", "fokker_planck", "backward", "encode", "reverse", "wgan")
SERIES_STAGES = ("forward", "fokker_planck", "train", "reverse", "wgan", "bound", "cnp")
SINGLE_FILES = (*(f"{stage}_series" for stage in SERIES_STAGES), "data_sample", "predictions")


def numbered_files(folder: Path) -> list[Path]:
    found = [path for path in folder.glob("*.h5") if path.stem.isdecimal()]
    return sorted(found, key=lambda path: int(path.stem))


class Run(Mapping[str, xarray.Dataset]):
    """Maps names to lazy datasets: `run["reverse"]` has that stage's snapshots along `time`, and
    `run["reverse_series"]` its series. `run.reverse` is the same. Each is listed when it is first used, so
    open a live run again to see more of it.

    What is missing or damaged is left out, with a `FileWarning` and an entry in `problems`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.problems: list[str] = []
        self.finished = (path / "summary.json").exists()
        self._datasets: dict[str, xarray.Dataset | None] = {}
        self._left_out: set[Path] = set()

    def __repr__(self) -> str:
        return f"<{'finished' if self.finished else 'unfinished'} run in {self.path}: {', '.join(self)}>"

    def __getitem__(self, name: str) -> xarray.Dataset:
        if name not in self._datasets:
            self._datasets[name] = None
            with self.sparing():
                self._datasets[name] = self._open(name)
        if (dataset := self._datasets[name]) is None:
            raise KeyError(name)
        return dataset

    def __getattr__(self, name: str) -> xarray.Dataset:
        if name not in SNAPSHOT_FOLDERS + SINGLE_FILES or name not in self:
            raise AttributeError(f"the run has no {name}")
        return self[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in SNAPSHOT_FOLDERS + SINGLE_FILES if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def warn(self, message: str) -> None:
        if message not in self.problems:
            self.problems.append(message)
            warnings.warn(message, FileWarning, stacklevel=2)

    @contextmanager
    def sparing(self) -> Iterator[None]:
        """Turns a bad file into a warning."""
        try:
            yield
        except FileError as error:
            self.warn(str(error))

    def leave_out(self, path: Path) -> bool:
        """Drops a snapshot whose numbers prove to be damaged. Returns whether that changes anything."""
        folder = path.parent.name
        if folder not in SNAPSHOT_FOLDERS or path.parent != self.path / folder or path in self._left_out:
            return False
        self._left_out.add(path)
        self._datasets.pop(folder, None)
        return True

    @cached_property
    def deck_text(self) -> str:
        with self.sparing(), files.reading(self.path / "deck.toml"):
            return files.read_listed(self.path / "deck.toml").decode()
        return ""

    @cached_property
    def deck(self) -> Json:
        """The resolved deck, with every default."""
        with self.sparing(), files.reading(self.path / "deck.toml"):
            return tomllib.loads(self.deck_text)
        return {}

    @cached_property
    def summary(self) -> Json:
        """summary.json. Before the run ends, the stages that were over at its last checkpoint."""
        if self.finished:
            with self.sparing(), files.reading(self.path / "summary.json"):
                summary: Json = json.loads(files.read_listed(self.path / "summary.json"))
                files.require_format(summary)
                return summary
        return self._checkpointed()

    def verify_other_files(self) -> None:
        """Warns of damage to the weights and tables, which nothing here reads."""
        for name in checksums.listed_files(self.path) or []:
            path = self.path / Path(name).name
            if path.suffix in (".safetensors", ".csv") and path.is_file():
                with self.sparing():
                    files.read_listed(path)

    def has_last_snapshot(self, stage: str) -> bool:
        count = self.deck.get(stage, {}).get("snapshots")
        if count is None:
            return self.finished
        return stage in self and self[stage].encoding["last_file"] == f"{count - 1:04}.h5"

    def _checkpointed(self) -> Json:
        for path in reversed(numbered_files(self.path / "checkpoint")):
            try:
                with files.opened(path, files.NEWEST_CHECKPOINT_FORMAT) as file:
                    checksums.verify_values(file["manifest"], None, set())
                    return dict(json.loads(json.loads(file["manifest"][:].tobytes())["progress"])["finished"])
            except FileError as error:
                if not path.exists() and not path.is_symlink():  # a live run has just replaced it
                    return self._checkpointed()
                self.warn(str(error))
        return {}

    @cached_property
    def columns(self) -> list[str]:
        """The names of the data's components, if anything has been written that has them."""
        if "data" in self.summary:
            return list(self.summary["data"]["names"])
        for name, dataset in self.items():
            if "component" in dataset.coords and name not in ("cnp_series", "predictions"):
                return [str(column) for column in dataset["component"].to_numpy()]
            if "density" in dataset:
                return [str(column) for column in dataset["density"].dims[1:]]
        return []

    def _open(self, name: str) -> xarray.Dataset | None:
        expected = self._snapshots_written(name) if name in SNAPSHOT_FOLDERS else self._has_written(name)
        if not expected and self._is_foreign(name):
            return None
        if name in SNAPSHOT_FOLDERS:
            return self._open_snapshots(name)
        path = self.path / f"{name}.h5"
        if name not in SINGLE_FILES or not (path.exists() or self._has_written(name)):
            return None
        return files.open_labelled(path)

    def _is_foreign(self, name: str) -> bool:
        """Whether the run's list shows that a file or a folder of this name is the user's own."""
        listed = checksums.listed_files(self.path)
        # Files behind a link are listed by other names.
        if listed is None or self.deck.get(name, {}).get("snapshots"):
            return False
        return not any(file == f"{name}.h5" or file.startswith(f"{name}/") for file in listed)

    def _has_written(self, name: str) -> bool:
        """Whether the summary has a result that comes with this file."""
        stage, result = {
            "forward_series": ("forward", "method"),
            "fokker_planck_series": ("fokker_planck", "mass"),
            "train_series": ("train", "loss"),
            "reverse_series": ("reverse", "method"),
            "wgan_series": ("wgan", "loss"),
            "bound_series": ("bound", "proved"),
            "cnp_series": ("cnp", "rmse"),
            "predictions": ("cnp", "predictions"),
        }.get(name, ("", ""))
        results = self.summary.get(stage, {})
        return result in results and not results.get("steady")

    def _snapshots_written(self, folder: str) -> int:
        stage = "fokker_planck" if folder == "backward" else folder
        keys = self.deck.get(stage, {})
        if stage not in self.summary or (folder == "backward" and "backward" not in keys):
            return 0
        return 2 if stage == "encode" else int(keys.get("snapshots", 0))

    def _open_snapshots(self, folder: str) -> xarray.Dataset | None:
        numbers = {int(path.stem) for path in numbered_files(self.path / folder)}
        absent = sorted(set(range(self._snapshots_written(folder))) - numbers)
        if len(absent) > 3:
            self.warn(f"{self.path / folder / f'{absent[0]:04}.h5'} and {len(absent) - 1} more are missing")
        headers = []
        for number in sorted(numbers.union(absent if len(absent) <= 3 else [])):
            if (path := self.path / folder / f"{number:04}.h5") not in self._left_out:
                with self.sparing():
                    headers.append(files.read_header(path))
        while headers:
            try:
                return files.stack_snapshots(headers)
            except FileError as error:
                self.warn(str(error))
                headers = [header for header in headers if header.path != error.path]
        return None


def open_run(folder: str | os.PathLike[str]) -> Run:
    """Opens the folder of a run, which may be still going or have been killed."""
    path = Path(folder)
    if not path.is_dir():
        raise FileError(path, "is not a folder")
    if not any((path / name).exists() for name in ("deck.toml", "summary.json", *SNAPSHOT_FOLDERS)):
        inner = next(path.glob("*/deck.toml"), None)
        hint = f". Name the runs in it, such as {inner.parent}" if inner else ""
        raise FileError(path, f"is not a run's folder: it has no deck.toml or summary.json{hint}")
    return Run(path)
