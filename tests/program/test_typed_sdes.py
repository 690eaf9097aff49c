"""Typed and linear SDEs, forward and back, against answers that are known in advance."""

import re

import h5py
import numpy as np
import pytest
import xarray
from program import INPUTS, RING, Z_LIMIT, assert_estimate, assert_within_errors

WELL = INPUTS / "double-well.toml"
GBM = INPUTS / "geometric-brownian-motion.toml"


def assert_mean(samples, expected):
    assert abs(samples.mean() - expected) <= Z_LIMIT * samples.std() / np.sqrt(len(samples))


def test_brownian_motion_has_its_covariance_and_independent_increments(driftback):
    forward = driftback.run(INPUTS / "brownian-motion.toml", "particles=1e5", "forward.snapshots=5")[
        "forward"
    ]
    for name, expected in {"square": 1, "highest": np.sqrt(2 / np.pi), "area_squared": 1 / 3}.items():
        assert_estimate(forward["observables"][name], expected)
    w = [driftback.positions(f"out/forward/000{k}.h5")[:, 0] for k in range(5)]
    assert_mean(w[1] * w[3], 0.25)
    assert_mean((w[4] - w[2]) * w[2], 0)
    assert_mean((w[4] - w[2]) ** 2 * w[2] ** 2, 0.25)

    with xarray.open_dataset(driftback.folder / "out/forward_series.h5") as series:
        square = series.sel(observable="square", component="W")
        assert len(series.time) == 11
        assert np.all(abs(square.observables - series.time) <= Z_LIMIT * square.observables_stderr)
        assert np.all(abs(square.variance - series.time) <= Z_LIMIT * square.variance_stderr)
        assert square["mean"][-1] == pytest.approx(forward["mean"][0], abs=1e-12)
        assert series.paths.shape == (8, forward["steps"] + 1, 1)
        assert (square.paths.sel(fine_time=0.75) == w[3][:8]).all()


@pytest.mark.parametrize("method", ["euler", "heun", "milstein", "weak2", "tamed"])
def test_the_integral_of_w_in_either_calculus(driftback, method):
    overrides = ["data.at=[0, 0]", "sde.drift=[0, 0]", "sde.diffusion=[[1], [x]]", f"forward.method={method}"]
    overrides += ["particles=2e4", "forward.steps=1000", "forward.observables={y='y', square='y^2'}"]
    for deck, lag in {"ito": 0.5, "stratonovich": 0}.items():
        found = driftback.run(INPUTS / f"{deck}.toml", *overrides, out=deck)["forward"]["observables"]
        w, y = driftback.positions(f"{deck}/forward/0000.h5").T
        assert abs(y - (w**2 / 2 - lag)).max() < (0.15 if method in ("euler", "tamed") else 1e-12)
        assert_estimate(found["y"], 0.5 - lag)
        assert_estimate(found["square"], 0.5 if deck == "ito" else 0.75)


@pytest.mark.parametrize(("deck", "mean"), [("ito", 1), ("stratonovich", np.exp(0.5))])
def test_geometric_noise_in_either_calculus(driftback, deck, mean):
    assert_within_errors(driftback.run(INPUTS / f"{deck}.toml")["forward"], "mean", [mean])


@pytest.mark.parametrize(
    ("overrides", "mean", "square", "left"),
    [
        (["sde.diffusion=0.7", "forward.method=sra1"], 0.474326, 0.806800, 0.245846),
        (["precision=float32"], 0.552617, 0.729824, 0.183001),
        (["forward.method=euler", "particles=1e5"], 0.552617, 0.729824, 0.183001),
        (["sde.diffusion=0.7", "sde.t_end=80", "particles=1e5"], 0, 0.832233, 0.5),
    ],
)
def test_the_double_wells(driftback, overrides, mean, square, left):
    forward = driftback.run(WELL, *overrides)["forward"]
    assert_within_errors(forward, "mean", [mean])
    assert_estimate(forward["observables"]["square"], square)
    assert_estimate(forward["observables"]["left"], left)


def test_itos_formula_with_multiplicative_noise(driftback):
    # u = cos(x) + t x², so u(T) − u(0) − ∫ (∂_t + L) u has mean 0, and without ½ a u'' it does not.
    first_order = "x^2 + (x - x^3)*(2*t*x - sin(x))"
    second_order = "(1 + x^2)/8*(2*t - cos(x))"
    found = driftback.run(
        WELL,
        "particles=1e5",
        "forward.steps=200",
        f"forward.observables.whole=cos(x) + t*x^2 - integral({first_order} + {second_order})",
        f"forward.observables.short=cos(x) + t*x^2 - integral({first_order})",
    )["forward"]["observables"]
    start = np.cos(0.5) * np.exp(-0.02)
    assert_estimate(found["whole"], start)
    assert found["short"]["value"] - start > 50 * found["short"]["stderr"]


def test_the_step_error_is_the_real_one_and_a_tolerance_bounds_it(driftback):
    overrides = ["particles=4e6", "forward.method=euler", "precision=float32", "forward.snapshots=0"]
    square = driftback.run(WELL, *overrides, "forward.steps=25")["forward"]["observables"]["square"]
    bias = abs(square["value"] - 0.729824)
    assert bias > 10 * square["stderr"]
    assert square["step_error"] == pytest.approx(bias, rel=0.35)

    forward = driftback.run(WELL, *overrides, "forward.tolerance=2e-3", "--overwrite")["forward"]
    assert 25 < forward["steps"] < 1000
    assert max(forward["mean_step_error"] + forward["std_step_error"]) <= 2e-3
    assert abs(forward["mean"][0] - 0.552617) <= 2e-3 + Z_LIMIT * forward["mean_stderr"][0]


@pytest.mark.parametrize(
    ("overrides", "mean"),
    [
        (["sde.drift=cos(2*pi*t)", "sde.t_end=200"], 0),
        (["sde.drift=where(0.501 < t < 0.504, 1000, 0)"], 3),
        (["sde.drift=cos(x/1e9 - 2*pi*t)", "sde.t_end=20", "forward.tolerance=0.01"], 0),
    ],
)
def test_the_pilot_does_not_step_over_what_changes_in_time(driftback, overrides, mean):
    motion = [INPUTS / "ito.toml", "data.at=0", "sde.diffusion=1", "particles=1000"]
    assert_within_errors(driftback.run(*motion, *overrides)["forward"], "mean", [mean])


def test_given_steps_that_are_far_too_few_for_a_wave_withhold(driftback):
    wave = ["data.at=0", "sde.drift=cos(2*pi*t)", "sde.diffusion=1", "sde.t_end=200", "particles=1000"]
    forward = driftback.run(INPUTS / "ito.toml", *wave, "forward.steps=5")["forward"]
    assert "pass over" in forward["mean"]["reason"]


def test_extremes_stay_in_range_and_a_vanishing_one_does_not_hold_up_the_pilot(driftback):
    observables = (
        "{low='running_min(abs(W))', top='running_max(sin(5*W)) > 1', "
        "twice='running_max(2*W) - 2*running_max(W)'}"
    )
    forward = driftback.run(
        INPUTS / "brownian-motion.toml", "particles=1000", f"forward.observables={observables}"
    )["forward"]
    assert [entry["value"] for entry in forward["observables"].values()] == pytest.approx(
        [0, 0, 0], abs=1e-12
    )
    late = "forward.observables={low='running_min(where(t > 0, abs(W), 1))'}"
    forward = driftback.run(INPUTS / "brownian-motion.toml", "particles=1000", late, "--overwrite")["forward"]
    assert forward["steps"] <= 20_000


def test_a_tolerance_holds_for_a_truncated_variable(driftback):
    overrides = ["data.at=0.04", "sde.drift=2*(0.04 - x)", "sde.diffusion=0.6*sqrt(x)", "sde.nonnegative=x"]
    forward = driftback.run(INPUTS / "ito.toml", *overrides, "forward.method=heun", "forward.tolerance=1e-3")[
        "forward"
    ]
    assert abs(forward["mean"][0] - 0.04) <= 1e-3 + Z_LIMIT * forward["mean_stderr"][0]


def test_a_square_root_diffusion_is_reversed_from_zero(driftback):
    """Feller's condition fails. The stationary law is a gamma, which its own score must keep."""
    sde = "sde={kind='formula', drift='2*(0.04 - x)', diffusion='0.5*sqrt(x)', nonnegative='x', t_end=3}"
    back = ["score={kind='formula', formula='(0.64 - 1)/x - 16'}", "reverse.steps=3000", "forward.steps=3000"]
    reverse = driftback.run(INPUTS / "ito.toml", "particles=2e4", "data.at=0.04", sde, *back)["reverse"]
    assert_within_errors(reverse, "mean", [0.04])
    assert_within_errors(reverse, "covariance", [[0.0025]])


def test_heavy_tails_are_called_out(driftback):
    driftback.run(INPUTS / "ito.toml", "sde.diffusion=3*x", "sde.t_end=4", "forward.steps=1000")
    assert "A handful of particles" in driftback.last.stdout


def test_the_pilot_goes_past_steps_that_diverge(driftback):
    stiff = ["data={kind='point', at=1}", "sde.drift=-1000*x^3", "sde.diffusion=0", "particles=10"]
    assert driftback.run(WELL, *stiff)["forward"]["mean"][0] == pytest.approx(4001**-0.5, rel=1e-3)


def test_a_square_root_model_is_truncated_or_stopped(driftback):
    heston = [INPUTS / "heston.toml", "forward.steps=1000", "particles=4e5", "forward.snapshots=3"]
    forward = driftback.run(*heston, "precision=float32", threads=2)["forward"]
    assert abs(forward["mean"][1] - 0.0406) <= Z_LIMIT * forward["mean_stderr"][1]
    assert abs(forward["mean"][0] - 100) <= Z_LIMIT * forward["mean_stderr"][0]
    assert driftback.positions("out/forward/0001.h5")[:, 1].min() == 0

    for more in [["forward.method=euler"], ["forward.method=weak2"], ["forward.steps=", "particles=100"]]:
        errors = driftback("run", *heston, "sde.nonnegative=", *more, status=1, ranks=2).stderr
        assert re.search(r"sde.diffusion \(row 1, entry 1\) takes the square root of -\S+ at t = ", errors)
        assert re.search(r'where S = \S+, v = -\S+ If v .* nonnegative = \["v"\]', errors)


def test_an_observable_with_no_real_value_stops_the_run_and_zero_over_zero_does_not(driftback):
    errors = driftback(
        "run", WELL, "particles=1000", "forward.observables.bad=log(x)", status=1, ranks=2
    ).stderr
    assert re.search(r"forward.observables.bad takes the logarithm of -\S+ at t = \S+ where x = -", errors)
    found = driftback.run(
        WELL, "particles=1000", "forward.observables={average='integral(1)/t', pole='1/(t - 2)'}"
    )
    assert found["forward"]["observables"]["average"]["value"] == pytest.approx(1)
    assert found["forward"]["observables"]["pole"]["value"] is None


@pytest.mark.parametrize(("convention", "drift"), [("ito", "mu*x"), ("stratonovich", "(mu - sigma^2/2)*x")])
@pytest.mark.parametrize("more", [["reverse.method=euler"], ["reverse.method=weak2", "reverse.eta=0.5"]])
def test_geometric_brownian_motion_comes_back(driftback, convention, drift, more):
    lognormal = np.exp(0.2 * np.random.default_rng(1).standard_normal(200_000))
    np.save(driftback.folder / "start.npy", lognormal)
    reverse = driftback.run(
        GBM,
        f"data={{kind='file', path='{driftback.folder}/start.npy'}}",
        f"sde.convention={convention}",
        f"sde.drift={drift}",
        "score.formula=-(1 + (log(x) + 0.025*t) / (0.04 + 0.25*t)) / x",
        "reverse.observables={log='log(x)', square='log(x)^2'}",
        "particles=2e4",
        *more,
    )["reverse"]
    assert_estimate(reverse["observables"]["log"], 0)
    assert_estimate(reverse["observables"]["square"], 0.04)


def test_the_reverse_run_has_the_forward_runs_two_time_covariance(driftback):
    oscillator = "sde={kind='linear', A=[[0, 1], [-1, -0.5]], B=[[0], [1]], t_end=2}"
    overrides = [oscillator, "forward.snapshots=3", "reverse.snapshots=3", "measure="]
    summary = driftback.run(INPUTS / "ornstein-uhlenbeck.toml", *overrides)
    assert summary["sde"]["stationary_covariance"] == pytest.approx(np.eye(2))
    assert summary["sde"]["reverse_matrix"] == pytest.approx(np.array([[0, 1], [-1, 0.5]]))
    assert summary["forward"]["mean_step_error"] == [0, 0]
    driftback.run(INPUTS / "ornstein-uhlenbeck.toml", *overrides, "reverse.eta=0", out="flow")

    # E X_1 X_0ᵀ = exp(A) E X_0 X_0ᵀ
    values, vectors = np.linalg.eig([[0, 1], [-1, -0.5]])
    flow = (vectors * np.exp(values) @ np.linalg.inv(vectors)).real
    expected = flow @ np.array([[2.59, -0.5], [-0.5, 0.59]])

    def worst(late, early):
        products = driftback.positions(late)[:, :, None] * driftback.positions(early)[:, None, :]
        return np.max(abs(products.mean(axis=0) - expected) / products.std(axis=0)) * np.sqrt(len(products))

    assert worst("out/forward/0001.h5", "out/forward/0000.h5") < Z_LIMIT
    assert worst("out/reverse/0001.h5", "out/reverse/0002.h5") < Z_LIMIT
    assert worst("flow/reverse/0001.h5", "flow/reverse/0002.h5") > 5 * Z_LIMIT  # same marginals, other paths


def test_a_linear_model_returns_modes_of_unlike_shapes(driftback):
    data = (
        "data={kind='mixture', means=[[2, 0], [-2, 0]], "
        "covariances=[[[1, 0.3], [0.3, 0.2]], [[0.1, 0], [0, 0.4]]]}"
    )
    reverse = driftback.run(INPUTS / "ornstein-uhlenbeck.toml", data, "sde.b=[1, -2]", "measure=")["reverse"]
    assert_within_errors(reverse, "mean", [0, 0])
    assert_within_errors(reverse, "covariance", [[4.55, 0.15], [0.15, 0.3]])


def test_a_typed_vp_with_a_typed_score_and_error_follows_the_presets_paths(driftback):
    common = ["particles=100", "data={kind='gaussian', mean=1, std=0.5}", "measure=", "reverse.start=forward"]
    common += ["forward.steps=200", "reverse.steps=200", "reverse.snapshots=1", "score.error=t*x/5"]
    driftback.run(RING, *common, out="preset")
    parameters = "{beta='0.1 + 19.9*t', m='exp(-(0.1*t + 9.95*t^2)/2)'}"
    sde = f"sde={{kind='formula', drift='-beta*x/2', diffusion='sqrt(beta)', parameters={parameters}}}"
    driftback.run(RING, *common, sde, "score.kind=formula", "score.formula=(m - x)/(1 - 0.75*m^2)")
    assert driftback.positions("out/reverse/0000.h5") == pytest.approx(
        driftback.positions("preset/reverse/0000.h5"), abs=1e-9
    )


def test_the_exit_from_an_interval(driftback):
    deck = INPUTS / "exit-time.toml"
    forward = driftback.run(deck, threads=2)["forward"]
    assert forward["exit_time"]["value"] == pytest.approx(1, abs=0.005)
    assert forward["exit_time"]["not_left"] == forward["survivors"] > 0
    assert_estimate(forward["escape_rate"], np.pi**2 / 8)

    forward = driftback.run(deck, "sde.t_end=1", "forward.steps=100", "--overwrite")["forward"]
    assert_estimate(forward["survival"], 0.3707774)
    assert forward["exit_time"]["value"] is None
    assert "have not left" in driftback.last.stdout
    with h5py.File(driftback.folder / "out/forward/0000.h5") as file:
        x, left = file["position"][0, :, 0], file["exit_time"][0]
    inside = np.isnan(left)
    assert forward["covariance"][0][0] == pytest.approx(x[inside].var())
    assert set(x[~inside]) == {-1, 1}
    assert left[~inside] * 100 % 1 == pytest.approx(0.5)
    with xarray.open_dataset(driftback.folder / "out/forward_series.h5") as series:
        assert series.survival.sel(fine_time=0.5) == 1 - np.mean(left < 0.5)
    driftback("export", "out/forward/0000.h5", "x.csv", "--rows", 50)
    exported = np.genfromtxt(driftback.folder / "x.csv", delimiter=",", names=True)
    np.testing.assert_array_equal(exported["exit_time"], left[:50])


def test_when_all_leave_or_none_does(driftback):
    deck = INPUTS / "exit-time.toml"
    forward = driftback.run(deck, "particles=500", "sde.diffusion=3", "forward.observables.x=x")["forward"]
    assert forward["mean"]["reason"] == forward["observables"]["x"]["reason"] == "no particle survives"
    assert_estimate(forward["exit_time"], 1 / 9)
    forward = driftback.run(deck, "particles=500", "sde.diffusion=0.01", "--overwrite")["forward"]
    assert forward["escape_rate"]["upper_bound"] == pytest.approx(3 / 500 / 4)


def test_a_run_comes_back_between_reflecting_walls(driftback):
    # On (0, 1), p_t = 1 + 0.9 exp(−π² t/2) cos(πx).
    x = (np.arange(2000) + 0.5) / 2000
    np.savetxt(driftback.folder / "p.csv", np.c_[x, 1 + 0.9 * np.cos(np.pi * x)], header="x w", comments="")
    summary = driftback.run(
        INPUTS / "exit-time.toml",
        f"data={{kind='file', path='{driftback.folder}/p.csv', weights='w'}}",
        "domain={lower=0, upper=1, boundary='reflecting'}",
        "particles=5e4",
        "sde.t_end=0.3",
        "sde.parameters.c=0.9*exp(-pi^2*t/2)",
        "score={kind='formula', formula='-pi*c*sin(pi*x)/(1 + c*cos(pi*x))'}",
        "reverse.observables.mode=cos(pi*x)",
    )
    assert_estimate(summary["reverse"]["observables"]["mode"], 0.45)


def test_observables_and_walls_are_in_a_standardised_tables_own_units(driftback):
    driftback.write("t.csv", "mass\n" + "\n".join(str(4000 + 10 * k) for k in range(100)))
    data = f"data={{kind='file', path='{driftback.folder}/t.csv'}}"
    overrides = [
        "particles=1000",
        "forward.paths=1000",
        "reverse=",
        "measure=",
        "domain={lower=4000, boundary='reflecting'}",
    ]
    forward = driftback.run(RING, data, *overrides, "forward.observables={x='x', low='running_min(x)'}")[
        "forward"
    ]
    assert forward["observables"]["x"]["value"] == pytest.approx(forward["mean"][0])
    with xarray.open_dataset(driftback.folder / "out/forward_series.h5") as series:
        lowest = series.paths.min("fine_time").to_numpy()
    assert forward["observables"]["low"]["value"] == pytest.approx(lowest.mean())
    assert 4000 <= lowest.min() < 4001
