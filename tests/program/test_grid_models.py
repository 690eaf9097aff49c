"""The grid with default settings on singular walls, jumps, rare escapes and stiff drifts."""

import signal

import numpy as np
import pytest
import xarray
from program import INPUTS, finish, wait_for
from scipy import integrate, special, stats


def deck_of(driftback, at, drift, diffusion, extra=""):
    return driftback.write(
        "model.toml",
        f"""data = {{ kind = "point", at = {at} }}
        {extra}
        [sde]
        kind = "formula"
        drift = {drift!r}
        diffusion = {diffusion!r}
        [fokker_planck]""",
    )


def solved(driftback, deck, *overrides, **options):
    return driftback.run(deck, *overrides, "--overwrite", **options)["fokker_planck"]


def assert_right(figure, truth, accuracy=1e-3):
    assert abs(figure["value"] - truth) <= 2 * figure["grid_error"] <= 2 * accuracy * abs(truth)


def mean_in(grid, axis=0):
    return {"value": grid["mean"][axis], "grid_error": grid["mean_grid_error"][axis]}


def wall_at(level):
    return f"domain = {{ upper = {level}, boundary = 'absorbing' }}"


CIR = (0.09, "0.4*(0.05 - x)", "0.8*sqrt(x)")
CIR_SCALE = 0.64 * -np.expm1(-0.4) / 1.6
CIR_LAW = stats.ncx2(4 * 0.02 / 0.64, 0.09 * np.exp(-0.4) / CIR_SCALE, scale=CIR_SCALE)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_singular_density_has_its_mass_in_the_right_cells(driftback, ranks):
    overrides = ["fokker_planck.backward=x < 1e-4", "fokker_planck.observables.root=sqrt(x)"]
    grid = solved(driftback, deck_of(driftback, *CIR), *overrides, ranks=ranks)
    assert_right(mean_in(grid), CIR_LAW.mean())
    assert_right(grid["backward"], CIR_LAW.cdf(1e-4))
    assert_right(grid["observables"]["root"], integrate.quad(lambda r: CIR_LAW.sf(r * r), 0, 4)[0])
    with xarray.open_dataset(driftback.folder / "out/fokker_planck/0000.h5") as file:
        low, high = file.x_bounds.to_numpy().T
        assert [low[0], *low[1:], high[-1]] == [0, *high[:-1], grid["upper"][0]]
        assert np.cumsum(file.density[0].to_numpy() * (high - low)) == pytest.approx(
            CIR_LAW.cdf(high), abs=1e-3
        )


def test_heston_keeps_its_means(driftback):
    grid = solved(driftback, INPUTS / "heston.toml", "forward=", "fokker_planck.cells=96")
    assert_right(mean_in(grid, 0), 100, 5e-3)
    assert_right(mean_in(grid, 1), 0.04, 0.05)


@pytest.mark.parametrize("barrier", [30, 80])
def test_kramers_escape_over_a_high_barrier(driftback, barrier):
    def potential(x):
        return barrier * (x * x - 1) ** 2

    def inner(y):
        return integrate.quad(lambda x: np.exp(potential(y) - potential(x)), -3, y, points=[-1])[0]

    truth = integrate.quad(inner, -1, 1, points=[0])[0]
    grid = solved(driftback, deck_of(driftback, -1, f"-4*{barrier}*x*(x^2 - 1)", "sqrt(2)", wall_at(1)))
    assert_right(grid["exit_time"], truth)
    assert_right(grid["escape_rate"], 1 / truth)


def test_a_well_that_no_trial_particle_finds_holds_its_share(driftback):
    def weight(x):
        return np.exp(-200 * (x * x - 1) ** 2 - 2 * x)

    left, right = (integrate.quad(weight, well - 0.5, well + 0.5)[0] for well in [-1, 1])
    steady = "fokker_planck={steady=true, observables={right='x > 0'}}"
    grid = solved(driftback, deck_of(driftback, 1, "-4*x*(x^2 - 1) - 0.01", 0.1), steady)
    assert_right(grid["observables"]["right"], right / (left + right))
    for at, drift, cause in [
        (-1, "x^2 - 1", "there may be no steady state"),
        ([1, 0], ["-4*x*(x^2 - 1)", "-y"], "no single steady state"),
    ]:
        deck = deck_of(driftback, at, drift, 0.1)
        assert cause in driftback("run", deck, steady, "--overwrite", status=1).stderr


@pytest.mark.parametrize(
    ("at", "drift", "diffusion", "overrides", "mean"),
    [
        (0.04, "1e-5 - x", "sqrt(x)", ["fokker_planck.steady=true"], 1e-5),
        (1, "0.55*x - x^2", "x", ["fokker_planck.steady=true"], 0.05),
        (1, "0.6*x - x^2", "x", ["sde.t_end=3000"], 0.1),
        (500, "1000*(2 - x)", 1e-3, ["fokker_planck.steady=true"], 2),
        (0.5, "x", 1, ["sde.t_end=8"], np.exp(8) / 2),
        (0, "1/x", 1, ["domain={lower=0, boundary='reflecting'}"], np.sqrt(8 / np.pi)),
        (1, 0, "x^2", [], 2 * stats.norm.cdf(1) - 1),
        (0.3, 0, "x^0.25", [], 0.3),
        (0.3, "0.05 - x", "0.5*x^0.3", ["sde.nonnegative=['x']"], 0.05 + 0.25 / np.e),
        (0, "0.25*t^(-0.75)", 1, [], 1),
    ],
    ids=[
        "near trap",
        "logistic",
        "late logistic",
        "far start",
        "expanding",
        "Bessel",
        "inverse Bessel",
        "CEV",
        "sticky",
        "pole in time",
    ],
)
def test_awkward_models_have_their_means(driftback, at, drift, diffusion, overrides, mean):
    assert_right(mean_in(solved(driftback, deck_of(driftback, at, drift, diffusion), *overrides)), mean)


def test_figures_that_live_in_the_tail_or_beside_a_wall(driftback):
    grid = solved(driftback, deck_of(driftback, 0, 0, 1), "fokker_planck.observables.high=exp(5*x)")
    assert_right(grid["observables"]["high"], np.exp(12.5))
    assert_right(solved(driftback, deck_of(driftback, -1e-8, 2, 1, wall_at(0)))["exit_time"], 5e-9)


def test_absorption_where_the_noise_is_nearly_geometric(driftback):
    deck = deck_of(driftback, 1, 0, "3*x^0.9", "domain = { lower = 0, boundary = 'absorbing' }")
    assert_right(solved(driftback, deck)["survival"], special.gammainc(5, 1 / (2 * 0.3**2)))


def test_a_solve_goes_on_after_all_the_mass_has_left(driftback):
    siegert = np.sqrt(np.pi) * integrate.quad(special.erfcx, 1 / 0.02, 2 / 0.02)[0]
    grid = solved(driftback, deck_of(driftback, 0, "2 - x", 0.02, wall_at(1)), "sde.t_end=10")
    assert_right(grid["exit_time"], siegert)
    assert grid["survival"]["value"] == 0
    assert grid["mean"]["reason"] == "no mass is left"


def test_a_stiff_pair_follows_its_slow_variable(driftback):
    deck = deck_of(driftback, [1, 1], ["-y", "1e4*(x - y)"], [[0.5, 0], [0, 60]])
    slow = (np.sqrt(1e8 - 4e4) - 1e4) / 2
    assert_right(mean_in(solved(driftback, deck, "fokker_planck.cells=64")), np.exp(slow), 0.02)


def test_a_thin_layer_of_low_noise_is_not_passed_over(driftback):
    # Between walls at ±1, the mean time from 0 is the integral of (1 − |x|) / σ².
    def noise(x):
        return 1 - 0.99 * np.exp(-((x - 0.37) ** 2) / 1e-8)

    layer = integrate.quad(lambda x: (1 - x) * (noise(x) ** -2 - 1), 0.369, 0.371, points=[0.37], limit=200)[
        0
    ]
    walls = "domain = { lower = -1, upper = 1, boundary = 'absorbing' }"
    deck = deck_of(driftback, 0, 0, "1 - 0.99*exp(-(x - 0.37)^2/1e-8)", walls)
    assert_right(solved(driftback, deck)["exit_time"], 1 + layer)


def test_figures_that_belong_to_the_box_are_withheld(driftback):
    grid = solved(driftback, deck_of(driftback, 0, 0.7, 1, wall_at(2)), "sde.t_end=5")
    assert_right(grid["exit_time"], 2 / 0.7)
    assert "belongs to the box" in grid["escape_rate"]["reason"]

    # The steady law is Student's with 2 degrees of freedom.
    deck = deck_of(driftback, 0, "-1.5*x/(2 + x^2)", 1)
    grid = solved(driftback, deck, "fokker_planck={steady=true, observables={near='abs(x) < 1'}}")
    assert_right(grid["observables"]["near"], 1 - 2 * stats.t(2).sf(1))
    assert "belongs to the box" in grid["covariance"]["reason"]


@pytest.mark.parametrize("setting", ["steps=3", "tolerance=0.01", "upper=4.5"])
def test_the_error_includes_the_decks_steps_and_box(driftback, setting):
    deck = deck_of(driftback, 1, "-2*x", 2.5)
    overrides = ["data={kind='gaussian', mean=1, std=0.5}", "fokker_planck.cells=512"]
    grid = solved(driftback, deck, *overrides, f"fokker_planck.{setting}")
    error = abs(grid["mean"][0] - np.exp(-2))
    assert 1e-6 < error <= 2 * grid["mean_grid_error"][0] < 0.01


def test_a_nonnegative_variable_with_noise_at_zero_needs_a_wall(driftback):
    deck = deck_of(driftback, 0.5, "-x", 1)
    assert "[domain]" in driftback("run", deck, "sde.nonnegative=['x']", status=1).stderr
    wall = "domain={lower=0, boundary='reflecting'}"
    grid = solved(driftback, deck, "sde.nonnegative=['x']", wall)
    spread = np.sqrt(-np.expm1(-2) / 2)
    assert_right(mean_in(grid), stats.foldnorm(0.5 / np.e / spread, scale=spread).mean())
    assert_right(mean_in(solved(driftback, deck, "sde.nonnegative=['x']", "data.at=20")), 20 / np.e)


def test_particles_that_disagree_with_the_grid_are_named(driftback):
    deck = deck_of(driftback, 1, "-x", 0.5, "particles = 20000")
    assert "disagreement" not in solved(driftback, deck, "forward={}")
    words = solved(driftback, deck, "forward={steps=2, pilot=0}")["disagreement"]
    assert "the mean of x is 0.2" in words
    assert "disagree beyond their errors" in " ".join(driftback.last.stdout.split())


def test_graded_cells_give_the_same_on_any_ranks_and_across_a_restart(driftback):
    deck = [INPUTS / "heston.toml", "forward=", "fokker_planck={cells=[72, 60], snapshots=3, backward='S'}"]
    deck.append("checkpoint.every=0.02")
    for ranks in [1, 2, 3]:
        driftback.run(*deck, out=str(ranks), ranks=ranks)
    job = driftback.start("run", *deck, "--out", "stopped", ranks=2)
    assert wait_for((driftback.folder / "stopped/fokker_planck/0000.h5").exists, job)
    job.send_signal(signal.SIGUSR1)
    finish(job, 75)
    assert "resuming" in driftback("run", *deck, "--out", "stopped", "--resume").stderr
    first = driftback.summary("1")["fokker_planck"]
    for out in ["2", "3", "stopped"]:
        other = driftback.summary(out)["fokker_planck"]
        assert other["upper"] == pytest.approx(first["upper"], rel=1e-3)
        assert other["mean"] == pytest.approx(first["mean"], rel=1e-5)
        assert other["backward"]["value"] == pytest.approx(first["backward"]["value"], rel=1e-5)


@pytest.mark.parametrize(
    ("drift", "diffusion", "nonnegative"),
    [("1.25*(0.04 - x)", "sqrt(x)", "['x']"), (0, "where(x > 0, 0.16, 0.04)", "")],
)
def test_the_grids_score_reverses_a_singular_density_and_a_jump(driftback, drift, diffusion, nonnegative):
    deck = deck_of(driftback, 0, drift, diffusion, "particles = 20000")
    overrides = ["data={kind='gaussian', mean=0.04, std=0.008}", "score.kind=grid", "reverse.steps=4000"]
    overrides.append(f"sde.nonnegative={nonnegative}")
    w2 = driftback.run(deck, *overrides, "measure.metrics=['w2']", threads=2)["measure"]["w2"]
    assert w2["value"] < 1.5 * w2["floor"] + 2 * w2["stderr"]
