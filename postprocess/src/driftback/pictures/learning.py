"""Training, the WGAN's critic, and a neural process's bands."""

from collections.abc import Iterator
from datetime import UTC

import numpy as np
import xarray
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num

from driftback.estimates import LABELS
from driftback.grain import Grain, span_of, tasks_are_rows
from driftback.pictures.densities import frame_plane
from driftback.pictures.style import (
    BLUE,
    GREEN,
    GREY,
    RED,
    Picture,
    View,
    band,
    legend_above,
    panels,
    plain,
    scale_for,
)
from driftback.samples import box_around, data_of, limits_of, snapshots, spaced

Z_95 = 1.959964
NO_POINTS = " To hide the table's rows, no point is drawn, and x is coarse."


def loss_curve(axes: Axes, values: xarray.DataArray, colour: str, label: str) -> None:
    """With its moving average."""
    axes.plot(values["step"], values, color=colour, linewidth=0.5, alpha=0.3)
    smooth = values.rolling(step=1 + values.size // 50, center=True, min_periods=1).mean()
    axes.plot(values["step"], smooth, color=colour)
    axes.set(xlabel="step", ylabel=label, yscale=scale_for(values))
    axes.locator_params(axis="x", nbins=4)


def score_losses(view: View) -> Iterator[Picture]:
    if (series := view.run.get("train_series")) is None:
        return
    labels = {"denoising_loss": "denoising loss", "true_error": "true error ½ g² b"}
    names = [name for name in labels if name in series]
    figure, (first, *others) = panels(1 + len(names), height=2.1)
    loss_curve(first, series["loss"], BLUE, "training loss")
    for axes, name in zip(others, names, strict=True):
        axes.plot(series["time"], series[name], color=BLUE)
        axes.set(
            xlabel="t", ylabel=labels[name], xscale=scale_for(series["time"]), yscale=scale_for(series[name])
        )
    yield Picture(
        "score-training",
        "Training the score",
        "The loss as training went on, and how the trained network does at each time.",
        [figure],
    )


def wgan_losses(view: View) -> Iterator[Picture]:
    if (series := view.run.get("wgan_series")) is None:
        return
    figure, (left, right) = panels(2, height=2.1)
    loss_curve(left, series["loss"], GREEN, "critic's gap")
    loss_curve(right, series["penalty"], GREEN, "gradient penalty")
    caption = "The gap is the critic's mean on the data less that on the samples, in the networks' units."
    yield Picture("wgan-training", "Training the WGAN", caption, [figure])


def critic(view: View) -> Iterator[Picture]:
    if (series := view.run.get("wgan_series")) is None:
        return
    values = series["critic"]
    figure, (axes,) = panels(1, height=3.4 if values.ndim == 2 else 2.4)
    if values.ndim == 1:
        axes.plot(series["first"], values, color=GREEN)
        axes.set(xlabel=view.name(0), ylabel="critic")
    else:
        filled = axes.contourf(series["first"], series["second"], values.T, 14, cmap="cividis")
        figure.colorbar(filled, cax=axes.inset_axes((1.04, 0, 0.045, 1)), label="critic")
        box = np.array([series[name][[0, -1]] for name in values.dims])
        for seed, snapshot in enumerate(filter(None, [data_of(view.run), *snapshots(view.run, "wgan")[-1:]])):
            colour, label = ("black", "data") if snapshot.stage == "data" else ("#ff5a36", "WGAN")
            points = snapshot.points(400)[:, :2]
            if view.grain:
                own = box_around([limits_of(snapshot, [0, 1])])
                points = view.grain.scattered(points, own, [0, 1], seed)
            axes.plot(*points.T, ".", color=colour, markersize=2.5, markeredgewidth=0, label=label)
        frame_plane(axes, View(view.run, [0, 1]), box)
        legend_above(figure)
    caption = "The generator moves its samples uphill." + (
        " Other components are at their means." if len(view.run.columns) > 2 else ""
    )
    caption += view.if_coarse("each point is at a random place in its cell") if values.ndim == 2 else ""
    yield Picture("critic", "The WGAN's critic", caption, [figure])


def along_x(axes: Axes, view: View, name: str) -> float:
    """Labels a neural process's x. Returns what to add to it, which for dates is Matplotlib's 1970."""
    axes.set_xlabel(plain(name))
    if name not in view.run.summary.get("cnp", {}).get("dates", []):
        return 0
    locator = AutoDateLocator(UTC, minticks=2, maxticks=6)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, UTC))  # type: ignore[no-untyped-call]
    return float(date2num(np.datetime64("1970-01-01")))  # type: ignore[no-untyped-call]


def process_bands(view: View) -> Iterator[Picture]:
    series = view.run.get("cnp_series")
    if series is None or "example_x" not in series:
        return
    hidden = tasks_are_rows(view.run) and not view.show_rows
    figure, all_axes = panels(series.sizes["example"], height=1.9)
    for k, axes in enumerate(all_axes):
        task = series[[name for name in series if str(name).startswith("example")]].isel(
            example=k, component=0
        )
        task = task.sortby("example_x")
        seen = task["example_mean"].isnull()
        context, rest = task.isel(point=seen), task.isel(point=~seen)
        zero = along_x(axes, view, view.run.summary.get("cnp", {}).get("x", ["x"])[0])
        axes.set_ylabel(plain(task["component"].item()))
        x, mean, std = (rest[f"example_{name}"].to_numpy() for name in ("x", "mean", "std"))
        if hidden:
            x, mean, std = Grain(view.run).cells(span_of(task["example_x"].to_numpy())).curve(x, mean, std)
        x = x + zero
        band(axes, x, mean, Z_95 * std, BLUE, "neural process")
        if hidden:  # the exact posterior closes on the rows too
            continue
        if "example_oracle_mean" in task:
            edges = rest["example_oracle_mean"].to_numpy()[:, None] + np.outer(
                rest["example_oracle_std"], [-Z_95, Z_95]
            )
            axes.plot(x, edges, color=RED, linewidth=0.7, linestyle="--", label=["exact posterior"] * 2)
        axes.plot(x, rest["example_y"], ".", color=GREY, markersize=2.5, markeredgewidth=0, label="unseen")
        axes.plot(
            context["example_x"] + zero,
            context["example_y"],
            "o",
            color="black",
            markersize=3,
            label="context",
        )
    legend_above(figure)
    yield Picture(
        "bands",
        "The neural process on unseen tasks",
        "Its mean and its 95% band, given the context." + (NO_POINTS if hidden else ""),
        [figure],
    )


def process_scores(view: View) -> Iterator[Picture]:
    if (series := view.run.get("cnp_series")) is None:
        return
    figure, all_axes = panels(2 + ("loss" in series), height=2.1)
    if "loss" in series:
        loss_curve(all_axes[0], series["loss"], BLUE, "training loss")
    for axes, name in zip(all_axes[-2:], ["log_likelihood", "rmse"], strict=True):
        for prefix, colour, label in [
            ("", BLUE, "neural process"),
            ("oracle_", RED, "exact posterior"),
            ("prior_", GREY, "no context"),
        ]:
            if prefix + name in series:
                axes.plot(
                    series["context"],
                    series[prefix + name],
                    ".-",
                    color=colour,
                    label=label,
                    markersize=2.5,
                    linewidth=0.9,
                )
        axes.set(xlabel="context points", ylabel=LABELS[name])
    legend_above(figure)
    yield Picture(
        "process-scores",
        "Training the neural process",
        "The scores are for each target point of unseen tasks.",
        [figure],
    )


def predictions(view: View) -> Iterator[Picture]:
    found = view.run.get("predictions")
    if found is None or found.sizes["input"] > 1:
        return
    series, owners = (
        found[axis].to_numpy() if axis in found.coords else np.full(found.sizes[axis], "")
        for axis in ("target", "observation")
    )
    shown = [(name, c) for name in list(dict.fromkeys(series))[:6] for c in range(found.sizes["component"])][
        :6
    ]
    figure, all_axes = panels(len(shown), height=2.1)
    for axes, (name, c) in zip(all_axes, shown, strict=True):
        zero = along_x(axes, view, found["input"].item())
        axes.set(title=plain(name), ylabel=plain(found["component"][c].item()))
        rows = np.flatnonzero(series == name)
        x, mean, std = (
            found[key][:, column].to_numpy()[rows] for key, column in [("x", 0), ("mean", c), ("std", c)]
        )
        cells = Grain(view.run).cells(span_of(x if np.ptp(x) else np.append(x, found["context_x"])))
        if len(rows) > 5:
            order = np.argsort(x)[spaced(len(x), 500)]
            x, mean, std = (
                (x[order], mean[order], std[order]) if view.show_rows else cells.curve(x, mean, std)
            )
            band(axes, x + zero, mean, Z_95 * std, BLUE)
        else:
            x = x if view.show_rows else cells.centres(x)
            axes.errorbar(x + zero, mean, Z_95 * std, fmt="o", color=BLUE, capsize=2)
        if view.show_rows:
            seen = found.isel(observation=np.flatnonzero(owners == name)[:500], input=0, component=c)
            axes.plot(seen["context_x"] + zero, seen["context_y"], "o", color="black", markersize=3)
    caption = "The mean and the 95% band at the targets, which predictions.csv lists."
    caption += " Black points are the context." if view.show_rows else NO_POINTS
    yield Picture("predictions", "Predictions", caption, [figure])
