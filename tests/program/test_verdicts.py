"""The measures and their verdict, on samplers that are perfect and on ones whose faults are known."""

import json
import os
from itertools import pairwise

import numpy as np
import pytest
import scipy.spatial
import scipy.stats
from program import RING, Z_LIMIT, assert_estimate

SEEDS = int(os.environ.get("DRIFTBACK_SEEDS", "3"))
SMALL = ["--points", "64"]


def deck_of(**data):
    return "[data]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in data.items())


def mixture_of(means, std):
    return deck_of(kind="mixture", means=means.tolist(), std=std)


def draws_of(rng, means, std, count, weights=None):
    return rng.choice(means, count, p=weights) + std * rng.standard_normal((count, means.shape[1]))


def of_mixture(rng, _):
    means = 3 * rng.standard_normal((6, 2))
    return draws_of(rng, means, 0.4, 3000), mixture_of(means, 0.4)


def of_gaussian(d):
    def make(rng, _):
        std = np.exp(rng.standard_normal(d))
        return std * rng.standard_normal((1500, d)), deck_of(kind="gaussian", mean=[0] * d, std=std.tolist())

    return make


def of_holdout(held):
    def make(rng, folder):
        np.save(folder / "table.npy", rng.gamma(2, size=(4 * held, 3)))
        return rng.gamma(2, size=(4000, 3)), deck_of(kind="file", path="table.npy", holdout=0.25)

    return make


def of_files(draw, rows):
    return lambda rng, _: [draw(rng, count) for count in rows]


def of_walls(rng, _):
    x = [3, 0.2] + 0.5 * rng.standard_normal((2000, 2))
    walls = '[domain]\nlower = [-3.2, 0]\nupper = [3.2, inf]\nboundary = ["periodic", "reflecting"]\n'
    return np.c_[(x[:, 0] + 3.2) % 6.4 - 3.2, abs(x[:, 1])], deck_of(
        kind="gaussian", mean=[3, 0.2], std=0.5
    ) + walls


PERFECT = {
    "mixture": of_mixture,
    "1 dimension": of_gaussian(1),
    "5 dimensions": of_gaussian(5),
    "64 dimensions": of_gaussian(64),
    "50 held out": of_holdout(50),
    "5000 held out": of_holdout(5000),
    "two files": of_files(lambda rng, n: rng.standard_normal((n, 3)), (1200, 1500)),
    "heavy tails": of_files(lambda rng, n: rng.standard_t(2, (n, 2)), (60, 2000)),
    "whole numbers": of_files(lambda rng, n: rng.poisson([0.3, 8], (n, 2)).astype(float), (1500, 1100)),
    "sparse": of_files(
        lambda rng, n: rng.exponential([1, 500], (n, 2)) * (rng.random((n, 2)) < [1, 0.003]), (300, 300)
    ),
    "walls": of_walls,
}


@pytest.mark.parametrize("kind", PERFECT)
def test_a_perfect_sampler_is_seldom_told_that_it_differs(driftback, compare, kind):
    alarms, copiers = [], 0
    for seed in range(SEEDS):
        result = compare(*PERFECT[kind](np.random.default_rng(seed), driftback.folder), *SMALL)
        assert result["verdict"] in ("matches", "differs")
        alarms += [result["leading"]] if result["verdict"] == "differs" else []
        copiers += result.get("copies_notable", False)
    print(f"{kind}: {len(alarms)} of {SEEDS} {alarms}, and {copiers} called copiers")
    assert max(len(alarms), copiers) <= max(1, 0.02 * SEEDS)


def test_a_run_that_resamples_its_table_matches_the_holdout_but_is_called_a_copier(driftback):
    np.savetxt(driftback.folder / "t.csv", np.random.default_rng(1).standard_normal((300, 4)))
    deck = (
        deck_of(kind="file", path="t.csv", holdout=0.2)
        + '[sde]\nkind = "vp"\n[reverse]\nsteps = 300\n[measure]\n'
    )
    measure = driftback.run(driftback.write("d.toml", deck), "particles=2000")["measure"]
    assert measure["verdict"] == "matches"
    assert measure["copied_share"] > 0.95
    assert measure["chance_share"] < 0.1
    assert "are copies" in measure["finding"].partition(". ")[0]
    assert "are copies" in " ".join(driftback.last.stdout.split())


def test_a_rare_far_point_differs_only_if_the_data_could_not_have_given_it(compare):
    x = np.random.default_rng(2).standard_normal((8000, 2))
    x[7] += 1000
    for weight, verdict in {5e-6: "matches", 1e-12: "differs"}.items():
        deck = deck_of(kind="mixture", means=[[0, 0], [1000, 1000]], weights=[1, weight], std=1)
        assert compare(x, deck, *SMALL)["verdict"] == verdict


def test_a_constant_column_is_judged_too(driftback, compare):
    a, b = np.random.default_rng(2).standard_normal((2, 500, 3)) * [1e4, 1e4, 0]
    assert compare(a, b, *SMALL)["verdict"] == "matches"
    assert compare(a, b + np.array([0, 0, 1]), *SMALL)["column_w1"]["column"] == "z"
    np.save(driftback.folder / "t.npy", a)
    table = deck_of(kind="file", path="t.npy", holdout=0.5)
    assert [compare(x, table, *SMALL)["verdict"] for x in (b, b + 1)] == ["matches", "differs"]
    a[0, 2] = 1  # which leaves nothing to chance in that column, and must not flatter the resolution
    assert compare(a, b, *SMALL)["column_w1"]["resolution"] > 0.1


def test_two_files_differ_in_fine_structure_in_their_radii_and_beside_far_rows(compare):
    rng = np.random.default_rng(3)
    means = rng.uniform(-40, 40, (40, 2))
    collapsed = compare(draws_of(rng, means, 1.3, 2000), draws_of(rng, means, 0.3, 2000), *SMALL)
    assert (collapsed["verdict"], collapsed["copies_notable"]) == ("differs", False)
    a, b = rng.standard_normal((2, 1000, 100))
    assert compare(a, 10 * b / np.linalg.norm(b, axis=1)[:, None], *SMALL)["verdict"] == "differs"
    b = b[:, :5] + 1
    b[:3] = 1e6
    diverged = compare(a[:, :5], b, *SMALL)
    assert diverged["verdict"] == "differs"
    assert "3 rows far outside" in diverged["finding"]


def test_rounding_and_identical_rows_are_no_difference(compare):
    rng = np.random.default_rng(4)
    atoms = np.array([[0.1, 0.2], [1.3, 0.7]])
    assert (
        compare(rng.choice(atoms, 3000).astype(np.float32), mixture_of(atoms, 0), *SMALL)["verdict"]
        == "matches"
    )
    point = deck_of(kind="point", at=[0.1, 0.7])
    assert compare(np.tile(np.float32([0.1, 0.7]), (500, 1)), point, *SMALL)["verdict"] == "matches"
    assert compare(np.tile(np.float32([0.1, 0.701]), (500, 1)), point, *SMALL)["verdict"] == "differs"
    x = rng.standard_normal((3000, 2))
    twice = compare(x, x)
    assert (twice["verdict"], twice["copied_share"]) == ("matches", 1)


def test_a_small_holdout_shows_a_narrow_column_and_lost_correlations(driftback, compare):
    rng = np.random.default_rng(5)
    tilt = np.array([[1, 0.7, 0], [0, 0.7, 0.7], [0, 0, 0.7]])
    np.save(driftback.folder / "t.npy", rng.standard_normal((320, 3)) @ tilt)
    deck, z = deck_of(kind="file", path="t.npy", holdout=0.25), rng.standard_normal((5000, 3))
    narrow, independent = compare(z @ tilt * [0.4, 1, 1], deck, *SMALL), compare(z, deck, *SMALL)
    assert (narrow["column_spread"]["verdict"], narrow["column_spread"]["column"]) == ("above its floor", "x")
    assert independent["correlations"]["verdict"] == "above its floor"
    assert_estimate(narrow["column_spread"], 2 * 0.6 / 1.4)
    assert_estimate(independent["correlations"], np.sqrt((0.5 + 0.25) / 3))


def true_w2_on_the_ring(x):
    """By symmetry no mass leaves its sector, and within one it moves along and across the ring."""
    angle = np.round(np.arctan2(x[:, 1], x[:, 0]) / (np.pi / 4)) * np.pi / 4
    turned = (x[:, 0] + 1j * x[:, 1]) * np.exp(-1j * angle) - 2
    quantiles = scipy.stats.norm.ppf((np.arange(len(x)) + 0.5) / len(x), scale=0.1)
    return np.sqrt(sum(np.mean((np.sort(part) - quantiles) ** 2) for part in (turned.real, turned.imag)))


def test_w2_within_modes_ranks_the_steps_of_ddim(driftback):
    found = []
    for steps in (20, 50, 100, 1000):
        overrides = [
            "forward=",
            "particles=1e5",
            "reverse.sampler=ddim",
            f"reverse.steps={steps}",
            "reverse.snapshots=1",
        ]
        measure = driftback.run(RING, *overrides, "measure.points=64", out=f"{steps}")["measure"]
        found.append(measure["w2_within_modes"])
        if steps < 1000:
            assert (measure["verdict"], measure["leading"]) == ("differs", "w2_within_modes")
            truth = true_w2_on_the_ring(driftback.positions(f"{steps}/reverse/0000.h5"))
            assert found[-1]["excess"] == pytest.approx(truth, rel=0.1)
    for worse, better in pairwise(found):
        assert worse["value"] - better["value"] > 4 * np.hypot(worse["stderr"], better["stderr"])


@pytest.mark.parametrize("dimension", [2, 16])
def test_a_light_mode_is_named(compare, dimension):
    missed = 0
    for seed in range(max(1, SEEDS // 10)):
        rng = np.random.default_rng(seed)
        means, light = rng.uniform(-40, 40, (40, dimension)), rng.integers(40)
        weights = np.where(np.arange(40) == light, 0.8, 1) / 39.8
        result = compare(draws_of(rng, means, 1, 100_000, weights), mixture_of(means, 1), *SMALL)
        missed += result["verdict"] != "differs" or f"ode {light}" not in result["finding"]
        assert result["modes"]["expected"] == pytest.approx([1 / 40] * 40)
    print(f"missed {missed}")
    assert missed <= SEEDS // 200


@pytest.mark.parametrize("against", ["file", "deck"])
def test_a_short_spread_is_found_and_ranks_below_a_true_one(compare, against):
    rng = np.random.default_rng(3)
    a, b = rng.standard_normal((2, 2000, 32))
    law = a if against == "file" else deck_of(kind="gaussian", mean=0, dimension=32, std=1)
    true, short, half = (compare(law, scale * b, *SMALL) for scale in (1, 0.9, 0.5))
    assert [one["verdict"] for one in (true, short, half)] == ["matches", "differs", "differs"]
    for name in ["marginal_w2", "sliced_w2", "gelbrich", "energy"] + ["log_density_w2"] * (against == "deck"):
        assert true[name]["value"] < short[name]["value"] < half[name]["value"]
    assert half["marginal_w2"]["excess"] == pytest.approx(0.5 * np.sqrt(32), rel=0.03)


def test_the_measures_agree_with_their_definitions(compare):
    rng = np.random.default_rng(4)
    a, b = rng.standard_normal((900, 3)) @ [[2, 1, 0], [0, 1, 1], [0, 0, 1]], rng.exponential(size=(900, 3))
    result = compare(a, b, "--metrics", "energy,marginal_w2")
    ab, aa, bb = (scipy.spatial.distance.cdist(*pair).mean() for pair in [(a, b), (a, a), (b, b)])
    assert result["energy"]["value"] == pytest.approx(np.sqrt(2 * ab - aa - bb))
    axes = np.linalg.eigh(np.cov(a.T))[1]
    steps = np.sort(a @ axes, axis=0) - np.sort(b @ axes, axis=0)
    assert result["marginal_w2"]["value"] == pytest.approx(np.sqrt((steps**2).mean(axis=0).sum()))
    c = "xyz".index(result["column_w1"]["column"])
    assert result["column_w1"]["value"] == pytest.approx(
        scipy.stats.wasserstein_distance(a[:, c], b[:, c]) / a[:, c].std()
    )
    energy = result["energy"]
    assert energy["excess"] == pytest.approx(np.sqrt(energy["value"] ** 2 - energy["floor"] ** 2))


def test_samples_are_scored_against_a_deck_with_its_density(compare):
    x = 0.8 * np.random.default_rng(5).standard_normal((60_000, 2))
    deck = deck_of(kind="gaussian", mean=[0, 0], std=1)
    result = compare(x, deck, *SMALL)
    assert_estimate(result["kl_pq"], 0.64 - 1 - np.log(0.64))  # p is A
    assert compare(deck, x, *SMALL)["kl_qp"] == result["kl_pq"]
    # −log p is exponential, and the sample's is 0.64 times that.
    density = result["log_density_w2"]
    assert abs(density["excess"] - 0.36 * np.sqrt(2)) < Z_LIMIT * density["excess_stderr"]


def test_within_modes_is_w2_for_a_tilted_mode_and_for_a_shell(compare):
    rng = np.random.default_rng(6)
    means = np.array([[0.0, 0], [30, 0]])
    z = rng.standard_normal((40_000, 2))
    centres = rng.choice(means, len(z))
    tilted = z * [1.5, 0.5] @ np.array([[1, 1], [-1, 1]]) / np.sqrt(2)
    shell = np.sqrt(2) * z / np.linalg.norm(z, axis=1)[:, None]
    for shape, truth in [(tilted, np.sqrt(0.5)), (shell, np.sqrt(4 - 2 * np.sqrt(np.pi)))]:
        found = compare(centres + shape, mixture_of(means, 1), "--metrics", "w2_within_modes")[
            "w2_within_modes"
        ]
        assert abs(found["excess"] - truth) < Z_LIMIT * found["excess_stderr"]


def test_no_column_hides_behind_anothers_units(compare):
    rng = np.random.default_rng(7)
    a, b = rng.standard_normal((2, 3000, 3))
    b[:, 0] = a[:, 0]  # so that the large column has nothing to tell
    units = np.array([1e6, 1e-3, 1])
    shifted = compare(a * units, (b + np.array([0, 0.3, 0])) * units, *SMALL)
    assert (shifted["verdict"], shifted["column_w1"]["column"]) == ("differs", "y")
    assert shifted["w2"]["value"] > 1e4
    b[:, 2] = 0.6 * b[:, 1] + 0.8 * b[:, 2]  # each column alone keeps its law
    sliced = compare(a * units, b * units, "--metrics", "sliced_w2")
    assert (sliced["verdict"], sliced["leading"]) == ("differs", "standardized_sliced_w2")


def test_a_reversal_between_periodic_walls_is_measured_against_the_wrapped_data(driftback):
    deck = deck_of(kind="gaussian", mean=0.9, std=0.15) + (
        '[sde]\nkind = "formula"\ndrift = "0"\ndiffusion = "0.3"\n[domain]\nlower = 0\nupper = 1\n'
        'boundary = "periodic"\n[fokker_planck]\n[score]\nkind = "grid"\n[reverse]\nsteps = 400\n[measure]\n'
    )
    assert driftback.run(driftback.write("d.toml", deck), "particles=5000")["measure"]["verdict"] == "matches"
    assert driftback.positions("out/data_sample.h5").max() < 1
    assert (
        driftback.run("d.toml", "particles=5000", "score.error=2", out="off")["measure"]["verdict"]
        == "differs"
    )


@pytest.mark.parametrize("rounded", [lambda x: x.round(4), lambda x: np.char.mod("%.3g", x).astype(float)])
def test_kl_of_rounded_numbers(compare, rounded):
    a, b = np.random.default_rng(8).standard_normal((2, 50_000, 1))
    assert_estimate(compare(rounded(a), rounded(b + 0.6), "--metrics", "kl")["kl_pq"], 0.18)


def test_kl_is_withheld_or_covers_the_truth_where_neighbours_are_biased(compare):
    rng = np.random.default_rng(9)
    cases = [
        (6, 1100, 0.8),
        (6, 2000, 1.15),
        (5, 1500, 0.7),
        (1, 3000, 100),
        (1, 20_000, 1000),
        (2, 2000, 30),
    ]
    for d, rows, scale in cases * max(1, SEEDS // 20):
        result = compare(
            rng.standard_normal((rows, d)), scale * rng.standard_normal((rows, d)), "--metrics", "kl"
        )
        for name, ratio in {"kl_pq": scale**-2, "kl_qp": scale**2}.items():
            if result[name]["value"] is not None:
                print(
                    d,
                    rows,
                    scale,
                    name,
                    (result[name]["value"] - d * (ratio - 1 - np.log(ratio)) / 2) / result[name]["stderr"],
                )
                assert_estimate(result[name], d * (ratio - 1 - np.log(ratio)) / 2)


def test_a_deck_that_cannot_be_compared_says_why(driftback):
    np.save(driftback.folder / "a.npy", np.zeros((9, 3)))
    driftback.write("law.toml", deck_of(kind="gaussian", mean=[0, 0], std=1))
    driftback.write("none.toml", "seed = 2\n")
    for arguments, cause in [
        (["law.toml"], "has the columns"),
        (["none.toml"], "[data] is missing"),
        (["law.toml", "--exact"], "need two files"),
    ]:
        assert cause in driftback("compare", "a.npy", *arguments, status=2, ranks=2).stderr


@pytest.mark.parametrize("kind", ["mixture", "50 held out", "two files"])
def test_every_layout_gives_the_same_bits(driftback, compare, kind):
    a, b = PERFECT[kind](np.random.default_rng(0), driftback.folder)
    results = [
        compare(1.05 * a, b, *SMALL, ranks=ranks, threads=threads) for ranks, threads in [(None, 2), (3, 1)]
    ]
    assert results[0] == results[1]
