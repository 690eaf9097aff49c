"""The audit of the theorem that score error bounds W2 and KL."""

import h5py
import numpy as np
import pytest
from program import INPUTS, RING, Z_LIMIT, results

TIGHT = INPUTS / "bound-tight.toml"
CHEAP = ["bound.times=64", "bound.samples=1024", "bound.points=256", "reverse.snapshots=1"]


def test_the_tight_case_has_its_known_figures(driftback):
    bound = driftback.run(TIGHT, "bound.repeats=2", threads=2)["bound"]
    found = [bound[key]["value"] for key in ["theorem", "corollary", "score_loss", "kl"]]
    assert [*found, np.exp(bound["log_i"])] == pytest.approx(
        [0.151412, 0.317016, 0.201, 0.201, 0.00164295], rel=0.01
    )
    assert bound["w2"]["value"] == pytest.approx(0.151412, abs=0.003)
    assert bound["kl_measured"]["value"] == pytest.approx(0.04585, abs=0.005)
    assert (bound["verdict"], bound["offset"], bound["proved"], bound["notes"]) == ("holds", 0, True, [])
    with h5py.File(driftback.folder / "out/bound_series.h5") as file:
        t = file["time"][:]
        m = np.exp(-t * (0.1 + 9.95 * t) / 2)
        assert np.exp(file["log_i"]) == pytest.approx(0.25 * m / (1 - 0.75 * m**2), rel=0.01)
        assert len(file["w2"]) == 5
        slack = file["w2_floor"][:] + Z_LIMIT * file["w2_stderr"][:]
        assert np.all(np.abs(file["w2"] - np.exp(file["snapshot_log_bound"])) < slack)


@pytest.mark.parametrize(
    ("override", "w2"), [("reverse.eta=0.5", 0.336835), ("reverse.sampler=ode", 0.531267)]
)
def test_it_is_tight_with_less_noise_too(driftback, override, w2):
    bound = driftback.run(TIGHT, "particles=1e5", override)["bound"]
    assert bound["theorem"]["value"] == pytest.approx(w2, rel=0.01)
    assert abs(bound["w2"]["value"] - w2) < Z_LIMIT * bound["w2"]["stderr"] + bound["w2"]["step_error"]
    assert (bound["verdict"], bound["kl"]["value"]) == ("holds", None)


def test_it_is_tight_where_the_noise_explodes_and_says_when_its_times_are_too_few(driftback):
    flow = [
        "particles=2e4",
        "sde.kind=ve",
        "reverse.sampler=ode",
        "reverse.method=rk4",
        "reverse.steps=200",
        *CHEAP,
    ]
    bound = driftback.run(TIGHT, *flow, "bound.times=192")["bound"]
    end = np.sqrt(0.25 + 50**2 - 0.01**2)
    assert bound["theorem"]["value"] == pytest.approx(0.2 * 0.5 * (end - 0.5), rel=0.005)
    assert bound["log_i"] == pytest.approx(np.log(0.5 / end), abs=1e-3)
    assert (bound["verdict"], bound["notes"]) == ("holds", [])
    coarse = driftback.run(TIGHT, *flow, "bound.times=8", "--overwrite")["bound"]
    assert coarse["verdict"] != "violated"


def test_a_pulse_in_the_error_is_not_passed_over(driftback):
    pulse = ["particles=2e4", "score.error=5*exp(-((t - 0.9)/0.002)^2)", "reverse.sampler=ode", *CHEAP]
    bound = driftback.run(TIGHT, *pulse)["bound"]
    assert bound["theorem"]["value"] > bound["gelbrich"]["value"] > 0.05
    assert bound["verdict"] == "holds"
    pulses = driftback.run(TIGHT, *pulse, "score.error=0.2*sin(300*t)", "bound.times=8", "--overwrite")[
        "bound"
    ]
    assert "Raise bound.times" in pulses["notes"][0]


def test_the_audit_of_a_table_does_not_depend_on_its_units(driftback):
    rows = np.random.default_rng(1).normal(size=(30, 2))
    found = []
    for scale in [1, 1024]:
        np.savetxt(driftback.folder / "t.csv", rows * [1, scale], delimiter=",")
        data = f"data={{kind='file', path='{driftback.folder}/t.csv', bandwidth=1}}"
        found.append(driftback.run(TIGHT, data, "particles=2000", *CHEAP, "--overwrite")["bound"]["w2"])
    assert found[0] == pytest.approx(found[1])


def test_a_kl_that_long_steps_put_above_its_bound_is_explained(driftback):
    bound = driftback.run(INPUTS / "paper-clusters.toml", "train=", *CHEAP)["bound"]
    assert bound["kl_measured"]["value"] > bound["kl"]["value"] == 0
    assert "time stepping" in bound["notes"][0]


def test_the_ring_is_vacuous_and_a_narrow_one_overflows_nothing(driftback):
    overrides = [
        "forward=",
        "measure=",
        "particles=2000",
        "score.error=0.1",
        "bound.points=64",
        "bound.samples=1024",
    ]
    bound = driftback.run(RING, *overrides)["bound"]
    assert bound["log_i"] == pytest.approx(190.4, rel=0.01)
    assert (bound["verdict"], bound["l_s"], bound["proved"]) == ("vacuous", "estimate from below", False)
    narrow = driftback.run(RING, *overrides, "data.std=0.03", "--overwrite")["bound"]
    assert (narrow["verdict"], narrow["theorem"]["value"]) == ("vacuous", None)
    assert narrow["log_theorem"] > 2000


@pytest.mark.parametrize("seed", range(12))
def test_no_random_problem_violates_either_bound(driftback, seed):
    rng = np.random.default_rng(seed)
    d, modes = rng.integers(1, 3), rng.choice([1, 1, 2, 3])
    means, std = rng.normal(0, 0.5, (modes, d)).tolist(), rng.uniform(0.4, 1.2, (modes, d)).tolist()
    a, b, c = rng.normal(0, 0.15, 3)
    fade = "exp(-8*t)*" if seed % 4 == 2 else ""  # the noise of ve is huge at late times
    error = [f"{fade}({a} + {b}*sin(2*{x} + 3*t) + {c}*t*{x})" for x in "yx"[2 - d :]]
    overrides = [f"data={{kind='mixture', means={means}, std={std}}}", f"score.error={error}", f"seed={seed}"]
    overrides += [
        f"sde.kind={['vp', 'subvp', 've', 'ddpm'][seed % 4]}",
        f"reverse.start={rng.choice(['prior', 'exact'])}",
    ]
    overrides.append(f"reverse.eta={1 if seed % 3 else rng.uniform(0, 2)}")
    bound = driftback.run(TIGHT, "particles=2e4", *CHEAP, *overrides)["bound"]
    assert bound["verdict"] != "violated"
    lower = bound["gelbrich"]
    assert lower["value"] - lower["floor"] - Z_LIMIT * lower["stderr"] < bound["theorem"]["value"]
    assert bound["theorem"]["value"] <= 1.001 * bound["corollary"]["value"]
    if seed % 3:
        assert bound["kl_measured"]["value"] - Z_LIMIT * bound["kl_measured"]["stderr"] < bound["kl"]["value"]


def test_the_offset_of_the_papers_gaussian_is_a_closed_form(driftback):
    for levels, offset in [(10, 0.59), (200, 0.023)]:
        overrides = ["train=", "reverse.start=prior", f"sde.levels={levels}", "particles=2e4", "--overwrite"]
        bound = driftback.run(INPUTS / "paper-gaussian.toml", *overrides, "bound.points=64")["bound"]
        assert bound["offset"] == bound["theorem"]["value"] == pytest.approx(offset, rel=0.03)
        # The reverse run multiplies the prior's excess of variance by I².
        m2 = np.prod(1 - 1e-5 - (1e-2 - 1e-5) / (1 + np.exp(-np.linspace(-6, 6, levels))))
        variance = 0.1 + 0.01 * m2 / (1 - 0.9 * m2) ** 2 * 0.9 * m2
        w2 = np.sqrt(2 * variance) - np.sqrt(0.2)
        assert (
            abs(bound["gelbrich"]["value"] - w2)
            < Z_LIMIT * bound["gelbrich"]["stderr"] + bound["w2"]["step_error"]
        )


def test_a_network_is_audited_against_the_grid(driftback):
    overrides = [
        "particles=4000",
        "train.steps=300",
        "fokker_planck.lower=-3",
        "fokker_planck.upper=3",
        *CHEAP,
    ]
    bound = driftback.run(INPUTS / "bound-double-well.toml", *overrides)["bound"]
    assert (bound["truth"], bound["verdict"], bound["proved"]) == ("grid", "vacuous", False)
    assert "grid's box" in bound["l_f"]
    with h5py.File(driftback.folder / "out/bound_series.h5") as file:
        assert file["l_f"][:] == pytest.approx(3 * 3**2 - 1, rel=1e-3)


def test_the_denoising_loss_exceeds_the_true_one_by_its_constant(driftback):
    bound = driftback.run(TIGHT, "particles=2000", "bound.truth=none", "reverse.t_min=0.1")["bound"]
    t = np.linspace(0.1, 1, 10001)
    v = -np.expm1(-t * (0.1 + 9.95 * t))
    expected = 0.9 * np.mean((0.1 + 19.9 * t) / 2 * (0.04 + 1 / v - 1 / (0.25 + 0.75 * v)))
    assert bound["score_loss"]["value"] == pytest.approx(
        expected, abs=Z_LIMIT * bound["score_loss"]["stderr"] + 1e-3
    )
    assert "looser" in driftback.last.stdout


def test_audits_along_training_rise_and_fall_with_the_same_bits_on_any_layout(driftback):
    overrides = ["particles=3000", "train.ascent_steps=30", "train.steps=600", "train.audit_steps=[0,30,600]"]
    overrides += ["bound.times=16", "bound.samples=256", "bound.points=64"]
    summary = driftback.run(INPUTS / "paper-gaussian.toml", *overrides)
    start, worst, last = (audit["score_loss"]["value"] for audit in summary["bound"]["training"])
    assert last < start < worst
    assert summary["bound"]["training"][2]["w2"] == summary["bound"]["w2"]
    assert results(driftback.run(INPUTS / "paper-gaussian.toml", *overrides, ranks=2, out="two")) == results(
        summary
    )


@pytest.mark.parametrize(
    "overrides",
    [
        "reverse.sampler=ddim",
        (
            "sde={kind='formula',drift='-x',diffusion='1+x^2/9'} score={kind='formula',formula='-x'} "
            "reverse.start= forward.steps=9"
        ),
    ],
)
def test_where_the_theorem_does_not_apply_there_is_no_bound(driftback, overrides):
    overrides = ["particles=100", "reverse.steps=10", *overrides.split()]
    assert "does not apply" in driftback("check", TIGHT, *overrides).stderr
    assert driftback.run(TIGHT, *overrides)["bound"]["theorem"]["value"] is None
