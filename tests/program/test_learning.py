"""Learned scores and the WGAN."""

import json

import h5py
import networks
import numpy as np
import pytest
from program import INPUTS, Z_LIMIT, results
from test_restarts import assert_same_run, stop

RING_SCORE = INPUTS / "ring-score.toml"
RING_WGAN = INPUTS / "ring-wgan.toml"
GAUSSIAN = (
    "particles=2e4\n[data]\nkind='gaussian'\nmean=[1,-1]\nstd=0.5\n[sde]\nkind='vp'\n[reverse]\nsteps=200\n"
)
QUICK = ["train.steps=1500", "train.hidden=[32,32]", "train.batch=256"]
FOREIGN = [
    "score.path=net.safetensors",
    "score.activation=silu",
    "score.predict=epsilon",
    "score.time_input=t",
]


def assert_near_the_data(summary, share):
    """Each mean and standard deviation is right to this share of the latter."""
    data, stage = summary["data"], summary["reverse"]
    assert np.abs(np.subtract(stage["mean"], data["mean"]) / data["std"]).max() < share
    assert np.sqrt(np.diag(stage["covariance"])) == pytest.approx(data["std"], rel=share)


def test_the_default_network_finds_every_mode_of_the_ring(driftback):
    train = driftback.run(RING_SCORE, "particles=2e4", "measure=", "reverse.snapshots=1", threads=2)["train"]
    x = driftback.positions("out/reverse/0000.h5")
    modes = 2 * np.exp(1j * np.arange(8) * np.pi / 4)
    near = np.abs((x[:, 0] + 1j * x[:, 1])[:, None] - modes) < 0.3
    assert near.any(axis=1).mean() >= 0.98
    assert near.mean(axis=0) == pytest.approx(0.125, abs=0.01)
    assert train["true_error"]["value"] < 0.02
    assert train["denoising_loss"]["value"] < train["loss_of_gaussian"]


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_small_batches_do_not_stall_at_the_gaussian(driftback, seed):
    overrides = ["reverse=", "measure=", "train.batch=128", "train.steps=3000", f"seed={seed}"]
    assert (
        driftback.run(RING_SCORE, *overrides)["train"]["true_error"]["value"] < 0.3
    )  # the Gaussian's is 3.2


@pytest.mark.parametrize(
    "overrides",
    [
        "train.predict=epsilon train.weighting=variance train.activation=relu",
        "train.predict=x0 train.activation=tanh reverse.sampler=ddim",
        "train.predict=score train.weighting=g2 train.activation=softplus reverse.sampler=ode",
        "sde.kind=ve train.precision=float64 reverse.sampler=dpmpp reverse.spacing=karras",
        "sde.kind=ddpm precision=float32 train.time_features=plain train.time_input=[level/1000,sigma]",
        "sde.kind=linear sde.A=[[0,1],[-1,-1]] sde.B=[[0],[1]]",
        (
            "sde.kind=formula sde.drift=[-x^3+y,-y] sde.diffusion=[0.5*sqrt(1+y^2),1] forward.steps=200 "
            "train.steps=4000"
        ),
    ],
)
def test_every_kind_of_training_brings_a_gaussian_back_and_reloads(driftback, overrides):
    deck = driftback.write("d.toml", GAUSSIAN)
    trained = driftback.run(deck, *QUICK, *overrides.split())
    assert_near_the_data(trained, 0.1)
    loaded = driftback.run(
        deck, *overrides.split(), "train=", "score.path=out/score.safetensors", out="again"
    )
    assert loaded["reverse"]["digest"] == trained["reverse"]["digest"]
    assert "denoising loss is" in driftback.last.stderr


def test_the_reported_true_error_is_that_of_the_saved_network(driftback):
    train = driftback.run(driftback.write("d.toml", GAUSSIAN), "reverse=", *QUICK, "train.steps=30")["train"]
    tensors, metadata = networks.load(driftback.folder / "out/score.safetensors")
    rng = np.random.default_rng(1)
    t = rng.uniform(1e-3, 1, (200_000, 1))
    m = np.exp(-t * (0.1 + 9.95 * t) / 2)
    sigma, signal = np.sqrt(1 - m**2), m * json.loads(metadata["std"])
    width = np.hypot(signal, sigma)
    u = rng.normal(size=(len(t), 2))
    angles = np.log(sigma / m) / 4 * json.loads(metadata["frequencies"])
    v = networks.apply(tensors, "silu", np.hstack([u, np.sin(angles), np.cos(angles)]))
    error = (0.1 + 19.9 * t[:, 0]) / 2 * ((signal * v / (width * sigma)) ** 2).sum(axis=1)
    both = np.hypot(train["true_error"]["stderr"], error.std() / np.sqrt(len(t)))
    assert abs(train["true_error"]["value"] - 0.999 * error.mean()) < Z_LIMIT * both


@pytest.mark.parametrize(
    ("predict", "activation", "time", "position", "features"),
    [
        ("epsilon", "silu", "level", "last", "sin_cos"),
        ("x0", "relu", "t", "first", "plain"),
        ("v", "tanh", "log_sigma", "first", "cos_sin"),
        ("score", "softplus", "t", "last", "plain"),
    ],
)
def test_a_foreign_network_is_read_as_the_deck_says(driftback, predict, activation, time, position, features):
    tensors = networks.random_layers([3 if features == "plain" else 8, 19, 70, 2], "net.")
    networks.save(driftback.folder / "net.safetensors", tensors)
    score = {"predict": predict, "activation": activation, "time_input": time, "time_position": position}
    score |= {"time_features": features, "path": "net.safetensors", "check": "false"}
    step = [
        "sde.kind=ddpm",
        "reverse.sampler=ddim",
        "reverse.steps=",
        "reverse.spacing=[200]",
        "reverse.snapshots=2",
    ]
    keys = [f"score.{key}={value}" for key, value in score.items()]
    driftback.run(driftback.write("d.toml", GAUSSIAN), "particles=100", *step, *keys)

    x = driftback.positions("out/reverse/0000.h5")
    m = np.sqrt(np.prod(1 - np.linspace(1e-4, 0.02, 1000)[:201]))
    sigma = np.sqrt(1 - m**2)
    code = np.full((100, 1), {"level": 200, "t": 0.201, "log_sigma": np.log(sigma)}[time])
    if features != "plain":
        angles = code * 1e4 ** -(np.arange(3) / 3)
        code = np.hstack([getattr(np, wave)(angles) for wave in features.split("_")])
    out = networks.apply(
        tensors, activation, np.hstack([code, x] if position == "first" else [x, code]), "net."
    )
    x0 = {
        "epsilon": (x - sigma * out) / m,
        "x0": out,
        "v": m * x - sigma * out,
        "score": (x + sigma**2 * out) / m,
    }
    assert driftback.positions("out/reverse/0001.h5") == pytest.approx(x0[predict], abs=2e-5)


def test_a_wrong_convention_is_caught_by_the_loss(driftback):
    deck = driftback.write("d.toml", GAUSSIAN)
    standard = ["data.mean=[0,0]", "data.std=1"]
    networks.save(driftback.folder / "net.safetensors", {"0.weight": [[-1, 0, 0], [0, -1, 0]]}, dtype="F16")
    assert "worse than predicting nothing" in driftback("check", deck, *standard, *FOREIGN, status=2).stderr
    score = driftback.run(deck, *standard, *FOREIGN, "score.predict=score")["score"]
    assert score["true_error"]["value"] < 1e-9
    assert score["denoising_loss"]["value"] == pytest.approx(score["loss_of_gaussian"])


def test_bad_files_are_refused(driftback):
    deck, path = driftback.write("d.toml", GAUSSIAN), driftback.folder / "net.safetensors"

    def refusal(*overrides):
        return driftback("check", deck, *overrides, status=2).stderr

    for tensors, message in [
        (networks.random_layers([4, 8, 2]), "takes 4 inputs"),
        (networks.random_layers([3, 8, 3]), "3 outputs"),
        (networks.random_layers([3, 8, 2]) | {"2.weight": np.ones((2, 7))}, "takes 7 inputs"),
        (networks.random_layers([3, 8, 2]) | {"1.weight": np.ones(8)}, "not a matrix"),
        ({"0.weight": np.full((2, 3), np.nan)}, "not finite"),
        ({"embedding": np.ones((2, 3))}, "Sequential"),
    ]:
        networks.save(path, tensors)
        assert message in refusal(*FOREIGN)
    networks.save(path, networks.random_layers([3, 8, 2]))
    assert "score.predict is needed" in refusal(FOREIGN[0])

    driftback.run(deck, "reverse=", "train.steps=1")
    own = (driftback.folder / "out/score.safetensors").read_bytes()
    path.write_bytes(own)
    assert "beta_max = 20.0" in refusal(FOREIGN[0], "sde.beta_max=10")
    for damaged, message in [
        (own[:-9], "cut short"),
        (own[:-4] + b"\0" * 4, "checksum"),
        (own[:50], "cut short"),
    ]:
        path.write_bytes(damaged)
        assert message in refusal(FOREIGN[0])


def test_sharp_data_come_back_from_a_long_run_by_default(driftback):
    deck = "particles=4000\n[data]\nkind='gaussian'\nmean=1\nstd=0.1\n[forward]\nsteps=2000\n[reverse]\n"
    deck += "[sde]\nkind='formula'\ndrift='x - x^3'\ndiffusion=0.7\nt_end=30\n"
    reverse = driftback.run(driftback.write("long.toml", deck), "train.steps=4000", "train.batch=512")[
        "reverse"
    ]
    assert np.sqrt(reverse["covariance"][0][0]) == pytest.approx(0.1, rel=0.1)


def test_a_saved_score_is_never_measured_against_rows_that_it_has_seen(driftback):
    table = [INPUTS / "table-learned.toml", "wgan=", "particles=200", "reverse.steps=10", "measure.points=16"]
    driftback.run(*table, "train.steps=200", "data.holdout=0.25")
    saved = [
        *table,
        "train=",
        f"score.path={driftback.folder}/out/score.safetensors",
        "score.check=false",
        "data.holdout=0.25",
    ]
    assert "Set data.holdout_seed = 1" in driftback("check", *saved, "seed=2", status=2).stderr
    assert "at most 0.25" in driftback("check", *saved, "data.holdout=0.3", status=2).stderr
    again = driftback.run(*saved, "seed=2", "data.holdout_seed=1", out="again")
    assert again["data"] == driftback.summary()["data"]


def test_a_diverging_loss_stops_the_run(driftback):
    failed = driftback("run", driftback.write("d.toml", GAUSSIAN), "train.learning_rate=1e3", status=1)
    assert "diverged in step 2 of 20000" in failed.stderr
    assert "train.learning_rate" in failed.stderr


BOTH = ["train.batch=200", "wgan.hidden=[32,32]", "wgan.batch=130", "particles=600", "reverse.steps=20"]


def test_training_has_the_same_bits_on_any_layout(driftback):
    overrides = [*BOTH, "train.steps=40", "wgan.steps=10", "measure.metrics=sliced_w2"]
    assert "sliced_w2" in driftback.run(RING_SCORE, *overrides, out="whole")["measure_wgan"]
    for layout in [{"threads": 2}, {"ranks": 2, "threads": 2}, {"ranks": 5}]:
        driftback.run(RING_SCORE, *overrides, "--overwrite", **layout)
        assert_same_run(driftback, "whole")


@pytest.mark.parametrize("steps", [(5000, 5), (5, 1200)])
def test_training_resumes_to_the_same_bits(driftback, steps):
    overrides = [*BOTH, "measure=", f"train.steps={steps[0]}", f"wgan.steps={steps[1]}", "wgan.snapshots=3"]
    whole = driftback.run(RING_SCORE, *overrides, out="whole")
    stop(driftback, *overrides, deck=RING_SCORE)
    stop(driftback, *overrides, deck=RING_SCORE)
    assert results(driftback.run(RING_SCORE, *overrides, "--resume", threads=2)) == results(whole)


def test_the_wgan_learns_a_mixture_and_its_files_give_its_ensemble(driftback):
    data = "data={kind='mixture', means=[[10, 0], [14, 4]], std=0.5}"
    small = ["wgan.hidden=[32,32]", "wgan.steps=2500", "wgan.batch=128", "wgan.learning_rate=2e-3"]
    summary = driftback.run(RING_WGAN, data, *small, "particles=2e4", "measure.metrics=sliced_w2")
    assert summary["measure"]["sliced_w2"]["value"] < 0.25  # a fitted Gaussian scores 0.75
    assert summary["wgan"]["critic_w1"]["value"] + Z_LIMIT * summary["wgan"]["critic_w1"]["stderr"] > 0
    assert summary["wgan"]["critic_w1"]["value"] <= summary["wgan"]["exact_w1"]["value"]
    with h5py.File(driftback.folder / "out/wgan/0002.h5") as file:
        assert file["time"][0] == 1250

    tensors, metadata = networks.load(driftback.folder / "out/generator.safetensors")
    made = networks.apply(tensors, "relu", np.random.default_rng(1).normal(size=(200_000, 8)))
    made = json.loads(metadata["shift"]) + made * json.loads(metadata["scale"])
    assert np.all(
        np.abs(made.mean(axis=0) - summary["wgan"]["mean"]) < 1.05 * Z_LIMIT * made.std(axis=0) / 141
    )


def test_a_critic_alone_measures_a_shift(driftback):
    # Its generator barely moves, so nearly all of W1 is a distance that a trained critic can find.
    overrides = [
        "wgan.steps=1",
        "wgan.critic_steps=1000",
        "wgan.hidden=[32,32]",
        "wgan.penalty=10",
        "wgan.average=0",
    ]
    data = "data={kind='gaussian', mean=3, std=2}"
    wgan = driftback.run(
        RING_WGAN, data, *overrides, "wgan.snapshots=1", "measure=", "wgan.learning_rate=3e-3"
    )["wgan"]
    assert 0.8 < wgan["critic_w1"]["value"] / wgan["exact_w1"]["value"] <= 1
