"""The default scheme and steps, and the step error, on equations that are hard in one way each."""

import json
import math
import signal
import time

import h5py
import numpy as np
import pytest
import xarray
from program import INPUTS, Z_LIMIT, finish, results, wait_for

BASE = INPUTS / "ito.toml"
BESSEL_J0 = 2.404825557695773  # its first zero


def typed(at, drift, diffusion, *more):
    return [
        BASE,
        f"data.at={json.dumps(at)}",
        f"sde.drift={json.dumps(drift)}",
        f"sde.diffusion={json.dumps(diffusion)}",
        *more,
    ]


def figure_of(stage, name):
    """The value, the sampling error and the step error."""
    if name == "mean":
        return stage["mean"][0], stage["mean_stderr"][0], stage["mean_step_error"][0]
    if name == "std":
        deviation = np.sqrt(stage["covariance"][0][0])
        return deviation, stage["covariance_stderr"][0][0] / (2 * deviation), stage["std_step_error"][0]
    entry = stage.get(name) or stage["observables"][name]
    return entry["value"], entry["stderr"], entry["step_error"]


def assert_right(stage, name, truth):
    value, sampling, stepping = figure_of(stage, name)
    assert abs(value - truth) <= Z_LIMIT * np.hypot(sampling, stepping)
    assert stepping <= max(2 * sampling, 1e-3 * abs(truth))


HARD = {
    "switch": (typed(0, "3*(t > 0.6137)", 0.01), "exponential", "mean", 3 * 0.3863),
    "brief rate": (typed(1, "-x*1e8*(abs(t - 0.4) < 1e-8)", "0.1*x"), "splitting", "mean", np.exp(-2)),
    "window": (
        typed(0, 0, 1, "forward.observables.a=integral(x^2*(0.5 < t < 0.5001))*1e4"),
        "exact",
        "a",
        0.50005,
    ),
    "bridge": (
        typed(0, "(2 - x)/(1 - t)", 1, "forward.observables.a=integral((x - 2*t)^2)"),
        "splitting",
        "a",
        1 / 6,
    ),
    "singular start": (typed(0, 0, "t^-0.25"), "splitting", "std", np.sqrt(2)),
    "jacobi": (
        typed(0.1, "0.03 - 0.1*x", "sqrt(x*(1 - x))", "domain={lower=0, upper=1, boundary='reflecting'}"),
        "qe",
        "mean",
        0.3 - 0.2 * np.exp(-0.1),
    ),
    "radius": (
        typed(
            0,
            "0.5/x",
            1,
            "domain={lower=0, upper=1, boundary=['reflecting', 'absorbing']}",
            "sde.t_end=5",
            "particles=2e4",
        ),
        "qe",
        "escape_rate",
        BESSEL_J0**2 / 2,
    ),
    "fixation": (
        typed(
            0.1,
            0,
            "sqrt(x*(1 - x))",
            "domain={lower=0, upper=1, boundary='absorbing'}",
            "sde.t_end=12",
            "particles=2e4",
        ),
        "qe",
        "exit_time",
        -2 * (0.1 * np.log(0.1) + 0.9 * np.log(0.9)),
    ),
    "absorbed square": (
        typed(1, 1, "2*sqrt(x)", "domain={lower=0, boundary='absorbing'}"),
        "qe",
        "survival",
        math.erf(0.5**0.5),
    ),
    "three halves": (typed(1, "x - x^2", "x^1.5", "forward.observables.a=1/x"), "qe", "a", 2 - np.exp(-1)),
    "strong pole": (typed(0, 0, "t^-0.45"), "splitting", "std", np.sqrt(10)),
    "clock": (
        typed([0, 0], ["50*exp(-((y - 0.513)/0.004)^2)", 1], [0.1, 0], "particles=2e4"),
        "splitting",
        "mean",
        0.2 * np.sqrt(np.pi),
    ),
    "fast": (
        typed([0, 0], ["y^2", "-1e5*y"], [0, "sqrt(2e5)"], "particles=2e4"),
        "exponential",
        "mean",
        1 - 5e-6,
    ),
    "rounding": (
        typed(3e4, 0.5, 0.002, "precision=float32", "forward.steps=5000", "particles=1e3"),
        "euler",
        "mean",
        30000.5,
    ),
}


@pytest.mark.parametrize("name", HARD)
def test_a_hard_equation_comes_out_right(driftback, name):
    deck, method, figure, truth = HARD[name]
    forward = driftback.run(*deck)["forward"]
    assert forward["method"] == method
    assert_right(forward, figure, truth)


def test_a_spread_that_float32_cannot_hold_is_in_the_error(driftback):
    forward = driftback.run(*typed(1e6, 0, 0.01, "precision=float32", "particles=1000"))["forward"]
    assert 0.004 < abs(np.sqrt(forward["covariance"][0][0]) - 0.01) < forward["std_step_error"][0]
    assert "float64" in forward["step_finding"]


def test_added_steps_leave_snapshots_and_records_where_they_were(driftback):
    deck = typed(
        0, "where(0.3 < t < 0.30001, 1e5, 0)", 0, "particles=4", "forward.steps=4", "forward.snapshots=3"
    )
    forward = driftback.run(*deck)["forward"]
    assert (forward["steps"], forward["added_steps"]) == (4, 2)
    with h5py.File(driftback.folder / "out/forward/0001.h5") as file:
        assert (file["time"][0], file["position"][0, 0, 0]) == pytest.approx((0.5, 1))
    with xarray.open_dataset(driftback.folder / "out/forward_series.h5") as series:
        assert list(series.time) == [0, 0.25, 0.5, 0.75, 1]
        assert series["mean"][:, 0].to_numpy() == pytest.approx([0, 0, 1, 1, 1])


def test_the_reverse_run_and_the_grid_end_their_steps_on_a_pulse(driftback):
    deck = typed(
        0, "1e7*(0.37 < t < 0.37 + 1e-7)", 1, "data={kind='gaussian', mean=0, std=1}", "particles=2e4"
    )
    score = "score={kind='formula', formula='(clip((t - 0.37)*1e7, 0, 1) - x)/(1 + t)'}"
    summary = driftback.run(*deck, score, "reverse.start=forward", "fokker_planck.cells=200")
    assert_right(summary["reverse"], "mean", 0)
    assert summary["fokker_planck"]["mean"][0] == pytest.approx(1, abs=1e-3)


def test_the_step_error_of_a_few_step_sampler_is_its_bias_and_leads(driftback):
    # The chain's variance after ten trailing DDIM steps from N(0, 1) is 0.1368666.
    deck = [INPUTS / "samplers-64d.toml", "data.dimension=1", "measure=", "reverse.start=prior"]
    for seed in range(3):
        reverse = driftback.run(*deck, f"seed={seed}", "--overwrite")["reverse"]
        assert reverse["std_step_error"][0] == pytest.approx(0.5 - np.sqrt(0.1368666), rel=0.15)
    assert driftback.last.stdout.lstrip().startswith("The reverse steps limit the result")
    assert "standard deviation" in reverse["step_finding"]


def test_the_step_error_falls_with_the_steps_when_paths_part(driftback):
    errors = []
    for steps in [40, 320, 2560]:
        deck = typed(
            0.04, "0.5*(0.04 - x)", "sqrt(x)", "sde.nonnegative=x", f"forward.steps={steps}", "--overwrite"
        )
        value, sampling, stepping = figure_of(driftback.run(*deck)["forward"], "mean")
        assert abs(value - 0.04) <= Z_LIMIT * np.hypot(sampling, stepping)
        errors.append(stepping)
    assert errors[0] > 2 * errors[1] > 4 * errors[2]


def test_a_figure_that_does_not_converge_is_withheld(driftback):
    mirrored = typed(
        0.2, "0.01 - 0.05*x", "sqrt(x*(1 - x))", "domain={lower=0, upper=1, boundary='reflecting'}"
    )
    forward = driftback.run(*mirrored, "sde.t_end=8", "forward.steps=400")["forward"]
    assert "has not begun to converge" in forward["mean"]["reason"]
    assert "The mean is withheld" in driftback.last.stdout


def test_a_barrier_is_felt_if_steps_can_afford_it_and_else_withholds(driftback):
    def potential_step(width):
        # The right half is 2 kT higher.
        drift = f"-0.5/{width}/cosh(x/{width})^2"
        walls = "domain={lower=-1, upper=1, boundary='reflecting'}"
        deck = typed(
            -0.5, drift, 1, walls, "sde.t_end=6", "particles=4000", "forward.observables.right=x > 0"
        )
        return driftback.run(*deck, "--overwrite")["forward"]

    x = np.linspace(-1, 1, 200_000)
    weights = np.exp(-np.tanh(x / 0.05))
    assert_right(potential_step(0.05), "right", weights[x > 0].sum() / weights.sum())
    assert "thin feature" in potential_step(1e-5)["observables"]["right"]["reason"]


@pytest.mark.parametrize(
    ("override", "key"),
    [("sde.convention=stratonovich", "sde.diffusion"), ("forward.method=heun", "forward.method")],
)
def test_noise_that_jumps_is_refused_where_it_would_be_wrong(driftback, override, key):
    errors = driftback("run", *typed(0, 0, "1 + (x > 0.25)", override), status=2).stderr
    assert key in errors
    assert "jumps at x = 0.25" in errors


def test_a_scheme_that_does_not_fit_says_what_it_needs(driftback):
    assert "Langevin" in driftback("run", BASE, "forward.method=baoab", status=2).stderr


def test_a_stage_starts_over_if_a_rare_particle_diverges(driftback):
    driftback.write("t.csv", "x,w\n0.5,30000\n40,1\n")
    data = f"data={{kind='file', path='{driftback.folder}/t.csv', weights='w', standardize=false}}"
    deck = typed(0, "-x^3", 0.5, data, "forward.snapshots=101", "output.particles=10")
    forward = driftback.run(*deck, ranks=2)["forward"]
    assert "starts over" in driftback.last.stderr
    given = [f"forward.steps={forward['steps']}", f"forward.method={forward['method']}"]
    assert driftback.run(*deck, *given, out="given")["forward"]["digest"] == forward["digest"]
    assert (driftback.positions("out/forward/0001.h5") == driftback.positions("given/forward/0001.h5")).all()


def test_a_stop_in_the_pilot_changes_nothing(driftback):
    deck = [
        INPUTS / "heston.toml",
        "forward.pilot=1e5",
        "forward.steps=200",
        "forward.method=qe",
        "checkpoint.every=0.01",
    ]
    job = driftback.start("run", *deck, "--out", "out")
    wait_for(lambda: any((driftback.folder / "out/checkpoint").glob("*.h5")), job)
    job.send_signal(signal.SIGUSR1)
    finish(job, 75)
    with h5py.File(max((driftback.folder / "out/checkpoint").glob("*.h5"))) as file:
        assert "pilot" in json.loads(json.loads(file["manifest"][()].tobytes())["progress"])["cursor"]
    assert results(driftback.run(*deck, "--resume", ranks=2)) == results(driftback.run(*deck, out="whole"))


def coupled(d):
    squares = "+".join(f"x{c + 1}^2" for c in range(d))
    deck = typed([0.1] * d, [f"-x{c + 1}" for c in range(d)], f"sqrt(1 + ({squares})/{d})", "particles=256")
    return [*deck, "forward.method=weak2", "forward.steps=10"]


def test_check_counts_the_program_for_coupled_noise_and_a_stop_ends_its_building(driftback):
    def megabytes(d):
        line = next(row for row in driftback("check", *coupled(d)).stdout.splitlines() if "memory" in row)
        return float(line.split()[2]) * {"MB": 1, "GB": 1000}[line.split()[3]]

    assert megabytes(400) > 4 * megabytes(20)
    job = driftback.start("run", *coupled(400), "--out", "out")
    wait_for((driftback.folder / "out/deck.toml").exists, job)
    time.sleep(0.2)
    job.send_signal(signal.SIGUSR1)
    finish(job, 75)
    with h5py.File(max((driftback.folder / "out/checkpoint").glob("*.h5"))) as file:
        assert not any(name.startswith("pilot_") for name in file)


def test_simulated_paths_follow_a_fast_equation(driftback):
    sde = [
        "sde.drift=-40*x*(1 + 1e-9*x^2)",
        "sde.diffusion=sqrt(80)",
        "sde.t_end=40",
        "data={kind='gaussian', mean=0, std=1}",
    ]
    cnp = driftback.run(BASE, *sde, "forward=", "cnp={tasks='paths', steps=1, hidden=[8], test_tasks=256}")[
        "cnp"
    ]
    assert cnp["prior_rmse"]["value"] == pytest.approx(1, abs=Z_LIMIT * cnp["prior_rmse"]["stderr"])


def test_the_bound_counts_the_forward_stages_error(driftback):
    deck = [INPUTS / "bound-tight.toml", "particles=2e4", "score.error=0", "sde.t_end=0.2", "forward.steps=3"]
    bound = driftback.run(*deck, "reverse={start='forward', sampler='ode', steps=50}")["bound"]
    assert bound["gelbrich"]["value"] > 5 * bound["gelbrich"]["stderr"]
    assert bound["theorem"]["value"] > bound["gelbrich"]["value"]
    assert bound["verdict"] != "violated"
    assert not bound["proved"]
