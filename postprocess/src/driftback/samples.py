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

    def field(self, axes: Sequence[int]) -> tuple[list[Array], Array]:
        """A grid's values along these axes, and the cells' edges. A density is integrated over the other
        axes, and u is taken at their middle."""
        whole = self.data["density" if "density" in self.data else "u"]
        names = [whole.dims[axis] for axis in axes]
        others = [name for name in whole.dims if name not in names]
        edges = {name: edges_of(whole[name].to_numpy()) for name in whole.dims}
        if whole.name == "u":
            values = whole.isel({name: whole.sizes[name] // 2 for name in others})
        else:
            slabs = np.array_split(
                np.arange(whole.shape[0]), min(whole.shape[0], 1 + whole.size // MOST_NUMBERS)
            )
            sums = [whole[slab[0] : slab[-1] + 1].sum(others) for slab in slabs]
            values = xarray.concat(sums, whole.dims[0])
            values = values.sum(whole.dims[:1]) if whole.dims[0] in others else values
            values = values * np.prod([edges[name][1] - edges[name][0] for name in others])
        return [edges[name] for name in names], values.transpose(*names).to_numpy()


def edges_of(centres: Array) -> Array:
    half = (centres[1] - centres[0]) / 2
    return np.linspace(centres[0] - half, centres[-1] + half, len(centres) + 1)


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
