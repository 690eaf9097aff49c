"""Samplers, spacings and the likelihood, against closed forms and a plain NumPy version of each update."""

import itertools
import json
import subprocess

import h5py
import numpy as np
import pytest
from program import ENVIRONMENT, EXECUTABLE, INPUTS, ROOT, Z_LIMIT, assert_estimate, results
from test_restarts import stop

ALPHAS = np.cumprod(1 - np.linspace(1e-4, 0.02, 1000))
GAUSSIAN = (
    "particles=1e5\n[data]\nkind='gaussian'\nmean=0\nstd=0.5\n[sde]\nkind='ddpm'\n[reverse]\nsampler='ddim'\n"
)
MIXTURE = INPUTS / "samplers-2d.toml"
MEANS = np.array([[-1, 0], [1, 0], [0, 1.5]])
LIKELIHOOD = INPUTS / "likelihood.toml"
FEW = ["particles=200", "precision=float64", "measure=", "reverse.snapshots=2"]


def series(driftback, name):
    with h5py.File(driftback.folder / "out/reverse_series.h5") as file:
        return file[name][:]


def logits(x, alpha=1.0):
    variance = alpha * 0.09 + 1 - alpha
    squares = ((x[:, None] - np.sqrt(alpha) * MEANS) ** 2).sum(axis=2)
    return -squares / (2 * variance) - np.log(3 * 2 * np.pi * variance)


def denoised(x, alpha):
    """E[x_0 | x] for the mixture."""
    weights = np.exp(logits(x, alpha) - logits(x, alpha).max(axis=1, keepdims=True))
    centre = weights @ MEANS / weights.sum(axis=1, keepdims=True)
    return centre + np.sqrt(alpha) * 0.09 / (alpha * 0.09 + 1 - alpha) * (x - np.sqrt(alpha) * centre)


def trailing(steps):
    return np.append(ALPHAS[np.round(np.arange(1000, 0, -1000 / steps)).astype(int) - 1], 1)


def gaussian_variance(sampler, steps, eta):
    """The final variance for data N(0, 0.25), from the covariance of x and the last estimate of x_0."""
    alphas = trailing(steps)
    covariance, last = np.diag([0.25 * alphas[0] + 1 - alphas[0], 0]), None
    for a, b in itertools.pairwise(alphas):
        x0 = np.sqrt(a) * 0.25 / (0.25 * a + 1 - a)
        if sampler == "ddim" or b == 1:
            noise = eta**2 * (1 - b) / (1 - a) * (1 - a / b)
            row = [np.sqrt(b) * x0 + np.sqrt((1 - b - noise) / (1 - a)) * (1 - np.sqrt(a) * x0), 0]
        else:
            h = np.log(b / (1 - b) * (1 - a) / a) / 2
            lead, pull = h / last / 2 if last else 0, -np.sqrt(b) * np.expm1(-(1 + eta) * h)
            row = [np.sqrt((1 - b) / (1 - a)) * np.exp(-eta * h) + pull * (1 + lead) * x0, -pull * lead]
            noise, last = -(1 - b) * np.expm1(-2 * eta * h), h
        step = np.array([row, [x0, 0]])
        covariance = step @ covariance @ step.T + np.diag([noise, 0])
    return covariance[0, 0]


@pytest.mark.parametrize(
    ("steps", "eta", "variance"),
    [(10, 0, 0.1368666), (10, 1, 0.1112056), (50, 0, 0.2222205), (50, 1, 0.1972249)],
)
def test_few_steps_lose_the_known_variance(driftback, steps, eta, variance):
    deck = driftback.write("d.toml", GAUSSIAN + f"steps={steps}\neta={eta}\nsnapshots=2")
    reverse = driftback.run(deck, "particles=1e6")["reverse"]
    assert abs(reverse["covariance"][0][0] - variance) < Z_LIMIT * reverse["covariance_stderr"][0][0]
    assert reverse["score_evaluations"] == steps
    if eta == 0:
        gain = driftback.positions("out/reverse/0001.h5") / driftback.positions("out/reverse/0000.h5")
        assert gain**2 == pytest.approx(variance, abs=1e-7)


@pytest.mark.parametrize("clip", [None, 1.0])
@pytest.mark.parametrize("sampler", ["ddim", "dpmpp"])
def test_deterministic_paths_follow_the_papers(driftback, sampler, clip):
    driftback.run(
        MIXTURE, *FEW, f"reverse.sampler={sampler}", "reverse.steps=13", f"reverse.clip={clip or ''}"
    )
    x, alphas, before = driftback.positions("out/reverse/0000.h5"), trailing(13), None
    for a, b in itertools.pairwise(alphas):
        x0 = estimate = np.clip(denoised(x, a), -(clip or np.inf), clip)
        if sampler == "dpmpp" and b < 1:
            h = np.log(b / (1 - b) * (1 - a) / a) / 2
            estimate, before = x0 + h / before[0] / 2 * (x0 - before[1]) if before else x0, (h, x0)
        x = np.sqrt(b) * estimate + np.sqrt((1 - b) / (1 - a)) * (x - np.sqrt(a) * estimate)
    assert driftback.positions("out/reverse/0001.h5") == pytest.approx(x, abs=1e-9)


@pytest.mark.parametrize("steps", [5, 1000])
@pytest.mark.parametrize("eta", [0, 0.5, 1, "max", "list"])
def test_given_x0_keeps_the_marginals_and_sets_the_correlation(driftback, eta, steps):
    alphas = trailing(steps)
    a, b = alphas[:-1], alphas[1:]
    if eta in ("max", "list"):
        sigma = np.sqrt(1 - b) * (1 if eta == "max" else np.random.default_rng(1).random(steps) ** 4)
    else:
        sigma = eta * np.sqrt((1 - b) / (1 - a) * (1 - a / b))
    noise = f"sigma={sigma.tolist()}" if eta == "list" else f"eta={json.dumps(eta)}\nsteps={steps}"
    deck = driftback.write("d.toml", GAUSSIAN + f"given_x0=true\nsnapshots=6\nrecords={steps + 1}\n{noise}")
    assert driftback.run(deck, "data.mean=1", "particles=2e4")["reverse"]["score_evaluations"] == 0
    # One of a thousand comparisons passes 5.5 errors as rarely as a single one passes 4.2.
    for name, expected in [("mean", np.sqrt(alphas)), ("variance", 0.25 * alphas + 1 - alphas)]:
        z = (series(driftback, name)[:, 0] - expected) / series(driftback, f"{name}_stderr")[:, 0]
        assert np.abs(z).max() < 5.5

    x = [driftback.positions(f"out/reverse/000{k}.h5")[:, 0] for k in range(6)]
    early, late = 3 * steps // 5, 4 * steps // 5
    rest = [(x[k] - np.sqrt(alphas[j]) * x[5]) / np.sqrt(1 - alphas[j]) for k, j in [(3, early), (4, late)]]
    correlation = np.sqrt(np.maximum(1 - sigma[early:late] ** 2 / (1 - b[early:late]), 0)).prod()
    product = rest[0] * rest[1]
    assert abs(product.mean() - correlation) < Z_LIMIT * product.std() / np.sqrt(len(product))


def levels_of(driftback, *overrides):
    driftback.run(driftback.write("d.toml", GAUSSIAN), "particles=10", *overrides, "--overwrite")
    levels = series(driftback, "fine_time") * 1000 - 1
    assert levels == pytest.approx(np.round(levels))
    return np.round(levels).astype(int).tolist()


def test_spacings_choose_the_usual_levels(driftback):
    assert levels_of(driftback, "reverse.steps=13")[:2] == [999, 922]
    four = "reverse.steps=4"
    assert levels_of(driftback, four, "reverse.spacing=leading") == [750, 500, 250, 0, -1]
    assert levels_of(driftback, four, "reverse.spacing=linspace") == [999, 666, 333, 0, -1]
    assert levels_of(driftback, four, "reverse.spacing=quadratic") == [999, 444, 111, 0, -1]
    assert levels_of(driftback, "reverse.spacing=[0, 20, 981]") == [981, 20, 0, -1]
    assert levels_of(driftback, "reverse.spacing=[1, 0.5, 0]") == [999, 499, -1]
    assert levels_of(driftback, four, "reverse.t_min=0.2") == [999, 799, 599, 399, 199]
    sigmas = np.sqrt(1 / ALPHAS - 1)
    for spacing, scale in [("karras", sigmas ** (1 / 7)), ("log_snr", np.log(sigmas))]:
        nearest = [np.abs(scale - goal).argmin() for goal in np.linspace(scale[-1], scale[0], 4)]
        assert levels_of(driftback, four, f"reverse.spacing={spacing}") == [*nearest, -1]


@pytest.mark.parametrize("kind", ["vp", "subvp", "ve"])
def test_continuous_presets_come_back_by_every_sampler(driftback, kind):
    deck = driftback.write("d.toml", GAUSSIAN)
    common = [f"sde.kind={kind}", "reverse.start=exact", "reverse.steps=400", "--overwrite"]
    for keys in ["ddim 0 quadratic", "ddim 1 karras", "dpmpp 0 karras", "dpmpp 1 log_snr", "ode 0 quadratic"]:
        overrides = map("reverse.{}={}".format, ["sampler", "eta", "spacing"], keys.split())
        reverse = driftback.run(deck, *common, *overrides)["reverse"]
        allowed = Z_LIMIT * reverse["covariance_stderr"][0][0] + 1.2 * reverse["std_step_error"][0]
        assert abs(reverse["covariance"][0][0] - 0.25) < allowed < 0.025, keys


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("reverse.steps=10 reverse.eta=1.1", "in step 1 of 10, from level 999 to level 899"),
        ("reverse.sigma=[0.5,0.97,0]", "in step 2 of 3"),
        ("reverse.sigma=[0.5,0.1] reverse.steps=3", "one for each step"),
        ("reverse.steps=1001", "more than the 1000 levels"),
        ("reverse.spacing=[900,900,5]", "strictly"),
        ("sde.betas=[0.5,1.0]", "α zero at level 1"),
        ("reverse.method=heun", "It is for sde, ode"),
        ("reverse.sampler=sde reverse.method=rk4", "no noise"),
        ("reverse.given_x0=true reverse.start=prior", "does not apply with given_x0"),
        ("sde.kind=linear sde.A=-1 sde.B=1", "noise levels of a preset"),
    ],
)
def test_bad_settings_are_refused(driftback, overrides, message):
    assert (
        message
        in driftback("check", driftback.write("d.toml", GAUSSIAN), *overrides.split(), status=2).stderr
    )


def test_a_ddpm_goes_forward_to_its_own_alphas(driftback):
    deck = driftback.write(
        "d.toml", "[data]\nkind='point'\nat=1\n[sde]\nkind='ddpm'\nbetas=[0.01,0.03,0.02]\n[forward]"
    )
    for method, steps in [("exact", 1), ("heun", 3)]:
        forward = driftback.run(deck, f"forward.method={method}", f"forward.steps={steps}", "--overwrite")[
            "forward"
        ]
        assert (
            abs(forward["covariance"][0][0] - (1 - 0.99 * 0.97 * 0.98))
            < Z_LIMIT * forward["covariance_stderr"][0][0]
        )


def test_the_likelihood_is_the_mixtures_and_decoding_returns_each_point(driftback):
    encode = driftback.run(LIKELIHOOD, "particles=2000")["encode"]
    x = driftback.positions("out/encode/0000.h5")
    with h5py.File(driftback.folder / "out/encode/0001.h5") as file:
        error = file["log_likelihood"][0] - np.logaddexp.reduce(logits(x), axis=1)
    assert np.abs(error).max() < 1e-4
    assert abs(encode["kl"]["value"]) < 1e-5
    assert driftback.positions("out/reverse/0000.h5") == pytest.approx(x, abs=1e-5)


def test_rows_of_a_table_get_their_likelihood_in_its_units(driftback):
    rows = np.array([[10.0, 0.1], [30, 0.5], [20, 0.2]])
    driftback.write("t.csv", "a,b\n" + "\n".join(f"{a},{b}" for a, b in rows))
    driftback.write("new.csv", "B;A\n0.3;25\n0.1;12\n")
    deck = (
        ""
        "particles=1\n[data]\nkind='file'\npath='t.csv'\nbandwidth=0.5\n[sde]\nkind='ve'\n[encode]\npath='new.csv'\nend='exact'"
    )
    driftback.run(driftback.write("d.toml", deck))
    width = 0.5 * rows.std(axis=0)
    offsets = (np.array([[25, 0.3], [12, 0.1]])[:, None] - rows) / width
    density = np.exp(-(offsets**2).sum(axis=2) / 2).mean(axis=1) / (2 * np.pi * width.prod())
    with h5py.File(driftback.folder / "out/encode/0001.h5") as file:
        assert file["log_likelihood"][0] == pytest.approx(np.log(density), abs=1e-4)


def test_likelihoods_are_exported_and_their_doubts_are_noted(driftback):
    encode = [
        INPUTS / "table.toml",
        "forward=",
        "reverse=",
        "measure=",
        "encode.points=5",
        "data.bandwidth=0",
    ]
    (note,) = driftback.run(*encode)["encode"]["notes"]
    assert "depends on encode.t_min" in note
    driftback("export", "out/encode/0001.h5", "codes.csv")
    with h5py.File(driftback.folder / "out/encode/0001.h5") as file:
        exported = np.genfromtxt(driftback.folder / "codes.csv", delimiter=",", names=True)
        assert np.array_equal(exported["log_likelihood"], file["log_likelihood"][0])
    assert "far from the prior" in driftback("check", *encode, "sde.beta_max=0.2").stderr


def test_the_flow_gives_kl_in_high_dimension(driftback):
    # An error of 0.2 moves the flow's model by 0.531267 along each axis, which is 1.06 standard deviations.
    data = "data={kind='gaussian', dimension=32, mean=1, std=0.5}"
    kl = driftback.run(LIKELIHOOD, data, "reverse=", "score.error=0.2", "encode.steps=64")["encode"]["kl"]
    assert_estimate(kl, 32 * 0.531267**2 / 0.5)


def test_random_probes_estimate_the_divergence_without_bias(driftback):
    kl = driftback.run(LIKELIHOOD, "reverse=", "encode.probes=1", "encode.steps=64")["encode"]["kl"]
    assert 1e-4 < kl["stderr"] < 1e-2
    assert_estimate(kl, 0)


@pytest.mark.parametrize(
    "keys", ["sampler=dpmpp eta=1", "given_x0=true eta=0.5", "sampler=ode start=encoded"]
)
def test_a_stopped_run_resumes_to_the_same_bits(driftback, keys):
    overrides = ["reverse.steps=1000", "measure=", *(f"reverse.{key}" for key in keys.split())]
    if "given" in keys:
        overrides.append("reverse.start=")
    overrides += ["encode.method=euler", "particles=5e4"] if "encoded" in keys else ["particles=5e5"]
    whole = driftback.run(MIXTURE, *overrides, out="whole", threads=2)
    stop(driftback, *overrides, deck=MIXTURE)
    assert results(driftback.run(MIXTURE, *overrides, "--resume", ranks=2)) == results(whole)


def test_the_study_ranks_samplers_as_their_closed_forms_do(driftback):
    settings = {"DRIFTBACK": str(EXECUTABLE), "EVALUATIONS": "12", "ERRORS": "0", "OMP_NUM_THREADS": "1"}
    command = [ROOT / "jobs/study-samplers", "study", "particles=5e4", "measure.metrics=gelbrich"]
    subprocess.run(command, cwd=driftback.folder, env=ENVIRONMENT | settings, check=True, capture_output=True)
    chains = {"ddim": ("ddim", 0), "ddpm": ("ddim", 1), "dpmpp": ("dpmpp", 0), "dpmpp-sde": ("dpmpp", 1)}
    expected = {
        name: 8 * abs(0.5 - np.sqrt(gaussian_variance(s, 12, eta))) for name, (s, eta) in chains.items()
    }
    found = {
        name: driftback.summary(f"study/64d/error=0/{name}-12")["measure"]["gelbrich"] for name in chains
    }
    for name, bound in found.items():
        assert abs(bound["value"] - expected[name]) < Z_LIMIT * bound["stderr"] + bound["floor"]
    assert sorted(chains, key=lambda name: found[name]["value"]) == sorted(chains, key=expected.get)
    assert driftback.summary("study/2d/error=0/ode-rk4-12")["reverse"]["score_evaluations"] == 12
