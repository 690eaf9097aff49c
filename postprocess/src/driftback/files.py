"""A run's HDF5 files as datasets that read numbers only when those are asked for."""

import os
from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from driftback import checksums

NEWEST_FORMAT = 1
NEWEST_GRID_FORMAT = 2
NEWEST_CHECKPOINT_FORMAT = 3

# A file never changes once it has its name, and some clusters have no locks.
WITHOUT_LOCKS = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
WITHOUT_LOCKS.set_file_locking(False, False)
ONE_NUMBER = h5py.h5s.create_simple((1,))


class FileError(OSError):
    """A file is missing or cannot be read. The message names it."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path} {self.cause}"


class FileWarning(UserWarning):
    """The same, where the rest of the run is of use without it."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Blames this file for a failure."""
    try:
        yield
    except FileError:
        raise
    except FileNotFoundError as error:
        raise FileError(path, "is missing") from error
    except checksums.DamageError as error:
        raise FileError(path, f"is damaged: {error}") from error
    except (OSError, ValueError, LookupError, TypeError, RuntimeError) as error:
        raise FileError(path, f"cannot be read: {error}") from error


def newest_format(variables: Container[Hashable]) -> int:
    """For a file of results that has these variables."""
    return NEWEST_GRID_FORMAT if "density" in variables or "u" in variables else NEWEST_FORMAT


@contextmanager
def opened(path: Path, newest: int | None = None) -> Iterator[h5py.File]:
    with reading(path):
        checksums.verify_trailer(path)
        with h5py.File(path, "r", locking=False) as file:
            require_format(file.attrs, newest or newest_format(file))
            yield file


def read_listed(path: Path) -> bytes:
    """A file of the run that is not HDF5."""
    with reading(path):
        contents = path.read_bytes()
        checksums.verify_listed(path, contents)
    return contents


def require_format(attributes: Mapping[str, Any], newest: int = NEWEST_FORMAT) -> None:
    if attributes["format"] > newest:
        raise ValueError(f"its format is {attributes['format']}, so it needs a later release of this package")


@dataclass(frozen=True)
class Header:
    """What differs between the snapshots of a stage."""

    path: Path
    time: float
    particles: int  # 0 for a grid
    objects: int  # it tells which snapshots have more variables


def read_header(path: Path) -> Header:
    """A stage may have 10,000 snapshots, so this keeps to h5py's low level, which is far faster."""
    with reading(path):
        checksums.verify_trailer(path)
        file = h5py.h5f.open(os.fsencode(path), h5py.h5f.ACC_RDONLY, WITHOUT_LOCKS)
        version, time = np.zeros((), int), np.zeros(1)
        h5py.h5a.open(file, b"format").read(version)
        is_grid = not file.links.exists(b"position")
        require_format({"format": version}, NEWEST_GRID_FORMAT if is_grid else NEWEST_FORMAT)
        h5py.h5d.open(file, b"time").read(ONE_NUMBER, h5py.h5s.ALL, time)
        particles = 0 if is_grid else h5py.h5d.open(file, b"position").shape[1]
        return Header(path, float(time[0]), particles, file.get_num_objs())


@dataclass(frozen=True)
class Snapshots:
    paths: Sequence[Path]
    verified: dict[tuple[int, str], set[int]] = field(default_factory=dict)

    @contextmanager
    def opened(self, index: int, rows: range) -> Iterator[h5py.File]:
        """Verifies all that the file holds about these particles, or these slices of its grid."""
        with opened(self.paths[index]) as file:
            for name, dataset in file.items():
                checksums.verify_values(dataset, rows, self.verified.setdefault((index, name), set()))
            yield file


class Stack(BackendArray):
    """An array whose first axis runs over files. It is NaN, or −1, where a file lacks it."""

    def __init__(self, files: Snapshots, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.files, self.name, self.shape, self.dtype = files, name, shape, dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self.read)

    def read(self, key: tuple[int | slice, ...]) -> NDArray[Any]:
        values = np.full(
            np.broadcast_to(0, self.shape)[key].shape, -1 if self.dtype.kind == "i" else np.nan, self.dtype
        )
        # A file may hold more particles than the stack does.
        within = [
            slice(*k.indices(n)) if isinstance(k, slice) else k for k, n in zip(key, self.shape, strict=True)
        ]
        rows = range(self.shape[1])[key[1] if isinstance(key[1], slice) else slice(key[1], key[1] + 1)]
        for place, index in np.ndenumerate(np.arange(self.shape[0])[key[0]]):
            with self.files.opened(int(index), rows) as file:
                if self.name in file:
                    values[place] = file[self.name][(0, *within[1:])]
                if self.name == "position" and not np.isfinite(values[place]).all():
                    raise ValueError("it is damaged, for no run writes a position that is not finite")
        return values


def stack_snapshots(headers: Sequence[Header]) -> xarray.Dataset:
    """`output.particles` may change on a restart, so it has the particles that are in every file."""
    files = Snapshots([header.path for header in headers])
    kinds: dict[int, Path] = {}
    for header in headers:
        kinds.setdefault(header.objects, header.path)
    stack = xarray.Dataset()
    for path in kinds.values():
        with open_lazily(path) as whole, reading(path):
            # The cells are the same in every snapshot of a stage, so their bounds are coordinates.
            one = whole.set_coords([c.attrs["bounds"] for c in whole.coords.values() if "bounds" in c.attrs])
            if not stack.coords:
                stack = one.coords.to_dataset().compute().drop_vars("time")
                stack.coords["time"] = [header.time for header in headers]
                stack.attrs = {key: value for key, value in one.attrs.items() if key != "step"}
            sizes = {**one.sizes, "time": len(headers), "particle": min(h.particles for h in headers)}
            for name, array in one.items():
                lazy = Stack(files, str(name), tuple(sizes[axis] for axis in array.dims), array.dtype)
                stack[name] = xarray.Variable(array.dims, indexing.LazilyIndexedArray(lazy))
    stack.encoding["last_file"] = headers[-1].path.name
    return stack


def open_lazily(path: Path) -> xarray.Dataset:
    with reading(path):
        try:
            return xarray.open_dataset(path, engine="h5netcdf", driver_kwds={"locking": False})
        except AttributeError as error:  # h5netcdf's, where a dimension's reference leads nowhere
            raise ValueError(error) from error


def open_labelled(path: Path) -> xarray.Dataset:
    """One whole file, such as a series, a plan or predictions."""
    with opened(path) as file:
        for dataset in file.values():
            checksums.verify_values(dataset, None, set())
    return open_lazily(path)
