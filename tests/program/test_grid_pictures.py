"""The Python package on grids of unequal cells. The files are written here, from known laws."""

import json
import math

import h5py
import numpy as np
import pytest
from scipy.special import gammainc

from driftback import FileWarning, open_run, samples
from driftback.finding import finding_of
from driftback.pictures import densities
from driftback.pictures.style import View
from driftback.samples import on_equal_cells, snapshots

SHAPE = 0.02  # of a gamma law, which then has two thirds of its mass below 1e-9
WALL = np.r_[0, np.geomspace(1e-9, 0.05, 80), np.linspace(0.05, 20, 800)[1:]]
TAILS = np.sinh(np.linspace(-14.5, 14.5, 401))
WALL_MASSES = np.diff([0, *(gammainc(SHAPE, x) for x in WALL[1:])])
TAIL_MASSES = np.diff(TAILS / np.sqrt(2 + TAILS**2) / 2)  # Student's law with 2 degrees of freedom
WALL_DENSITY, TAIL_DENSITY = WALL_MASSES / np.diff(WALL), TAIL_MASSES / np.diff(TAILS)


def write_grid(folder, edges, values, name="density", version=2):
    """Two snapshots, with the edges of each axis under its name."""
    stage = "fokker_planck" if name == "density" else "backward"
    (folder / stage).mkdir(parents=True)
    (folder / "deck.toml").write_text("data.kind = 'gaussian'")
    for number in range(2):
        with h5py.File(folder / stage / f"{number:04}.h5", "w") as file:
            file.attrs.update(format=version, stage=stage, step=number)
            inside = {axis: own[:-1] + 0.3 * np.diff(own) for axis, own in edges.items()}
            for axis, points in ({"time": [float(number)], "bound": [0, 1]} | inside).items():
                file.create_dataset(axis, data=points).make_scale(axis)
            arrays = {name: (["time", *edges], values[None])}
            for axis, own in edges.items():
                file[axis].attrs["bounds"] = f"{axis}_bounds"
                arrays[f"{axis}_bounds"] = [axis, "bound"], np.column_stack([own[:-1], own[1:]])
            for key, (axes, array) in arrays.items():
                for dimension, axis in zip(file.create_dataset(key, data=array).dims, axes, strict=True):
                    dimension.attach_scale(file[axis])
    return open_run(folder)


def write_plane(folder):
    return write_grid(folder, {"x": TAILS, "v": WALL}, np.outer(TAIL_DENSITY, WALL_DENSITY))


def last_axes(draw, run):
    (picture,) = draw(View(run, list(range(len(run.columns)))))
    return picture.frames[-1].axes[0]


def test_snapshots_are_joined_and_share_their_bounds(tmp_path):
    grid = write_plane(tmp_path).fokker_planck
    assert (grid.density.dims, grid.sizes["time"]) == (("time", "x", "v"), 2)
    assert grid[grid.v.attrs["bounds"]].dims == ("v", "bound")
    dx, dv = (grid[name].diff("bound").squeeze("bound", drop=True) for name in ("x_bounds", "v_bounds"))
    assert (grid.density * dx * dv).sum(["x", "v"]).to_numpy() == pytest.approx([1, 1])


def test_a_later_format_is_refused(tmp_path):
    with pytest.warns(FileWarning, match="format is 3"):
        assert "fokker_planck" not in write_grid(tmp_path, {"v": WALL}, WALL_DENSITY, version=3)


@pytest.mark.parametrize("most_numbers", [1 << 24, 1 << 16])
def test_marginals_and_quantiles_weight_cells_by_their_widths(tmp_path, monkeypatch, most_numbers):
    monkeypatch.setattr(samples, "MOST_NUMBERS", most_numbers)
    snapshot = snapshots(write_plane(tmp_path), "fokker_planck")[-1]
    for axis, (edges, density) in enumerate([(TAILS, TAIL_DENSITY), (WALL, WALL_DENSITY)]):
        found = snapshot.field([axis])
        assert np.array_equal(found[0][0], edges)
        assert found[1] == pytest.approx(density)
    assert samples.quantiles_of(snapshot, 0, [0.1, 0.75]) == pytest.approx([-1.886, 0.8165], rel=2e-3)


def test_pixels_have_the_mass_of_the_law():
    (edges,), values = on_equal_cells([WALL], WALL_DENSITY, np.array([[-1, 2]]), 20)
    assert edges == pytest.approx(np.linspace(0, 2, 21))
    assert np.cumsum(values) / 10 == pytest.approx([gammainc(SHAPE, x) for x in edges[1:]], rel=1e-3)


def test_a_singular_peak_leaves_the_rest_visible(tmp_path):
    bulk = 0.1 ** (SHAPE - 1) * math.exp(-0.1) / math.gamma(SHAPE)
    line = last_axes(densities.ensemble, write_grid(tmp_path / "line", {"v": WALL}, WALL_DENSITY))
    assert bulk < line.get_ylim()[1] < 10 * bulk
    plane = last_axes(densities.ensemble, write_plane(tmp_path / "plane"))
    assert bulk * TAIL_DENSITY.max() < plane.images[0].norm.vmax < 10 * bulk * TAIL_DENSITY.max()


def test_far_tails_are_left_out_and_a_smooth_peak_is_whole(tmp_path):
    write_grid(tmp_path, {"x": TAILS}, TAIL_DENSITY)
    run = write_grid(tmp_path, {"x": TAILS}, TAILS[1:] * TAILS[:-1], "u")
    density, u = last_axes(densities.ensemble, run), last_axes(densities.backward, run)
    assert 7 < density.get_xlim()[1] < u.get_xlim()[1] < 30
    assert 1 < density.get_ylim()[1] / TAIL_DENSITY.max() < 1.1
    assert u.get_ylim()[1] < 2 * u.get_xlim()[1] ** 2


def test_the_finding_has_a_disagreement_and_withheld_moments(tmp_path):
    def finding(**grid):
        summary = {"format": 1, "data": {"names": ["x"]}, "fokker_planck": {"steady": True} | grid}
        (tmp_path / "summary.json").write_text(json.dumps(summary))
        return finding_of(open_run(tmp_path))

    withheld = {"value": None, "reason": "the tail is heavy"}
    doubt = "The particles and the grid disagree on the mean of x."
    assert finding(mean=[1], mean_grid_error=[0.01], covariance=withheld, disagreement=doubt) == (
        f"{doubt} In the steady state, the mean of x is 1.000 ± 0.010. "
        "The grid's covariance is withheld: the tail is heavy."
    )
    assert finding(mean=withheld, covariance=[[1]]) == "The grid's mean is withheld: the tail is heavy."
