"""W₂ and KL, at the end and over time, and the transport plan."""

from collections.abc import Iterator

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from driftback import program
from driftback.estimates import LABELS, MEASURES, error_of, known
from driftback.grain import box_of
from driftback.pictures.densities import frame_plane, nearest
from driftback.pictures.style import (
    BLUE,
    COLOURS,
    GREY,
    RED,
    Picture,
    View,
    band,
    error_bars,
    legend_above,
    name_of,
    panels,
    values_of,
)
from driftback.run import Json
from driftback.samples import box_around, data_of, generated, limits_of, snapshots, spaced

MOST_TIMES = 7
POOL = 1 << 15  # particles of each stage that KL uses, and that W₂ draws from
PLAN_POINTS = 400


def owners_of(view: View) -> dict[str, Json]:
    """Each stage that made samples, with their measures."""
    summary = view.run.summary
    owners = {"measure": "reverse" if "reverse" in summary else "wgan", "measure_wgan": "wgan"}
    return {owner: summary[name] for name, owner in owners.items() if name in summary}


def final(view: View) -> Iterator[Picture]:
    measures = owners_of(view)
    names = [name for name in MEASURES if any(known(measure.get(name)) for measure in measures.values())]
    if not names:
        return
    figure, all_axes = panels(len(names), columns=5, height=1.7)
    for axes, name in zip(all_axes, names, strict=True):
        for place, (owner, measure) in enumerate(measures.items()):
            if not known(entry := measure.get(name, {})):
                continue
            floor, doubt = entry.get("floor", 0), 2 * entry.get("floor_stderr", 0)
            band(axes, [place - 0.5, place + 0.5], [floor] * 2, doubt, GREY, "a perfect sampler", "--")
            axes.errorbar(
                place,
                entry["value"],
                2 * error_of(entry),
                fmt="o",
                color=COLOURS[owner],
                capsize=3,
                label=name_of(owner),
            )
        axes.ticklabel_format(axis="y", scilimits=(-5, 6))
        axes.locator_params(axis="y", nbins=4)
        axes.set(xlabel=LABELS[name], xticks=[], xlim=(-0.5, len(measures) - 0.5))
        axes.spines["bottom"].set_visible(False)
        axes.margins(y=0.15)
        if not name.startswith("kl"):
            axes.set_ylim(bottom=0)
    legend_above(figure)
    yield Picture(
        "distances",
        "Distance from the data",
        (
            "Bars and bands are two standard errors. A finite sample of a perfect sampler scores the "
            "floor, not zero. In KL, p is the data."
        ),
        [figure],
    )


def mode_shares(view: View) -> Iterator[Picture]:
    owners = owners_of(view)
    shares = {
        owner: measure["modes"] for owner, measure in owners.items() if "found" in measure.get("modes", {})
    }
    if not shares:
        return
    figure, all_axes = panels(len(shares), height=2)
    for axes, (owner, modes) in zip(all_axes, shares.items(), strict=True):
        ratios, errors = (np.divide(modes[key], modes["expected"]) for key in ("found", "stderr"))
        axes.axhline(1, color=GREY, linestyle="--", linewidth=1)
        axes.errorbar(
            range(len(ratios)), ratios, 2 * errors, fmt=".", color=COLOURS[owner], label=name_of(owner)
        )
        if modes["off"]:
            axes.plot(modes["off"], ratios[modes["off"]], "o", color=RED, fillstyle="none", label="off")
        axes.locator_params(axis="x", integer=True)
        axes.set(xlabel="mode, from 0", ylabel="share found / expected")
    legend_above(figure)
    yield Picture("modes", "The modes' shares", "Bars are two standard errors.", [figure])


def curves(entries: list[Json]) -> tuple[list[Figure], str]:
    """The figure, if anything is known, and words on what is not."""
    times = [entry["time"] for entry in entries]
    series = {name: [entry[name] for entry in entries] for name in ("w2", "kl_pq", "kl_qp")}
    reasons = {
        name: next(one["reason"] for one in all_times if not known(one))
        for name, all_times in series.items()
        if not all(map(known, all_times))
    }
    gaps = "".join(
        f" Where {LABELS[name]} is absent: {reason}."
        for name, reason in reasons.items()
        if name != "kl_qp" or reason != reasons.get("kl_pq")
    )
    has_w2, has_kl = any(map(known, series["w2"])), any(map(known, series["kl_pq"] + series["kl_qp"]))
    if not (has_w2 or has_kl):
        return [], gaps
    figure, all_axes = panels(has_w2 + has_kl, height=2.2)
    if has_w2:
        band(
            all_axes[0],
            times,
            values_of(series["w2"], "floor"),
            values_of(series["w2"], "floor_stderr"),
            GREY,
            "floor",
            "--",
        )
        error_bars(all_axes[0], times, series["w2"], "black", "W₂")
        all_axes[0].set(xlabel="t", ylabel="W₂", ylim=(0, None))
    if has_kl:
        all_axes[-1].axhline(0, color=GREY, linestyle="--", linewidth=1)
        error_bars(all_axes[-1], times, series["kl_pq"], BLUE, LABELS["kl_pq"])
        error_bars(all_axes[-1], times, series["kl_qp"], RED, LABELS["kl_qp"], "s-")
        all_axes[-1].set(xlabel="t", ylabel="KL (nats)")
        all_axes[-1].sharex(all_axes[0])
    legend_above(figure)
    return [figure], gaps


def from_the_grid(view: View) -> Iterator[Picture]:
    if entries := view.run.summary.get("fokker_planck", {}).get("ensemble"):
        figures, gaps = curves(entries)
        yield Picture(
            "grid-distances",
            "The forward ensemble against the grid",
            f"p is the grid. Bars and the band are one standard error.{gaps}",
            figures,
        )


def between_stages(view: View) -> Iterator[Picture]:
    forward, reverse = snapshots(view.run, "forward"), snapshots(view.run, "reverse")
    if not (forward and reverse):
        return
    pairs = [(one, nearest(reverse, one.time)) for one in forward]
    pairs = [(one, other) for one, other in pairs if abs(one.time - other.time) <= 1e-9 * forward[-1].time]
    entries = []
    for k in spaced(len(pairs), MOST_TIMES):
        p, q = (snapshot.points(2 * POOL) for snapshot in pairs[k])
        # The reverse run may have started from the forward one's particles, so the samples share no id.
        half = min(len(p), len(q)) // 2
        points = min(512, half // 8)
        if points < 16:
            return
        entries.append({"time": pairs[k][0].time} | program.distances(p[:half], q[half : 2 * half], points))
    if entries:
        figures, gaps = curves(entries)
        caption = (
            f"By driftback compare: W₂ on samples of {points} particles, and KL on {half:,}, where p is "
            "the forward run. Bars and the band are one standard error."
        )
        yield Picture("distances-over-time", "Forward against reverse", caption + gaps, figures)


def plan(view: View) -> Iterator[Picture]:
    made = generated(view.run)
    if not made or not (data := data_of(view.run)):
        return
    figure, all_axes = panels(len(made), height=3.7 if len(view.components) > 1 else 3)
    for axes, snapshot in zip(all_axes, made, strict=True):
        a, b = data.points(PLAN_POINTS), snapshot.points(2 * PLAN_POINTS)[-PLAN_POINTS:]
        w2, solved = program.transport(a, b)
        ends = [
            points[solved[rows].to_numpy().astype(int)][:, view.components[:2]]
            for points, rows in [(a, "w2_row_a"), (b, "w2_row_b")]
        ]
        box = box_around([limits_of(one, view.components[:2]) for one in (data, snapshot)])
        if grain := view.grain:
            ends = [grain.scattered(end, box, view.components[:2], seed) for seed, end in enumerate(ends)]
            box = box_of(grain.edges(box, view.components[:2]))
        if len(box) == 1:
            axes.plot(box[0], box[0], color=GREY, linestyle="--", linewidth=0.8, label="no move")
            axes.plot(*ends, ".", color=COLOURS[snapshot.stage], markersize=2.5, label="the plan")
            column = view.name(view.components[0])
            axes.set(xlabel=f"{column}, data", ylabel=f"{column}, {name_of(snapshot.stage)}")
        else:
            axes.add_collection(
                LineCollection(list(np.stack(ends, axis=1)), colors="black", linewidths=0.35, alpha=0.6)
            )
            for end, stage in zip(ends, ["data", snapshot.stage], strict=True):
                axes.plot(
                    *end.T,
                    ".",
                    color=RED if stage == "data" else COLOURS[stage],
                    markersize=3,
                    markeredgewidth=0,
                    label=name_of(stage),
                )
            frame_plane(axes, view, box)
        axes.set_title(f"W₂ = {w2['value']:.4g} between these points")
    legend_above(figure)
    caption = (
        f"The optimal pairing of {len(a)} draws of the data with as many samples, over all components. So "
        "few points are mostly floor."
    ) + view.if_coarse("each point is at a random place in its cell")
    yield Picture("plan", "The transport plan", caption, [figure])
