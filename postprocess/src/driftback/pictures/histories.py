"""What the stages recorded over time."""

from collections.abc import Iterator

import numpy as np
import xarray
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from driftback.estimates import stages_of
from driftback.grain import span_of
from driftback.pictures.style import (
    COLOURS,
    CYCLE,
    GREY,
    WIDTH,
    Picture,
    View,
    band,
    legend_above,
    name_of,
    panels,
    plain,
    scale_for,
)
from driftback.samples import spaced

MOST_TIMES = 500
STYLES = {"forward": "-", "reverse": "-", "fokker_planck": "--"}


def series_with(view: View, variable: str) -> dict[str, xarray.DataArray]:
    found = {stage: view.run.get(f"{stage}_series") for stage in ("forward", "reverse", "fokker_planck")}
    return {
        stage: series[variable]
        for stage, series in found.items()
        if series is not None and variable in series
    }


def thinned(array: xarray.DataArray) -> xarray.DataArray:
    axis = "time" if "time" in array.dims else "fine_time"
    return array.isel({axis: spaced(array.sizes[axis], MOST_TIMES)}).rename({axis: "t"})


def paths(view: View) -> Iterator[Picture]:
    if not (found := series_with(view, "paths")):
        return
    components = view.components[: 3 if len(found) == 1 else 2]
    figure, all_axes = panels(
        len(found) * len(components),
        columns=2 if len(found) > 1 else 3,
        height=1.9 if len(found) > 1 else 2.3,
    )
    for k, (stage, whole) in enumerate(found.items()):
        few = thinned(whole[: len(CYCLE)].isel(component=components).load())
        for c, axes in enumerate(all_axes[k :: len(found)]):
            axes.set_prop_cycle(color=CYCLE)
            x = few[:, :, c].T.to_numpy()
            if view.grain:
                x = view.grain.cells(span_of(x), components[c]).centres(x)
            axes.plot(few["t"], x, linewidth=0.6)
            axes.set(
                xlabel="t", ylabel=view.name(components[c]), title=stage if c == 0 and len(found) > 1 else ""
            )
            axes.margins(x=0)
    caption = "The first particles." + (
        " The reverse run goes from right to left." if "reverse" in found else ""
    )
    caption += view.if_coarse("they keep to the centres of cells")
    yield Picture("paths", "Sample paths", caption, [figure])


def moments(view: View) -> Iterator[Picture]:
    means = {stage: mean for stage, mean in series_with(view, "mean").items() if mean.sizes["time"] > 1}
    if not means:
        return
    figure, all_axes = panels(len(view.components), height=2.1)
    variances = series_with(view, "variance")
    for axes, c in zip(all_axes, view.components, strict=True):
        for stage in means:
            mean, deviation = thinned(means[stage][:, c]), np.sqrt(thinned(variances[stage][:, c]).to_numpy())
            if stage == next(iter(means)):
                band(axes, mean["t"], mean, deviation, COLOURS[stage], name_of(stage))
                continue
            lines = np.column_stack([mean, mean - deviation, mean + deviation])
            style = "--" if stage == "reverse" else ":"
            axes.plot(mean["t"], lines, style, color=COLOURS[stage], linewidth=1, label=[name_of(stage)] * 3)
        axes.set(xlabel="t", ylabel=view.name(c))
        axes.margins(x=0)
    legend_above(figure)
    yield Picture(
        "moments",
        "Mean and spread",
        "The mean, and one standard deviation to either side, of all particles that are inside.",
        [figure],
    )


def observables(view: View) -> Iterator[Picture]:
    found = {
        stage: array for stage, array in series_with(view, "observables").items() if array.sizes["time"] > 1
    }
    names = list(dict.fromkeys(name for array in found.values() for name in array["observable"].to_numpy()))[
        :12
    ]
    if not names:
        return
    errors = series_with(view, "observables_stderr")
    figure, all_axes = panels(len(names), height=2.1)
    for axes, name in zip(all_axes, names, strict=True):
        for stage, array in found.items():
            if name in array["observable"]:
                mean = thinned(array.sel(observable=name))
                half = 2 * thinned(errors[stage].sel(observable=name)) if stage in errors else 0
                band(axes, mean["t"], mean, half, COLOURS[stage], name_of(stage), STYLES[stage])
        axes.set(xlabel="t", ylabel=plain(name))
    legend_above(figure)
    yield Picture("observables", "Observables", "Means, with bands of two standard errors.", [figure])


def survival(view: View) -> Iterator[Picture]:
    if not (found := series_with(view, "survival")):
        return
    errors = series_with(view, "survival_stderr")
    figure, (axes,) = panels(1, height=2.6)
    for stage, whole in found.items():
        share = thinned(whole)
        band(
            axes,
            share["t"],
            share.where(share > 0),
            2 * thinned(errors[stage]) if stage in errors else 0,
            COLOURS[stage],
            name_of(stage),
            STYLES[stage],
        )
    least = min(float(share.where(share > 0).min()) for share in found.values())
    axes.set(xlabel="t", ylabel="share still inside", yscale=scale_for([least, 1]))
    if axes.get_yscale() == "log":
        axes.set_ylim(max(least / 2, 1e-16), 1.5)
    legend_above(figure)
    yield Picture("survival", "Survival", "The band is two standard errors.", [figure])


def throughput(view: View) -> Iterator[Picture]:
    stages = {
        name: stage for name, stage in stages_of(view.run.summary).items() if stage.get("seconds", 0) > 0
    }
    if not stages:
        return
    labels = []
    for name, stage in stages.items():
        size, unit = {
            "forward": (stage.get("particles"), "particle-steps"),
            "reverse": (stage.get("particles"), "particle-steps"),
            "encode": (stage.get("points"), "point-steps"),
            "fokker_planck": (np.prod(stage.get("cells", 1)), "cell-steps"),
        }.get(name, (1, "steps"))
        rate = EngFormatter(places=1, sep="")(size * stage.get("steps", 0) / stage["seconds"])
        labels.append(f"{stage['seconds']:.3g} s" + (f", {rate} {unit}/s" if stage.get("steps") else ""))
    figure = Figure(figsize=(WIDTH, 0.55 + 0.25 * len(stages)), layout="constrained")
    axes = figure.add_subplot()
    seconds = [stage["seconds"] for stage in stages.values()]
    bars = axes.barh(
        [name_of(name) for name in stages], seconds, 0.65, color=[COLOURS.get(name, GREY) for name in stages]
    )
    axes.bar_label(bars, labels, padding=4)
    axes.set(xlabel="seconds", xlim=(0, 1.55 * max(seconds)), ylim=(len(stages) - 0.4, -0.6))
    yield Picture(
        "throughput",
        "Throughput",
        "Wall-clock time and rates of all ranks together, without output.",
        [figure],
    )
