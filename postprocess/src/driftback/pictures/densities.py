"""Snapshots as pictures of their density."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize, PowerNorm
from matplotlib.figure import Figure

from driftback.grain import box_of, span_of
from driftback.pictures.style import COLOURS, WIDTH, Picture, View, legend_above, name_of, panels
from driftback.samples import (
    MOST_PARTICLES,
    Array,
    Snapshot,
    are_equal,
    averaged,
    box_around,
    cropped,
    data_of,
    generated,
    limits_of,
    on_equal_cells,
    snapshots,
    spaced,
)

Field = tuple[list[Array], Array]

MOST_FRAMES = 21
MOST_PIXELS = 256
COARSE = "the cells are coarse"
SHADES = LinearSegmentedColormap.from_list(
    "density", ["white", *colormaps["YlGnBu"](np.linspace(0.15, 1, 8))]
)


def bins_for(points: int, axes: int) -> int:
    return int(np.clip((2.5 if axes == 1 else 2) * points ** (1 / 3), 24, 200))


def density_of(snapshot: Snapshot, components: Sequence[int], box: Array) -> Field:
    """The edges along each axis, and the values between them."""
    if snapshot.is_grid:
        return snapshot.field(components)
    points = snapshot.points()[:, components]
    bins = bins_for(len(points), len(components))
    return histogram(points, [np.linspace(low, high, bins + 1) for low, high in box])


def histogram(points: Array, edges: list[Array]) -> Field:
    counts, _ = np.histogramdd(points, edges)
    return edges, counts / max(1, len(points)) / np.prod([own[1] - own[0] for own in edges])


def density_on(snapshot: Snapshot, components: Sequence[int], cells: list[Array]) -> Field:
    if not snapshot.is_grid:
        return histogram(snapshot.points()[:, components], cells)
    edges, values = snapshot.field(components)
    for axis, (own, new) in enumerate(zip(edges, cells, strict=True)):
        inside = new[(own[0] <= new) & (new <= own[-1])]
        # A density is zero beyond its grid, but u is unknown there.
        edges[axis] = inside if snapshot.stage == "backward" and len(inside) > 1 else new
        values = np.apply_along_axis(averaged, axis, values, own, edges[axis])
    return edges, values


def fields_of(
    view: View, shown: Sequence[Snapshot], components: Sequence[int], box: Array
) -> tuple[list[Field], Array]:
    """Their densities, and the box to draw those in."""
    if not view.grain:
        return [density_of(snapshot, components, box) for snapshot in shown], box
    fewest = min(snapshot.data.sizes.get("particle", MOST_PARTICLES) for snapshot in shown)
    cells = view.grain.edges(box, components, bins_for(fewest, len(components)))
    return [density_on(snapshot, components, cells) for snapshot in shown], box_of(cells)


def ceiling_of(shown: Sequence[Snapshot], fields: Sequence[Field], box: Array) -> float | None:
    """Where to end the scale of density, if a grid has a peak at a wall that is too narrow to draw. It can
    hold most of the mass, so even its mean over a pixel would flatten the rest."""
    singular, ceiling = False, 0.0
    for snapshot, (edges, values) in zip(shown, fields, strict=True):
        _, pixels = on_equal_cells(edges, values, box, MOST_PIXELS)
        ceiling = max(ceiling, 1.5 * float(np.quantile(pixels, 0.97)), 1e-3 * float(pixels.max()))
        if snapshot.is_grid and snapshot.stage != "backward":
            place = np.unravel_index(pixels.argmax(), pixels.shape)
            at_wall = any(k in (0, size - 1) for k, size in zip(place, pixels.shape, strict=True))
            singular |= at_wall and cropped(edges, values, box)[1].max() > 2 * pixels.max()
    return ceiling if singular else None


def frame_plane(axes: Axes, view: View, box: Array) -> None:
    """Lengths are equal on both axes unless those are very unlike."""
    width, height = box[:, 1] - box[:, 0]
    axes.set(
        xlim=box[0], ylim=box[1], xlabel=view.name(view.components[0]), ylabel=view.name(view.components[1])
    )
    axes.set_box_aspect(height / width if 0.45 < height / width < 1.4 else 1)
    axes.spines[:].set_visible(True)
    axes.locator_params(nbins=5)


def draw_line(axes: Axes, snapshot: Snapshot, edges: Array, values: Array, label: str) -> None:
    colour = COLOURS[snapshot.stage]
    if snapshot.is_grid:
        axes.plot(
            (edges[1:] + edges[:-1]) / 2,
            values,
            color=colour,
            linewidth=0.9,
            linestyle="-" if snapshot.stage == "backward" else "--",
            label=label,
            zorder=3,
        )
    elif snapshot.stage == "data":
        axes.stairs(values, edges, fill=True, color=colour, alpha=0.3, linewidth=0, label=label)
    else:
        axes.stairs(values, edges, color=colour, linewidth=1.1, label=label)


def moment_of(snapshot: Snapshot) -> str:
    if snapshot.stage == "wgan":
        return f"step {snapshot.time:,.0f}"
    return f"t = {snapshot.time:.4g}" if np.isfinite(snapshot.time) else "steady state"


def title_of(snapshot: Snapshot) -> str:
    return "data" if snapshot.stage == "data" else f"{name_of(snapshot.stage)}, {moment_of(snapshot)}"


def draw_lines(axes: Axes, view: View, shown: Sequence[Snapshot], component: int, box: Array) -> None:
    fields, box = fields_of(view, shown, [component], box)
    fields = [cropped(*field, box, more=1) for field in fields]
    ceiling = ceiling_of(shown, fields, box)
    for snapshot, ((edges,), values) in zip(shown, fields, strict=True):
        drawn = np.minimum(values, 10 * ceiling) if ceiling else values
        draw_line(axes, snapshot, edges, drawn, title_of(snapshot))
    axes.set_xlim(*box[0])
    if ceiling:
        axes.set_ylim(0, ceiling)


def draw_planes(all_axes: Sequence[Axes], view: View, shown: Sequence[Snapshot], box: Array) -> None:
    """They share a scale of colour."""
    fields, box = fields_of(view, shown, view.components[:2], box)
    images = [on_equal_cells(*field, box, MOST_PIXELS) for field in fields]
    ceiling = ceiling_of(shown, fields, box)
    peak = ceiling or max(
        np.quantile(values[values > 0], 0.999) if np.any(values > 0) else 1e-300 for _, values in images
    )
    for axes, snapshot, ((x, y), values) in zip(all_axes, shown, images, strict=True):
        signed = snapshot.stage == "backward"
        image = axes.imshow(
            values.T,
            cmap="viridis" if signed else SHADES,
            norm=Normalize() if signed else PowerNorm(0.5, 0, float(peak)),
            extent=(x[0], x[-1], y[0], y[-1]),
            origin="lower",
            aspect="auto",
            interpolation="none",
        )
        frame_plane(axes, view, box)
        axes.set_title(title_of(snapshot))
    if len(all_axes) == len(all_axes[0].figure.axes):
        bar = all_axes[-1].inset_axes((1.05, 0, 0.05, 1))
        label, extend = "u" if signed else "density", "max" if ceiling else "neither"
        all_axes[0].figure.colorbar(image, cax=bar, label=label, extend=extend).ax.locator_params(nbins=4)


def draw_frame(view: View, shown: Sequence[Snapshot], box: Array) -> Figure:
    if len(box) == 2:
        figure, all_axes = panels(len(shown), height=2.9 if len(shown) != 3 else 2.2)
        draw_planes(all_axes, view, shown, box)
        for axes in all_axes:
            axes.label_outer()
        return figure
    figure, (axes,) = panels(1)
    draw_lines(axes, view, shown, view.components[0], box)
    axes.set(xlabel=view.name(view.components[0]), ylabel="u" if shown[0].stage == "backward" else "density")
    legend_above(figure, 3)
    return figure


def backward_box(view: View, snapshot: Snapshot) -> Array:
    """The whole grid, but for unequal cells, which can reach very far: those are shown around the mass."""
    components = view.components[:2]
    limits = np.array([snapshot.edges(component)[[0, -1]] for component in components])
    unequal = np.array([not are_equal(snapshot.edges(component)) for component in components])
    if unequal.any() and (densities := thinned(snapshots(view.run, "fokker_planck"), 5)):
        mass = box_around([limits_of(density, components) for density in densities])
        near = np.clip(mass + np.diff(mass) * [-0.5, 0.5], limits[:, :1], limits[:, 1:])
        limits = np.where(unequal[:, None] & (np.diff(near) > 0), near, limits)
    return box_around([limits])


def boxes_for(view: View, frames: Sequence[Sequence[Snapshot]]) -> list[Array]:
    """The axes stay still, except in frames whose contents would then be a speck."""
    if frames[0][0].stage == "backward":
        return [backward_box(view, frames[0][0])] * len(frames)
    own = [box_around([limits_of(snapshot, view.components[:2]) for snapshot in shown]) for shown in frames]
    whole = np.column_stack([np.min(own, axis=0)[:, 0], np.max(own, axis=0)[:, 1]])
    return [whole if np.any(np.diff(whole) < 5 * np.diff(box)) else box for box in own]


def film(
    view: View, name: str, title: str, caption: str, frames: Sequence[Sequence[Snapshot]], start: int = 0
) -> Picture:
    """The last snapshot of a frame labels it."""
    figures = [
        draw_frame(view, shown, box) for shown, box in zip(frames, boxes_for(view, frames), strict=True)
    ]
    caption += view.if_coarse(COARSE)
    return Picture(
        name, title, caption, figures, [moment_of(shown[-1]) for shown in frames], start % len(frames)
    )


def thinned(all_snapshots: list[Snapshot], most: int = MOST_FRAMES) -> list[Snapshot]:
    return [all_snapshots[k] for k in spaced(len(all_snapshots), most)]


def method_note(view: View) -> str:
    plane = " Shade goes with the square root of the density." if len(view.components) > 1 else ""
    rest = " Other components are integrated out." if len(view.run.columns) > 2 else ""
    return (
        f"Histograms of up to the first million particles.{plane}{rest} Far tails, of at most 1%, are cut "
        "off." + (" So is a singular peak at a wall." if "fokker_planck" in view.run else "")
    )


def by_time(view: View) -> list[list[Snapshot]]:
    """The snapshots of each stage that has any, from the earliest."""
    stages = [snapshots(view.run, stage) for stage in ("forward", "fokker_planck", "reverse")]
    return [sorted(stage, key=lambda snapshot: snapshot.time) for stage in stages if stage]


def nearest(stage: list[Snapshot], time: float) -> Snapshot:
    return min(stage, key=lambda snapshot: abs(snapshot.time - time))


def ensemble(view: View) -> Iterator[Picture]:
    if not (stages := by_time(view)):
        return
    moments = thinned(max(stages, key=len))
    frames = [[nearest(stage, moment.time) for stage in stages] for moment in moments]
    if len(stages) == 1 and "reverse" in view.run and (data := data_of(view.run)):
        frames = [[data, *shown] for shown in frames]
    picture = film(
        view,
        "ensemble",
        "The ensemble over time" if len(frames) > 1 else "The ensemble",
        method_note(view),
        frames,
        0 if "reverse" in view.run else -1,
    )
    picture.labels[:] = map(moment_of, moments)
    yield picture


def overview(view: View) -> Iterator[Picture]:
    stages = [stage for stage in by_time(view) if len(stage) > 2]
    if not stages or len(view.components) < 2:
        return
    frames = [
        [nearest(stage, moment.time) for stage in stages] for moment in thinned(min(stages, key=len), 5)
    ]
    figure = Figure(
        figsize=(WIDTH, 0.25 + len(stages) * min(WIDTH / len(frames) + 0.1, 2.1)), layout="constrained"
    )
    grid = figure.subplots(len(stages), len(frames), squeeze=False)
    boxes = boxes_for(view, frames)
    for column, shown, box in zip(grid.T, frames, boxes, strict=True):
        draw_planes(column, view, shown, box)
    for axes in grid.flat:
        axes.title.set_fontsize(8)
        axes.locator_params(nbins=3)
        if np.all(boxes == boxes[0]):
            axes.label_outer()
    yield Picture(
        "overview",
        "At a glance",
        "Each column has its own scale of shade." + view.if_coarse(COARSE),
        [figure],
    )


def backward(view: View) -> Iterator[Picture]:
    found = sorted(snapshots(view.run, "backward"), key=lambda snapshot: snapshot.time)
    if found and view.components:
        caption = "u(x, t) is the mean of φ at the final time, over the paths that are at x at time t."
        caption += (
            " The remaining component is in the middle cell of its axis." if len(view.run.columns) > 2 else ""
        )
        yield film(view, "backward", "The backward equation", caption, [[one] for one in thinned(found)])


def generator(view: View) -> Iterator[Picture]:
    if found := snapshots(view.run, "wgan"):
        beside = [data] if (data := data_of(view.run)) else []
        yield film(
            view,
            "generator",
            "The WGAN's samples",
            method_note(view),
            [[*beside, one] for one in thinned(found)],
            -1,
        )


def encoding(view: View) -> Iterator[Picture]:
    if not (found := snapshots(view.run, "encode")):
        return
    yield film(view, "encoding", "The points and their codes", method_note(view), [found])
    if "log_likelihood" in found[-1].data:
        figure, (axes,) = panels(1)
        values = found[-1].data["log_likelihood"][: 1 << 20].to_numpy()
        values = values[np.isfinite(values)]
        bins: int | list[float] = 60
        if view.grain and len(values):
            bins = view.grain.cells(span_of(values), most=60).edges(span_of(values)).tolist()
        axes.hist(values, bins=bins, color=COLOURS["encode"])
        axes.set(xlabel="log-likelihood", ylabel="points")
        yield Picture(
            "likelihood",
            "The likelihood of each point",
            "By the probability flow, in the data's units." + view.if_coarse(COARSE),
            [figure],
        )


def marginals(view: View) -> Iterator[Picture]:
    run = view.run
    grid = snapshots(run, "fokker_planck")
    returned = [data, *made] if (made := generated(run)) and (data := data_of(run)) else []
    final = [*snapshots(run, "forward")[-1:], *grid[-1:]]
    for name, title, shown in [
        ("marginals", "Marginals against the data", returned),
        ("final-marginals", "Marginals at the final time", final),
    ]:
        if not shown or (len(shown) == 1 and (returned or len(view.run.columns) == 1)):
            continue
        figure, all_axes = panels(len(view.components), height=2.1)
        for axes, component in zip(all_axes, view.components, strict=True):
            box = box_around([limits_of(snapshot, [component]) for snapshot in shown])
            draw_lines(axes, view, shown, component, box)
            axes.set(xlabel=view.name(component), ylabel="density")
        legend_above(figure)
        yield Picture(name, title, "Each component alone." + view.if_coarse(COARSE), [figure])
