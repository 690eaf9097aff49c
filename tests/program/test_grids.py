"""The Kolmogorov equations on a grid, against closed forms."""

import math
import signal

import numpy as np
import pytest
import xarray
from program import INPUTS, Z_LIMIT, assert_within_errors, excess, finish, wait_for

WELL = INPUTS / "double-well-reversed.toml"
SWIRL = INPUTS / "swirl-reversed.toml"
ALONE = ["reverse=", "measure=", "forward=", "score="]


def solve(driftback, data, sde, *overrides, **options):
    """Returns the grid's summary, its last density, and the cells' centres and volumes."""
    deck = driftback.write("grid.toml", f"data = {data}\nsde = {sde}\n[fokker_planck]")
    summary = driftback.run(deck, *overrides, "--overwrite", **options)["fokker_planck"]
    with xarray.open_dataset(max((driftback.folder / "out/fokker_planck").iterdir())) as file:
        density, volumes = file.density[0].load(), volumes_in(file)
    assert density.min() == pytest.approx(summary["min_density"], rel=1e-12, abs=0)
    assert density.min() >= 0
    centres = np.stack(np.meshgrid(*[density[d] for d in density.dims], indexing="ij"), -1)
    return summary, density.to_numpy(), centres, volumes.to_numpy()


def volumes_in(file):
    return math.prod(file[f"{name}_bounds"].diff("bound").squeeze("bound") for name in file.density.dims[1:])


def normal(x, mean, covariance):
    square = np.einsum("...i,ij,...j", x - mean, np.linalg.inv(covariance), x - mean)
    return np.exp(-square / 2) / np.sqrt(np.linalg.det(2 * np.pi * covariance))


def linear_case(a, b, mean, std, t):
    values, vectors = np.linalg.eig(a)
    inverse = np.linalg.inv(vectors)
    flow = (vectors * np.exp(values * t) @ inverse).real
    sums = values[:, None] + values
    noise = vectors @ (inverse @ b @ np.transpose(b) @ inverse.T * np.expm1(sums * t) / sums) @ vectors.T
    return (
        f"{{kind='gaussian', mean={mean}, std={std}}}",
        f"{{kind='linear', A={a}, B={b}, t_end={t}}}",
        lambda x: normal(x, flow @ mean, noise.real + std**2 * flow @ flow.T),
    )


def lognormal(x, mean, variance):
    return normal(np.log(x), mean, np.array([[variance]])) / x[..., 0]


CASES = {
    "correlated": (32, linear_case([[-1, 0.5], [-0.5, -1]], [[1, 0], [0.9, 0.4]], [1, 0.5], 0.3, 1)),
    "three dimensions": (
        16,
        linear_case(
            [[-1, 0.5, 0], [-0.5, -1, 0.2], [0, 0, -1.5]],
            [[1, 0, 0], [0.6, 0.8, 0], [0.3, -0.4, 0.8]],
            [1, 0.5, 0],
            0.6,
            0.3,
        ),
    ),
    "langevin": (32, linear_case([[0, 1], [-1, -0.5]], [[0], [1]], [1, 0], 0.3, 2)),
    "langevin from a point": (32, linear_case([[0, 1], [-1, -0.5]], [[0], [1]], [1, 0], 0, 2)),
    "a component with no noise that comes to rest": (
        32,
        linear_case([[-0.5, 0], [0, -1]], [[0], [1]], [0.2, 0], 0.5, 1),
    ),
    "time-dependent drift": (
        48,
        (
            "{kind='gaussian', mean=0, std=0.3}",
            "{kind='formula', drift='2*cos(3*t)', diffusion='sqrt(t)'}",
            lambda x: normal(x, 2 / 3 * np.sin(3), np.array([[0.59]])),
        ),
    ),
    "geometric": (
        128,
        (
            "{kind='point', at=1}",
            "{kind='formula', drift='0.1*x', diffusion='0.5*x'}",
            lambda x: lognormal(x, -0.025, 0.25),
        ),
    ),
    "stratonovich": (
        128,
        (
            "{kind='point', at=1}",
            "{kind='formula', drift=0, diffusion='0.4*x', convention='stratonovich'}",
            lambda x: lognormal(x, 0, 0.16),
        ),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_order_in_l1_is_at_least_two(driftback, name):
    fewest, (data, sde, exact) = CASES[name]
    errors, widths = [], []
    for cells in [fewest, 4 * fewest if name != "three dimensions" else 3 * fewest]:
        summary, density, x, volumes = solve(driftback, data, sde, f"fokker_planck.cells={cells}")
        assert abs((density * volumes).sum() - 1) < 1e-10
        errors.append((abs(density - exact(x)) * volumes).sum())
        widths.append((volumes**2 * exact(x)).sum() ** (1 / x.shape[-1]))  # the box may differ
    assert np.log(errors[0] / errors[1]) / np.log(widths[0] / widths[1]) >= 1.8
    assert errors[1] < 3e-3
    assert summary["negative_mass"] < errors[1] / 10
    if "linear" not in sde:
        return
    mean = np.tensordot(exact(x) * volumes, x, x.ndim - 1)
    assert np.all(abs(summary["mean"] - mean) <= 3 * np.array(summary["mean_grid_error"]) + 2e-5)


@pytest.mark.parametrize(
    ("diffusion", "known"),
    [
        ("0.7", {"x": 0.474326, "x^2": 0.806800, "x < 0": 0.245846}),
        ("0.5*sqrt(1 + x^2)", {"x": 0.552617, "x^2": 0.729824, "x < 0": 0.183001}),
    ],
)
def test_the_double_wells_forward_and_backward(driftback, diffusion, known):
    for phi, expected in known.items():
        overrides = [
            f"sde.diffusion={diffusion}",
            f"fokker_planck.observables={{phi='{phi}'}}",
            f"fokker_planck.backward={phi}",
        ]
        grid = driftback.run(WELL, *ALONE, *overrides, "--overwrite")["fokker_planck"]
        assert grid["observables"]["phi"]["value"] == pytest.approx(expected, abs=1e-4)
        assert grid["backward"]["value"] == pytest.approx(expected, abs=1e-4)
        assert grid["backward"]["grid_error"] < 1e-4


def test_the_backward_equation_gives_u_at_each_time(driftback):
    data, sde, _ = CASES["correlated"][1]
    solve(driftback, data, sde, "fokker_planck={cells=48, steps=10, snapshots=3, backward='x'}")
    with xarray.open_dataset(driftback.folder / "out/backward/0001.h5") as file:
        near = file.sel(time=0.5, x=slice(-1, 1), y=slice(-1, 1))
        assert abs(near.u - np.exp(-0.5) * (np.cos(0.25) * near.x + np.sin(0.25) * near.y)).max() < 1e-3


def test_steady_states(driftback):
    steady = ["fokker_planck.backward=", "fokker_planck.steady=true", "--overwrite"]
    grid = driftback.run(WELL, *ALONE, "sde.diffusion=0.7", *steady)["fokker_planck"]
    assert grid["observables"]["square"]["value"] == pytest.approx(0.832233, abs=1e-4)
    # No particle would cross this barrier, of 12 times the temperature, in the time T.
    grid = driftback.run(WELL, *ALONE, "sde.diffusion=0.2", "data.mean=1", "data.std=0.01", *steady)[
        "fokker_planck"
    ]
    assert grid["observables"]["left"]["value"] == pytest.approx(0.5, abs=1e-4)
    # Nor this one, of 50 times.
    grid = driftback.run(WELL, *ALONE, "sde.diffusion=0.1", *steady)["fokker_planck"]
    assert grid["observables"]["left"]["value"] == pytest.approx(0.5, abs=1e-4)
    for overrides, cause in [
        (["sde.drift=0", "sde.diffusion=1"], "no steady state"),
        (["sde.diffusion=0"], "no single steady state"),
    ]:
        assert cause in driftback("run", WELL, *ALONE, *overrides, *steady, status=1).stderr

    langevin = "{kind='formula', drift=['y', 'x - x^3 - y'], diffusion=[0, 1]}"
    _, density, x, volumes = solve(
        driftback, "{kind='point', at=[1, 0]}", langevin, "fokker_planck={steady=true, cells=96}", ranks=2
    )
    gibbs = np.exp(x[..., 0] ** 2 - x[..., 0] ** 4 / 2 - x[..., 1] ** 2) * volumes
    assert abs(density * volumes - gibbs / gibbs.sum()).sum() < 3e-3


def test_absorbing_walls(driftback):
    deck = INPUTS / "exit-time.toml"
    grid = driftback.run(deck, "forward=", "sde.t_end=1", "fokker_planck.backward=1")["fokker_planck"]
    for key, expected in {
        "survival": 0.3707774,
        "backward": 0.3707774,
        "exit_time": 1,
        "escape_rate": np.pi**2 / 8,
    }.items():
        assert grid[key]["value"] == pytest.approx(expected, abs=1e-5)
    with xarray.open_dataset(driftback.folder / "out/fokker_planck_series.h5") as file:
        late = file.sel(time=slice(0.3, 1))
        series = sum(
            (-1) ** (k // 2) * 4 / (k * np.pi) * np.exp(-((k * np.pi) ** 2) * late.time / 8)
            for k in (1, 3, 5)
        )
        assert abs(late.survival - series).max() < 1e-5

    # With one wall the mean exit time is infinite, and no box may say otherwise.
    grid = driftback.run(deck, "forward=", "domain.upper=inf", "fokker_planck={}", "--overwrite")[
        "fokker_planck"
    ]
    assert grid["exit_time"]["value"] is None


def test_particles_and_grid_agree_between_walls_of_every_kind(driftback):
    walls = (
        "domain={lower=[-1.5, -0.5], upper=[1.5, 1.2], boundary=['periodic', ['reflecting', 'absorbing']]}"
    )
    overrides = [
        "sde.drift=['1 + sin(2*pi*x/3) + y', '-y']",
        "sde.diffusion=[[0.7, 0], [0.4, 0.5]]",
        walls,
        "particles=2e5",
    ]
    summary = driftback.run(
        SWIRL,
        *ALONE,
        *overrides,
        "forward.steps=500",
        "fokker_planck.cells=96",
        "fokker_planck.points=200",
        ranks=2,
    )
    forward, grid = summary["forward"], summary["fokker_planck"]
    assert_within_errors(forward, "mean", grid["mean"])
    assert_within_errors(forward, "covariance", grid["covariance"])
    assert (
        abs(forward["survival"]["value"] - grid["survival"]["value"])
        < Z_LIMIT * forward["survival"]["stderr"]
    )
    assert [at["time"] for at in grid["ensemble"]] == [0, 0.5, 1]
    for at in grid["ensemble"]:
        assert abs(excess(at["w2"])) < Z_LIMIT
        assert abs(at["kl_qp"]["value"]) < Z_LIMIT * at["kl_qp"]["stderr"]


def test_the_comparison_sees_an_ensemble_that_is_off_by_a_known_amount(driftback):
    # One Euler step of dX = −X dt + dW from N(0, 1) gives N(0, 1), where the truth is N(0, v).
    summary, *_ = solve(
        driftback, "{kind='gaussian', mean=0, std=1}", "{kind='linear', A=-1, B=1}", "forward.steps=1"
    )
    v, at = 0.5 + 0.5 * np.exp(-2), summary["ensemble"][0]
    assert abs(at["w2"]["value"] - (1 - np.sqrt(v))) < Z_LIMIT * at["w2"]["stderr"]
    assert at["kl_pq"]["value"] == pytest.approx((v - 1 - np.log(v)) / 2, rel=0.1)
    assert at["kl_qp"]["value"] == pytest.approx((1 / v - 1 + np.log(v)) / 2, rel=0.1)


def test_a_table_keeps_its_mass_and_mean_in_its_own_units(driftback):
    overrides = ["data.bandwidth=0", "fokker_planck={cells=[40, 50], snapshots=2}", *ALONE]
    summary = driftback.run(INPUTS / "table.toml", *overrides)
    with xarray.open_dataset(driftback.folder / "out/fokker_planck/0000.h5") as file:
        mass = file.density[0] * volumes_in(file)
        assert mass.sum() == pytest.approx(1, abs=1e-12)
        assert [(mass * file.x).sum(), (mass * file.y).sum()] == pytest.approx(
            summary["data"]["mean"], abs=1e-12
        )


def test_a_box_that_is_too_small_stops_the_run(driftback):
    errors = driftback("run", WELL, *ALONE, "fokker_planck.lower=-0.8", status=1, ranks=2).stderr
    assert "mass piles up at the lower edge of the box, x = -0.8" in errors
    errors = driftback(
        "run",
        WELL,
        *ALONE,
        "fokker_planck.lower=-3",
        "fokker_planck.upper=3",
        "sde.drift=log(x + 2)",
        status=1,
        ranks=3,
    ).stderr
    assert "sde.drift takes the logarithm of -" in errors


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["data={kind='point', at=[0, 0, 0, 0]}", "sde={kind='vp'}"], "at most 3 dimensions"),
        (["fokker_planck.cells=40000"], "fokker_planck.cells need"),
        (["fokker_planck.upper=0.5"], "leaves out"),
        (["fokker_planck.steady=true", "sde.drift=[t, 0]"], "does not depend on time"),
        (["fokker_planck.observables.a=integral(x)"], "cannot depend on the path"),
        (["fokker_planck="], "needs a [fokker_planck] section"),
    ],
)
def test_what_cannot_work_is_refused(driftback, overrides, cause):
    assert cause in driftback("check", SWIRL, *overrides, status=2).stderr


@pytest.mark.parametrize("diffusion", ["0.7", "0.5*sqrt(1 + x^2)"])
def test_the_grids_score_reverses_the_double_wells(driftback, diffusion):
    overrides = [f"sde.diffusion={diffusion}", "measure={metrics=['w2'], repeats=2}"]
    assert driftback.run(WELL, *overrides, threads=2)["measure"]["w2"]["value"] <= 0.003


def test_the_grids_score_reverses_correlated_noise_and_points_inward_far_away(driftback):
    common = ["forward=", "fokker_planck.cells=96", "measure={metrics=['w2'], points=1024}"]
    summary = driftback.run(SWIRL, *common, threads=2)
    assert summary["measure"]["w2"]["value"] < 1.5 * summary["measure"]["w2"]["floor"]
    assert_within_errors(summary["reverse"], "covariance", [[0.625, -0.225], [-0.225, 0.1525]])
    assert "score table: up to 256 times" in driftback("check", SWIRL, *common).stdout

    far = [
        "sde={kind='linear', A=0, B=1}",
        "reverse={steps=500, prior={kind='point', at=[40, -30]}}",
        "measure=",
        "particles=100",
    ]
    driftback.run(SWIRL, *common, *far, "--overwrite")
    assert abs(driftback.positions("out/reverse/0000.h5")).max() < 20


def test_ranks_and_restarts_agree_to_the_solvers_tolerance(driftback):
    overrides = [
        "particles=2000",
        "measure=",
        "fokker_planck.cells=[90, 67]",
        "fokker_planck.backward=x",
        "fokker_planck.points=0",
    ]
    overrides += ["reverse.steps=100", "reverse.start=forward", "checkpoint.every=0.02"]

    def results(out):
        with xarray.open_dataset(driftback.folder / out / "fokker_planck/0002.h5") as file:
            return (
                file.density.to_numpy(),
                driftback.positions(f"{out}/reverse/0000.h5"),
                driftback.summary(out)["fokker_planck"]["backward"]["value"],
            )

    for ranks in [1, 2, 3]:
        driftback.run(SWIRL, *overrides, out=str(ranks), ranks=ranks)
    for ranks, sign in [(2, "fokker_planck/0000.h5"), (3, "backward/0000.h5")]:
        job = driftback.start("run", SWIRL, *overrides, "--out", "stopped", "--resume", ranks=ranks)
        assert wait_for((driftback.folder / "stopped" / sign).exists, job)
        job.send_signal(signal.SIGUSR1)
        finish(job, 75)
    assert "resuming" in driftback("run", SWIRL, *overrides, "--out", "stopped", "--resume").stderr
    for out in ["2", "3", "stopped"]:
        for theirs, ours, allowed in zip(results("1"), results(out), [1e-5, 1e-2, 1e-5], strict=True):
            assert np.max(abs(ours - theirs)) < allowed


def test_petsc_takes_its_options_and_a_misspelt_one_is_named(driftback):
    options = "fokker_planck.petsc_options=-ts_type cn -pc_type ilu -ksp_converged_reason -ksp_rtoll 1"
    grid = driftback.run(WELL, *ALONE, "fokker_planck.cells=200", "fokker_planck.steps=100", options)[
        "fokker_planck"
    ]
    assert grid["mean"][0] == pytest.approx(0.552617, abs=1e-3)
    assert "Linear solve converged" in driftback.last.stdout
    assert grid["notes"] == ["PETSc did not use these of fokker_planck.petsc_options: -ksp_rtoll"]


@pytest.mark.parametrize(
    ("drift", "shift"),
    [
        ("where(0.6<t<0.65, 20, 0)", 1),
        ("2*t + where(0.503<t<0.504, 500, 0)", 1.5),
        ("where(t>0.6, 20, 0*x) - where(t>0.65, 20, 0*x)", 1),
    ],
)
def test_a_pulse_in_time_is_not_stepped_over(driftback, drift, shift):
    summary, *_ = solve(
        driftback,
        "{kind='gaussian', mean=1, std=0.3}",
        f"{{kind='formula', drift='{drift}', diffusion=1}}",
        "fokker_planck={cells=128, backward='x'}",
    )
    assert [*summary["mean"], summary["backward"]["value"]] == pytest.approx([1 + shift] * 2, abs=0.01)
