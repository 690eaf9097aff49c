"""A run's HDF5 files as datasets that read numbers only when those are asked for."""

from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

NEWEST_FORMAT = 1
NEWEST_GRID_FORMAT = 2
NEWEST_CHECKPOINT_FORMAT = 3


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
    except (OSError, ValueError, LookupError, TypeError, RuntimeError) as error:
        raise FileError(path, f"cannot be read: {error}") from error


def newest_format(variables: Container[Hashable]) -> int:
    """For a file of results that has these variables."""
    return NEWEST_GRID_FORMAT if "density" in variables or "u" in variables else NEWEST_FORMAT


@contextmanager
def opened(path: Path, newest: int | None = None) -> Iterator[h5py.File]:
    # A file never changes once it has its name, and some clusters have no locks.
    with reading(path), h5py.File(path, "r", locking=False) as file:
        require_format(file.attrs, newest or newest_format(file))
        yield file


def require_format(attributes: Mapping[str, Any], newest: int = NEWEST_FORMAT) -> None:
    if attributes["format"] > newest:
        raise ValueError(f"its format is {attributes['format']}, so it needs a later release of this package")


@dataclass(frozen=True)
class Header:
    """All but the large arrays of a file."""

    path: Path
    attributes: dict[str, Any]
    coordinates: dict[str, xarray.Variable]
    sizes: dict[str, int]
    variables: dict[str, tuple[tuple[str, ...], np.dtype[Any]]]


def read_header(path: Path) -> Header:
    with opened(path), open_labelled(path) as whole:
        # The cells are the same in every snapshot of a stage, so their bounds are coordinates.
        data = whole.set_coords(
            [axis.attrs["bounds"] for axis in whole.coords.values() if "bounds" in axis.attrs]
        )
        return Header(
            path,
            dict(data.attrs),
            {str(name): values.variable.compute() for name, values in data.coords.items()},
            {str(name): size for name, size in data.sizes.items()},
            {str(name): (tuple(map(str, array.dims)), array.dtype) for name, array in data.items()},
        )


class Stack(BackendArray):
    """An array whose first axis runs over files. It is NaN, or −1, where a file lacks it."""

    def __init__(
        self, paths: Sequence[Path], name: str, shape: tuple[int, ...], dtype: np.dtype[Any]
    ) -> None:
        self.paths, self.name, self.shape, self.dtype = paths, name, shape, dtype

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
        for place, index in np.ndenumerate(np.arange(len(self.paths))[key[0]]):
            with opened(self.paths[int(index)]) as file:
                if self.name in file:
                    values[place] = file[self.name][(0, *within[1:])]
                if self.name == "position" and not np.isfinite(values[place]).all():
                    raise ValueError("it is damaged, for no run writes a position that is not finite")
        return values


def stack_snapshots(headers: Sequence[Header]) -> xarray.Dataset:
    """`output.particles` may change on a restart, so it has the particles that are in every file."""
    paths = [header.path for header in headers]
    sizes = {name: min(header.sizes[name] for header in headers) for name in headers[0].sizes}
    sizes["time"] = len(headers)
    variables = {}
    for header in headers:
        for name, (dimensions, dtype) in header.variables.items():
            array = Stack(paths, name, tuple(sizes[dimension] for dimension in dimensions), dtype)
            variables[name] = xarray.Variable(dimensions, indexing.LazilyIndexedArray(array))
    times = np.concatenate([header.coordinates["time"] for header in headers])
    attributes = {key: value for key, value in headers[0].attributes.items() if key != "step"}
    stack = xarray.Dataset(variables, headers[0].coordinates | {"time": times}, attributes)
    stack.encoding["last_file"] = paths[-1].name
    return stack


def open_labelled(path: Path) -> xarray.Dataset:
    """One whole file, such as a series, a plan or predictions."""
    with reading(path):
        data = xarray.open_dataset(path, engine="h5netcdf", driver_kwds={"locking": False})
        require_format(data.attrs, newest_format(data))
    return data
