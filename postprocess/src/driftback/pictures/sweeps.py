"""The results of several runs, against the keys in which they differ."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from driftback.estimates import label_of
from driftback.pictures.style import (
    CYCLE,
    GREY,
    Picture,
    error_bars,
    legend_above,
    name_of,
    panels,
    plain,
    scale_for,
    values_of,
)
from driftback.sweep import Sweep, is_number

MARKERS = "os^Dv"
MOST_KEYS = 3
MOST_RESULTS = 6


def draw_floors(axes: Axes, x: NDArray[Any], floors: NDArray[Any], groups: list[list[int]]) -> None:
    """Lines share one floor only where theirs agree, since it depends on the data and the points."""
    places = np.unique(x[np.isfinite(floors)])
    found = [floors[np.isfinite(floors) & (x == place)] for place in places]
    if any(own.max() > 1.25 * own.min() for own in found):
        axes.plot([], [], "--", color=GREY, label="floor")
        for g, members in enumerate(groups):
            axes.plot(x[members], floors[members], "--", color=CYCLE[g % len(CYCLE)], linewidth=0.8)
    elif found:
        axes.plot(places, [own.mean() for own in found], "--", color=GREY, label="floor")


def against(sweep: Sweep, key: str | None, others: list[str], results: list[str]) -> Picture:
    """With no key, each run has a place of its own along the axis."""
    rows = sweep.rows
    x = [row.keys[key] if key else k for k, row in enumerate(rows)]
    label = key or ""
    evaluations = [row.run.summary.get("reverse", {}).get("score_evaluations") for row in rows]
    if key == "reverse.steps" and all(evaluations) and evaluations != x:
        x, label = evaluations, "score evaluations"
    groups = defaultdict(list)
    for k in np.argsort(x, kind="stable"):
        groups[sweep.describe(rows[k], others)].append(k)

    stages = {result.partition(".")[0] for result in results}
    figure, all_axes = panels(len(results), height=2.4 if key else 3.2)
    for axes, result in zip(all_axes, results, strict=True):
        found = [row.results.get(result, {}) for row in rows]
        for g, (name, members) in enumerate(groups.items()):
            style = MARKERS[g % len(MARKERS)] + ("-" if key and key != "seed" else "")
            error_bars(
                axes,
                [x[k] for k in members],
                [found[k] for k in members],
                CYCLE[g % len(CYCLE)],
                plain(name, 70) if len(groups) <= 24 else "",
                style,
            )
        floors = np.array(values_of(found, "floor"))
        draw_floors(axes, np.array(x), floors, list(groups.values()))
        stage, _, name = result.partition(".")
        axes.set(
            xlabel=plain(label),
            ylabel=plain((f"{name_of(stage)}: " if len(stages) > 1 else "") + label_of(name)),
            yscale=scale_for([*values_of(found), *floors], 12),
        )
        if key is None:
            axes.set_xticks(
                x,
                [plain(sweep.describe(row, sweep.keys) or row.name, 32) for row in rows],
                rotation=40,
                ha="right",
            )
            axes.set_xlim(-0.5, len(rows) - 0.5)
        else:
            axes.set_xscale(scale_for(x, 8) if key != "seed" else "linear")
            places = sorted(set(x))
            spread = np.log(places) if axes.get_xscale() == "log" else np.array(places, dtype=float)
            if np.all(np.diff(spread) > np.ptp(spread) / 7):
                axes.set_xticks(places, [f"{value:g}" for value in places])
                axes.set_xticks([], minor=True)
    legend_above(figure, max(1, int(figure.get_figwidth() * 14) // (8 + max(map(len, groups)))))
    caption = "Bars join the sampling, stepping and grid errors in quadrature."
    return Picture(
        f"against-{key or 'runs'}",
        f"Results against {label}" if key else "The runs side by side",
        caption,
        [figure],
    )


def sweep_pictures(sweep: Sweep) -> Iterator[Picture]:
    results = sweep.headlines()[:MOST_RESULTS]
    if not results:
        return
    free = sweep.free_keys()
    # A key that only some runs have, such as eta, tells lines apart but makes a poor axis.
    axes = [key for key in free if all(is_number(row.keys.get(key)) for row in sweep.rows)]
    for key in axes[:MOST_KEYS]:
        yield against(sweep, key, [other for other in free if other != key], results)
    if not axes:
        yield against(sweep, None, [], results)
