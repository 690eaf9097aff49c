"""Pieces of a run that are small enough to draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray
from numpy.typing import NDArray

from driftback.run import Run

Array = NDArray[np.floating[Any]]

# Particles are independent and in no order, so the first ones are a fair sample.
MOST_PARTICLES = 1_000_000
MOST_NUMBERS = 1 << 24


def spaced(count: int, most: int) -> NDArray[np.intp]:
    """At most so many indices, evenly spread from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


@dataclass(frozen=True)
class Snapshot:
    stage: str
    data: xarray.Dataset  # at one time

    @property
    def time(self) -> float:
        return float(self.data["time"])

    @property
    def is_grid(self) -> bool:
        return "position" not in self.data

    def points(self, most: int = MOST_PARTICLES) -> Array:
        """The first particles, less those that a wall has absorbed."""
        first = self.data.isel(particle=slice(min(most, MOST_NUMBERS // self.data.sizes["component"])))
        points: Array = first["position"].to_numpy()
        return points[np.isnan(first["exit_time"].to_numpy())] if "exit_time" in first else points

    @property
    def values(self) -> xarray.DataArray:
        """Of a grid."""
        return self.data["density" if "density" in self.data else "u"]

    def edges(self, axis: int) -> Array:
        """Of a grid's cells. Those of a file with no bounds are equal."""
        inside = self.data[self.values.dims[axis]]
        if "bounds" not in inside.attrs:
            return edges_of(inside.to_numpy())
        bounds = self.data[inside.attrs["bounds"]].to_numpy()
        return np.append(bounds[:, 0], bounds[-1, 1])

    def field(self, axes: Sequence[int]) -> tuple[list[Array], Array]:
        """The cells' edges along these axes of a grid, and its values. A density is integrated over the other
        axes, and u is taken in their middle cell."""
        whole = self.values
        names = [whole.dims[axis] for axis in axes]
        others = [name for name in whole.dims if name not in names]
        edges = {name: self.edges(axis) for axis, name in enumerate(whole.dims)}
        if whole.name == "u":
            values = whole.isel({name: whole.sizes[name] // 2 for name in others})
        else:
            first, sums = whole.dims[0], []
            count = min(whole.shape[0], 1 + whole.size // MOST_NUMBERS)
            for rows in np.array_split(np.arange(whole.shape[0]), count):
                slab = slice(rows[0], rows[-1] + 1)
                part = whole[slab]
                for name in others:
                    widths = np.diff(edges[name])[slab if name == first else slice(None)]
                    part = (part * xarray.Variable([name], widths)).sum([name])
                sums.append(part)
            values = xarray.concat(sums, first)
            values = values.sum([first]) if first in others else values
        return [edges[name] for name in names], values.transpose(*names).to_numpy()


def edges_of(centres: Array) -> Array:
    half = (centres[1] - centres[0]) / 2
    return np.linspace(centres[0] - half, centres[-1] + half, len(centres) + 1)


def are_equal(edges: Array) -> bool:
    """Whether the cells between them are."""
    return bool(np.allclose(np.diff(edges), edges[1] - edges[0], rtol=1e-3, atol=0))


def cropped(edges: Sequence[Array], values: Array, box: Array, more: int = 0) -> tuple[list[Array], Array]:
    """The cells that reach into the box, or else the nearest, and so many more on each side."""
    spans = []
    for own, (low, high) in zip(edges, box, strict=True):
        first, last = np.searchsorted(own[1:-1], [low, high]).tolist()
        spans.append(slice(max(first - more, 0), last + 1 + more))
    kept = [own[span.start : span.stop + 1] for own, span in zip(edges, spans, strict=True)]
    return kept, values[tuple(spans)]


def averaged(values: Array, edges: Array, bins: Array) -> Array:
    """The means over other cells, along one axis."""
    integral = np.cumsum(np.append(0, values * np.diff(edges)))
    means: Array = np.diff(np.interp(bins, edges, integral)) / np.diff(bins)
    return means


def on_equal_cells(edges: Sequence[Array], values: Array, box: Array, most: int) -> tuple[list[Array], Array]:
    """What lies in the box, on at most so many equal cells along each axis. It keeps its integral."""
    edges, values = cropped(edges, values, box)
    for axis, (own, (low, high)) in enumerate(zip(edges, box, strict=True)):
        if len(own) > most + 1 or not are_equal(own):
            edges[axis] = np.linspace(max(low, own[0]), min(high, own[-1]), most + 1)
            values = np.apply_along_axis(averaged, axis, values, own, edges[axis])
    return edges, values


def quantiles_of(snapshot: Snapshot, component: int, shares: Sequence[float]) -> Array:
    if not snapshot.is_grid:
        values = snapshot.points(1 << 16)[:, component]
        return np.quantile(values, shares) if len(values) else np.full(len(shares), np.nan)
    (edges,), values = snapshot.field([component])
    masses = values * np.diff(edges)
    if snapshot.stage == "backward" or not masses.sum() > 0:
        return np.interp(shares, [0, 1], edges[[0, -1]])
    return np.interp(shares, np.cumsum(np.r_[0, masses]) / masses.sum(), edges)


def limits_of(snapshot: Snapshot, components: Sequence[int]) -> Array:
    """A row of the lower and the upper end for each component. Up to 1% at either end may be left out, if it
    lies far from the rest."""
    lowest, low, high, highest = np.transpose(
        [quantiles_of(snapshot, c, [5e-4, 0.01, 0.99, 1 - 5e-4]) for c in components]
    )
    return np.column_stack(
        [np.maximum(lowest, low - (high - low) / 4), np.minimum(highest, high + (high - low) / 4)]
    )


def box_around(limits: Sequence[Array]) -> Array:
    lower, upper = np.nan_to_num(np.fmin.reduce(limits)[:, 0]), np.nan_to_num(np.fmax.reduce(limits)[:, 1])
    margin = np.where(
        upper - lower > 1e-9 * np.abs(upper), 0.06 * (upper - lower), 0.5 + 0.05 * np.abs(upper)
    )
    return np.column_stack([lower - margin, upper + margin])


def snapshots(run: Run, stage: str) -> list[Snapshot]:
    """In the order in which the stage passed them."""
    if stage not in run:
        return []
    return [Snapshot(stage, run[stage].isel(time=k)) for k in range(run[stage].sizes["time"])]


def data_of(run: Run) -> Snapshot | None:
    """Draws of p₀."""
    found = [snapshot for stage in ("forward", "data_sample") for snapshot in snapshots(run, stage)[:1]]
    return next((Snapshot("data", snapshot.data) for snapshot in found if snapshot.time == 0), None)


def generated(run: Run) -> list[Snapshot]:
    """The last snapshot of each stage that imitates the data, if it has got that far."""
    over = [stage for stage in ("reverse", "wgan") if run.has_last_snapshot(stage)]
    return [snapshot for stage in over for snapshot in snapshots(run, stage)[-1:]]
