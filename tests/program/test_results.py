"""Whole runs against answers that are known in advance."""

import numpy as np
import pytest
from program import RING, ROOT, Z_LIMIT, assert_within_errors, excess

QUICK = ["measure.points=256"]


def test_a_score_error_gives_the_known_distances(driftback):
    measure = driftback.run(ROOT / "inputs/score-error.toml", ranks=2)["measure"]
    assert measure["w2"]["points"] == 2_000_000
    assert measure["w2"]["value"] == pytest.approx(0.151, abs=0.003)
    assert measure["kl_pq"]["value"] == pytest.approx(0.046, abs=0.005)
    assert measure["kl_qp"]["value"] == pytest.approx(0.046, abs=0.005)
    assert "above its floor" in driftback.last.stdout


@pytest.mark.parametrize(
    "overrides",
    [
        ["reverse.start=forward", "precision=float32"],
        ["reverse.start=exact", "sde.kind=subvp", "sde.t_end=0.2"],
        ["sde.kind=ve"],
        ["reverse.prior={kind='gaussian', mean=[0, 0], covariance=[[1, 0], [0, 1]]}"],
    ],
)
def test_the_ring_comes_back_from_each_start(driftback, overrides):
    summary = driftback.run(RING, "particles=2e4", *QUICK, *overrides, threads=2)
    assert_within_errors(summary["reverse"], "mean", [0, 0])
    assert_within_errors(summary["reverse"], "covariance", 2.01 * np.eye(2))
    assert abs(excess(summary["measure"]["w2"])) < Z_LIMIT
    assert summary["measure"]["w2"]["gap"] <= 1e-9
    assert summary["reverse"]["notes"] == []


def test_a_prior_that_is_far_from_the_end_law_is_called_out(driftback):
    driftback.run(RING, "particles=100", "measure=", "sde.t_end=0.05")
    assert "p_T is far from the prior" in driftback.last.stdout
    assert "p_T is far from the prior" in driftback("check", RING, "sde.t_end=0.05").stderr


def test_steps_that_are_too_long_are_called_out(driftback):
    summary = driftback.run(
        RING, "particles=100", "measure=", "forward.steps=4", "reverse.eta=12", "reverse.steps=200"
    )
    assert "forward steps are too long" in driftback.last.stdout
    assert "Raise reverse.steps" in summary["reverse"]["notes"][0]


def test_in_1024_dimensions_w2_is_withheld_and_the_sliced_one_leads(driftback):
    deck = ROOT / "inputs/high-dimension.toml"
    overrides = ["data.dimension=1024", "particles=600", "reverse.steps=300", "measure.repeats=4"]
    summary = driftback.run(deck, *overrides, "measure.metrics=[w2,sliced_w2,kl]", ranks=2)
    assert summary["measure"]["w2"]["value"] is None
    assert "1024 dimensions" in summary["measure"]["w2"]["reason"]
    assert abs(excess(summary["measure"]["sliced_w2"])) < Z_LIMIT
    assert np.trace(summary["reverse"]["covariance"]) / 1024 == pytest.approx(0.25, rel=0.02)
    assert driftback.last.stdout.index("sliced W2") < driftback.last.stdout.index("W2 is withheld")


def test_a_point_has_the_closed_form_forward_and_no_kl(driftback):
    overrides = ["data={kind='point', at=[3, -1, 0]}", "sde.t_end=0.1", "reverse.start=forward"]
    summary = driftback.run(RING, "particles=2e4", *QUICK, *overrides)
    m = np.exp(-1.005 / 2)
    assert_within_errors(summary["forward"], "mean", m * np.array([3, -1, 0]))
    assert_within_errors(summary["forward"], "covariance", (1 - m**2) * np.eye(3))
    assert "no density" in summary["measure"]["kl_pq"]["reason"]


@pytest.fixture
def table(driftback):
    """Columns on unlike scales, one of them constant, with weights and a row that has a gap."""
    rng = np.random.default_rng(1)
    rows = rng.multivariate_normal([40, 4000], [[30, 2000], [2000, 6e5]], 60)
    weights = rng.integers(0, 4, 60)
    lines = [f"{a},{b},0.1,{w}" for (a, b), w in zip(rows.tolist(), weights, strict=True)]
    driftback.write("t.csv", "\n".join(["Length,mass,same,n", "NA,1,0.1,1", *lines]))
    driftback.write(
        "t.toml",
        "particles = 2e4\n[data]\nkind = 'file'\npath = 't.csv'\ncolumns = ['length', 'mass']\n"
        "weights = 'n'\n[sde]\nkind = 'vp'\n[reverse]\n[measure]\npoints = 256\n",
    )
    return np.average(rows, axis=0, weights=weights), np.cov(rows.T, aweights=weights, bias=True)


@pytest.mark.parametrize("bandwidth", [0, 0.3])
def test_a_table_comes_back_in_its_own_units(driftback, table, bandwidth):
    mean, covariance = table
    summary = driftback.run("t.toml", f"data.bandwidth={bandwidth}", ranks=2)
    assert (summary["data"]["rows"], summary["data"]["rows_skipped"]) == (60, 1)
    assert driftback.last.stderr.count("skipped 1 row") == 1
    assert_within_errors(summary["reverse"], "mean", mean)
    assert_within_errors(summary["reverse"], "covariance", covariance * (1 + bandwidth**2 * np.eye(2)))
    assert abs(excess(summary["measure"]["w2"])) < Z_LIMIT
    assert driftback.positions("out/reverse/0000.h5").mean(axis=0) == pytest.approx(
        summary["reverse"]["mean"]
    )
    copies = bandwidth == 0
    assert (summary["measure"]["copied_share"] > 0.97) == summary["measure"]["copies_notable"] == copies
    assert ("are copies" in driftback.last.stdout) == copies
    assert (summary["measure"]["kl_pq"]["value"] is None) == copies


def test_a_constant_column_comes_back_exactly(driftback, table):
    summary = driftback.run("t.toml", "data.columns=[length,same]", "data.bandwidth=0.3", "precision=float32")
    assert set(driftback.positions("out/reverse/0000.h5")[:, 1]) == {0.1}
    assert abs(excess(summary["measure"]["w2"])) < Z_LIMIT
    assert "constant column" in summary["measure"]["kl_pq"]["reason"]


def test_with_a_holdout_the_floor_is_what_the_other_rows_score(driftback, table):
    plain = driftback.run("t.toml", "measure.standardize=true", out="plain")["measure"]
    held = driftback.run("t.toml", "measure.standardize=true", "data.holdout=0.3")["measure"]
    smoothed = driftback.run("t.toml", "data.bandwidth=0.6", "data.holdout=0.3", out="smoothed")["measure"]
    assert smoothed["kl_pq"]["floor"] > Z_LIMIT * smoothed["kl_pq"]["floor_stderr"]
    assert abs(excess(smoothed["kl_pq"])) < Z_LIMIT
    assert plain["w2"]["floor"] < 1
    for metric in ["w2", "gelbrich"]:
        assert held[metric]["floor"] > 1.5 * plain[metric]["floor"]
        assert abs(excess(held[metric])) < Z_LIMIT
