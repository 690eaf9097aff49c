"""`driftback compare`, against answers worked out here."""

import numpy as np
import pytest
import xarray
from program import RING, Z_LIMIT, assert_estimate, excess


def normals(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape)


def test_a_shift_costs_its_length_jointly_and_in_each_column(driftback, compare):
    a = normals(1, 700, 2) * [1, 10]
    results = [
        compare(a, a[::-1] + np.array([3, 4]), "--metrics", "w2,w1", ranks=ranks) for ranks in (1, 2, 3)
    ]
    assert results[0] == results[1] == results[2]
    for metric in ("w2", "w1"):
        assert results[0][metric]["lower"] - 1e-12 <= 5 <= results[0][metric]["upper"] + 1e-12
        assert results[0][metric]["gap"] <= 1e-9
        assert [column[metric]["value"] for column in results[0]["columns"].values()] == pytest.approx([3, 4])
    assert compare("a.npy", "b.npy", "--standardize")["w2"]["value"] == pytest.approx(
        np.hypot(*([3, 4] / a.std(axis=0)))
    )
    assert "all columns   5\n" in driftback("compare", "a.npy", "b.npy").stdout


def test_columns_are_matched_by_name_and_weights_may_be_on_one_side(driftback, compare):
    driftback.write("a.csv", "u,v,n\n0,10,3\n4,10,1\nNA,1,1\n9,9,0\n")
    driftback.write("b.csv", "V;U\n13;0\n")
    result = compare("a.csv", "b.csv", "--weights", "n", "--metrics", "w1")
    assert result["w1"]["value"] == pytest.approx(0.75 * 3 + 0.25 * 5)
    assert result["rows_skipped"] == [1, 0]
    for options, cause in [
        ([], "Choose some with --columns"),
        (["--columns", "u", "--weights", "w"], "has a column 'w'"),
    ]:
        assert cause in driftback("compare", "a.csv", "b.csv", *options, status=2, ranks=2).stderr


@pytest.mark.parametrize("dimension", [1, 2, 5])
def test_the_plan_and_the_potentials_prove_the_distance(driftback, compare, dimension):
    rng = np.random.default_rng(dimension)
    for name, rows in {"a.csv": 300, "b.csv": 211}.items():
        table = np.c_[np.round(3 * rng.standard_normal((rows, dimension))) * 100, rng.integers(0, 4, rows)]
        np.savetxt(driftback.folder / name, table, header=" ".join("=pqrs"[:dimension]) + " n", comments="")
    options = ["a.csv", "b.csv", "--weights", "n", "--metrics", "w2,w1", "--plan"]
    result = compare(*options, "plan.h5", ranks=2)
    with xarray.open_dataset(driftback.folder / "plan.h5") as file:
        plan = {name: array.to_numpy() for name, array in file.items()}
    x, y, p, q = plan["points_a"], plan["points_b"], plan["weights_a"], plan["weights_b"]
    for metric, power in {"w2": 2, "w1": 1}.items():
        i, j, mass, f, g = (
            plan[f"{metric}_{part}"] for part in ("row_a", "row_b", "mass", "potential_a", "potential_b")
        )
        cost = np.linalg.norm(x[:, None] - y, axis=2) ** power
        assert np.bincount(i, mass, len(p)) == pytest.approx(p, abs=1e-14)
        assert np.bincount(j, mass, len(q)) == pytest.approx(q, abs=1e-14)
        assert (cost - f[:, None] - g).min() > -1e-12 * cost.max()
        assert [mass @ cost[i, j], p @ f + q @ g] == pytest.approx(
            [result[metric]["value"] ** power] * 2, rel=2e-9
        )
    points, potential = np.r_[x, y], np.r_[f, -g]
    assert np.all(
        abs(potential[:, None] - potential) <= np.linalg.norm(points[:, None] - points, axis=2) + 1e-9
    )

    compare(*options, "plan.csv")
    lines = (driftback.folder / "plan.csv").read_text().splitlines()
    assert lines[0].startswith("metric,row_a,row_b,mass,potential_a,potential_b,'=_a")
    assert sum(float(line.split(",")[3]) for line in lines[1:]) == pytest.approx(2)
    assert "exists already" in driftback("compare", *options, "plan.csv", status=2).stderr


def test_samples_come_with_a_floor(compare):
    same = compare(normals(1, 20000, 2), normals(2, 30000, 2), "--points", "200")
    assert abs(excess(same["w2"])) < Z_LIMIT
    assert_estimate(same["kl_pq"], 0)
    assert_estimate(compare("a.npy", normals(2, 30000, 2) + np.array([6, 8]), "--points", "200")["w2"], 10)


def test_a_job_that_is_too_large_is_refused_or_bracketed(driftback, compare):
    np.save(driftback.folder / "wide.npy", normals(1, 100_000, 4))
    assert "--points" in driftback("compare", "wide.npy", "wide.npy", "--metrics", "w2", status=2).stderr
    usual = compare("wide.npy", normals(2, 100_000, 4))
    assert "--points" in usual["w2"]["reason"]
    assert usual["verdict"] == "matches"
    a = np.round(normals(1, 400_000, 3) * [1, 1, 0.01], 3)
    a = a[np.argsort(a[:, 0])]
    result = compare(a, 2 * a, "--metrics", "w2", ranks=2)
    for entry, exact in [
        (result, np.sqrt((a**2).sum(axis=1).mean())),
        (result["columns"]["y"], np.sqrt((a[:, 1] ** 2).mean())),
    ]:
        assert entry["w2"]["lumped"]
        assert exact - 0.1 < entry["w2"]["lower"] < exact < entry["w2"]["upper"] < exact + 0.1


@pytest.mark.parametrize(
    ("b", "cause"),
    [
        (lambda a: a, "repeated points"),
        (lambda a: np.round(normals(2, *a.shape)), "repeated points"),
        (lambda a: np.random.default_rng(2).choice(normals(2, *a.shape), len(a)), "repeated points"),
        (lambda a: normals(2, *a.shape) + 100, "not settled"),
        (lambda a: normals(2, *a.shape) * [1, 0], "does not vary"),
    ],
)
def test_kl_gives_a_reason_where_it_has_no_value(compare, b, cause):
    a = normals(1, 5000, 2).astype(np.float32)
    assert cause in compare(a, b(a), "--metrics", "kl")["kl_pq"]["reason"]


def test_kl_of_sorted_files_on_unlike_scales(compare):
    a, b = normals(1, 50_000, 2), normals(2, 80_000, 2) + np.array([0.5, 0])
    result = compare(a[np.argsort(a[:, 0])] * [1e-8, 1e8], b * [1e-8, 1e8], "--metrics", "kl")
    assert_estimate(result["kl_pq"], 0.125)
    assert_estimate(result["kl_qp"], 0.125)


def test_two_stages_are_paired_by_time(driftback, compare):
    driftback.run(
        RING,
        "particles=3000",
        "measure=",
        "reverse.start=forward",
        "reverse.snapshots=3",
        "score.error=[0, 1]",
    )
    times = compare("out/forward", "out/reverse/", "--metrics", "w2")["times"]
    assert [at["time"] for at in times] == [0, 0.5, 1]
    assert times[2]["w2"]["value"] == 0
    assert times[1]["w2"]["value"] == compare("out/forward/0002.h5", "out/reverse/0001.h5")["w2"]["value"] > 1
    assert (
        "no partner at t = 0.25"
        in driftback("compare", "out/forward", "out/reverse", "--points", "50").stderr
    )
    assert "holds no snapshots" in driftback("compare", "out", "out", status=2).stderr


def test_a_file_without_names_is_matched_by_position(driftback, compare):
    driftback.write("named.csv", "y,x,w\n10,0,1\n11,1,1\n")
    driftback.write("bare.csv", "10,0\n11,1\n")
    for bare in ("bare.csv", np.array([[10.0, 0], [11, 1]])):
        assert compare("named.csv", bare, "--weights", "w")["w2"]["value"] == 0
        assert compare(bare, "named.csv", "--weights", "w")["w2"]["value"] == 0
    said = driftback("compare", "named.csv", "bare.csv", "--weights", "w").stderr
    assert "by position" in said
    assert "bare.csv has no column 'w', so its rows have equal weights" in said
    for options in (["--columns", "x,y"], ["--columns", "x"]):
        assert "has no header" in driftback("compare", "named.csv", "bare.csv", *options).stderr
