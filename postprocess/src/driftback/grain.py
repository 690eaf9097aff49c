"""Keeps the rows of a user's table off a page: no position is drawn more finely than a cell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from driftback.run import Run
from driftback.samples import Array, box_around, data_of, generated, limits_of

FEWEST_CELLS, MOST_CELLS = 16, 200
WIDTHS = np.array([1, 1.25, 1.5, 1.75, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 10, 12.5])  # times a power of ten


def reads_a_table(run: Run) -> bool:
    """Whether its particles may lie on rows. With no deck to tell, they may."""
    laws = [run.deck.get("data", {}), run.deck.get("reverse", {}).get("prior", {})]
    return (
        not run.deck or any(law.get("kind") == "file" for law in laws) or "path" in run.deck.get("encode", {})
    )


def tasks_are_rows(run: Run) -> bool:
    """Those of its neural process."""
    tasks = run.deck.get("cnp", {}).get("tasks")
    return not run.deck or tasks == "file" or (tasks == "paths" and reads_a_table(run))


def has_rows(run: Run) -> bool:
    return reads_a_table(run) or tasks_are_rows(run) or "context" in run.deck.get("cnp", {})


@dataclass(frozen=True)
class Cells:
    """Along one axis. Their edges are the multiples of the width, so they tell nothing of the points."""

    width: float

    def edges(self, ends: Array) -> Array:
        """From below the first end to above the second."""
        return np.arange(math.floor(ends[0] / self.width), math.floor(ends[1] / self.width) + 2) * self.width

    def centres(self, x: Array) -> Array:
        centres: Array = (np.floor(x.astype(float) / self.width) + 0.5) * self.width
        return centres

    def curve(self, x: Array, *curves: Array) -> list[Array]:
        """The centres from the least x to the greatest, and then each curve on those."""
        places, cell = np.unique(self.centres(x), return_inverse=True)
        regular = self.edges(places[[0, -1]])[:-1] + self.width / 2
        means = [np.bincount(cell, y) / np.bincount(cell) for y in curves]
        return [regular, *(np.interp(regular, places, y) for y in means)]


def span_of(x: Array) -> Array:
    ends: Array = box_around([np.array([[np.fmin.reduce(x, None), np.fmax.reduce(x, None)]], float)])[0]
    return ends


@dataclass
class Grain:
    """Along a component, every picture's cells are whole numbers of the data's. Otherwise two pictures
    together would place a row more finely than either."""

    run: Run
    finest: dict[int, Cells | None] = field(default_factory=dict)

    @property
    def count(self) -> int:
        """The most cells along an axis of a picture."""
        rows = self.run.summary.get("data", {}).get("rows", 0)
        return int(np.clip(math.sqrt(rows), FEWEST_CELLS, MOST_CELLS))

    def cells(self, ends: Array, component: int | None = None, most: int = MOST_CELLS) -> Cells:
        """The finest that cover the range. With no component, the axis is not one of the data's."""
        most = min(most, self.count)
        length = float(ends[1] - ends[0])
        if component is not None and (unit := self.of_data(component)):
            widths = unit.width * np.ceil(length / unit.width / (most - np.arange(3)))
        else:
            widths = WIDTHS * 10.0 ** math.floor(math.log10(length / most))
        return next(cells for cells in map(Cells, widths) if len(cells.edges(ends)) <= most + 1)

    def of_data(self, component: int) -> Cells | None:
        """The cells of the picture that has the data and their imitations, if the run has either."""
        if component not in self.finest:
            shown = filter(None, [data_of(self.run), *generated(self.run)])
            limits = [limits_of(snapshot, [component]) for snapshot in shown]
            self.finest[component] = self.cells(box_around(limits)[0]) if limits else None
        return self.finest[component]

    def edges(self, box: Array, components: Sequence[int], most: int = MOST_CELLS) -> list[Array]:
        """Along each axis. They reach beyond the box."""
        return [self.cells(ends, c, most).edges(ends) for ends, c in zip(box, components, strict=True)]

    def scattered(self, points: Array, box: Array, components: Sequence[int], seed: int) -> Array:
        """Each point at a random place in its cell. The columns are these components."""
        cells = [self.cells(ends, c) for ends, c in zip(box, components, strict=True)]
        centres = np.column_stack([own.centres(x) for own, x in zip(cells, points.T, strict=True)])
        shifts = np.random.default_rng(seed).uniform(-0.5, 0.5, points.shape)
        return centres + shifts * [own.width for own in cells]


def box_of(edges: Sequence[Array]) -> Array:
    return np.array([own[[0, -1]] for own in edges])
