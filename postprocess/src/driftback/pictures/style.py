"""What all pictures share."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from numpy.typing import ArrayLike

from driftback.estimates import error_of, known
from driftback.grain import Grain, reads_a_table
from driftback.run import Json, Run

# Okabe and Ito's colours, which readers with any kind of colour vision can tell apart.
BLUE, RED, GREEN, PINK, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
GREY = "#777777"
CYCLE = [BLUE, RED, GREEN, PINK, ORANGE, SKY, "black", GREY]
COLOURS = {
    "forward": RED,
    "reverse": BLUE,
    "wgan": GREEN,
    "encode": PINK,
    "fokker_planck": "black",
    "backward": "black",
    "data": GREY,
}
NAMES = {
    "wgan": "WGAN",
    "fokker_planck": "grid",
    "cnp": "neural process",
    "measure_wgan": "measure of the WGAN",
}
WIDTH = 7.2  # inches: two columns of a paper
MOST_COMPONENTS = 6

STYLE: dict[str, Any] = {
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.formatter.limits": (-3, 5),
    "axes.formatter.use_mathtext": True,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "figure.constrained_layout.wspace": 0.04,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "savefig.dpi": 200,
}


@dataclass(frozen=True)
class View:
    run: Run
    components: list[int]  # those that are drawn; the first two span the pictures of a plane
    show_rows: bool = False

    def name(self, component: int) -> str:
        return plain(self.run.columns[component] if self.run.columns else f"x{component + 1}")

    @cached_property
    def grain(self) -> Grain | None:
        """None if particles are drawn where they are."""
        return Grain(self.run) if reads_a_table(self.run) and not self.show_rows else None

    def if_coarse(self, how: str) -> str:
        """For a caption."""
        return f" To hide the table's rows, {how}." if self.grain else ""


@dataclass(frozen=True)
class Picture:
    """Several frames have a slider, which shows their labels."""

    name: str
    title: str
    caption: str
    frames: list[Figure]
    labels: list[str] = field(default_factory=list)
    start: int = 0


def plain(text: object, most: int = 48) -> str:
    """Users' text, as Matplotlib must have it to leave it alone."""
    whole = " ".join(str(text).split())
    return (whole if len(whole) <= most else whole[: most - 1] + "…").replace("$", r"\$")


def name_of(stage: str) -> str:
    return NAMES.get(stage, stage)


def panels(count: int, columns: int = 3, height: float = 2.4) -> tuple[Figure, list[Axes]]:
    columns = 2 if count == 4 and columns == 3 else min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(
        figsize=(WIDTH if columns > 1 else 0.65 * WIDTH, height * rows + 0.3), layout="constrained"
    )
    return figure, [figure.add_subplot(rows, columns, k + 1) for k in range(count)]


def plain_ticks(figure: Figure) -> None:
    """A short logarithmic axis reads 0.2, 0.5, 1, not powers of ten."""
    for axes in figure.axes:
        for axis, ends in ((axes.xaxis, axes.get_xlim()), (axes.yaxis, axes.get_ylim())):
            low, high = sorted(ends)
            if isinstance(axis.get_major_locator(), LogLocator) and low > 1e-4 and high < min(300 * low, 1e5):
                axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 40 * low else (1, 3)))
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter(NullFormatter())


def legend_above(figure: Figure, columns: int = 5) -> None:
    """One entry for each label in any of its panels."""
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if not entries:
        return
    legend = figure.legend(list(entries.values()), list(entries), loc="outside upper center", ncols=columns)
    for line in legend.get_lines():
        line.set_markersize(max(line.get_markersize(), 6 if line.get_marker() == "." else 0))


def band(
    axes: Axes,
    x: ArrayLike,
    middle: ArrayLike,
    half: ArrayLike,
    colour: str,
    label: str = "",
    style: str = "-",
) -> None:
    axes.fill_between(
        x, np.subtract(middle, half), np.add(middle, half), color=colour, alpha=0.18, linewidth=0
    )
    axes.plot(x, middle, color=colour, linestyle=style, label=label)


def values_of(estimates: Iterable[Json | None], key: str = "value") -> list[float]:
    """NaN stands for what is withheld."""
    return [
        entry[key] if entry and known(entry) and entry.get(key) is not None else math.nan
        for entry in estimates
    ]


def error_bars(
    axes: Axes, x: ArrayLike, estimates: list[Json], colour: str, label: str, style: str = "o-"
) -> None:
    errors = [error_of(estimate) for estimate in estimates]
    axes.errorbar(
        x, values_of(estimates), errors, fmt=style, color=colour, label=label, elinewidth=0.8, capsize=1.5
    )


def scale_for(values: ArrayLike, span: float = 30) -> str:
    """Logarithmic if they are positive and differ by this factor."""
    finite = np.asarray(values, dtype=float)
    finite = finite[np.isfinite(finite)]
    return "log" if finite.size > 0 and finite.min() > 0 and finite.max() >= span * finite.min() else "linear"
