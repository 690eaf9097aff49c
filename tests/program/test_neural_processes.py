"""Conditional neural processes."""

import csv
import json

import h5py
import networks
import numpy as np
import pytest
import xarray
from program import INPUTS, Z_LIMIT, assert_estimate, results
from test_restarts import stop

GP = INPUTS / "cnp-gp.toml"
OU = INPUTS / "cnp-ou.toml"
TINY = ["cnp.steps=30", "cnp.hidden=[24,20]", "cnp.test_tasks=16"]
PREDICT = "[cnp]\npath='out/cnp.safetensors'\ncontext='context.csv'\ntargets='targets.csv'\n"


def write_table(driftback, name, header, rows):
    driftback.write(name, "\n".join([header, *(",".join(map(str, row)) for row in rows)]))


def predict(driftback, *overrides):
    driftback.run(driftback.write("p.toml", PREDICT), *overrides, "--overwrite", out="predicted")
    with h5py.File(driftback.folder / "predicted/predictions.h5") as file:
        return np.hstack([file["mean"], file["std"]])


@pytest.mark.parametrize("aggregate", ["mean", "sum", "max"])
def test_predictions_follow_the_saved_networks_in_any_order(driftback, aggregate):
    shape = ["cnp.x_dimension=2", "cnp.y_dimension=2", "cnp.x_range=[0,8]", "cnp.output_scale=3"]
    driftback.run(GP, *TINY, *shape, f"cnp.aggregate={aggregate}")
    rng = np.random.default_rng(1)
    context, targets = rng.uniform(0, 8, (7, 4)), rng.uniform(0, 8, (300, 2))
    tensors, _ = networks.load(driftback.folder / "out/cnp.safetensors")
    encoded = networks.apply(tensors, "relu", (context - [4, 4, 0, 0]) / [2, 2, 3, 3], "encoder.")
    r = np.tile(getattr(encoded, aggregate)(axis=0), (300, 1))
    out = networks.apply(tensors, "relu", np.hstack([(targets - 4) / 2, r]), "decoder.")
    expected = 3 * np.hstack([out[:, :2], 0.1 + 0.9 * np.logaddexp(out[:, 2:], 0)])
    for order in [np.arange(300), rng.permutation(300)]:
        write_table(driftback, "context.csv", "x1,x2,y1,y2", rng.permutation(context))
        write_table(driftback, "targets.csv", "x1,x2", targets[order])
        assert predict(driftback) == pytest.approx(expected[order], rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("kernel", ["rbf", "matern", "periodic"])
def test_the_exact_posterior_of_a_gaussian_process_is_calibrated(driftback, kernel):
    cnp = driftback.run(GP, *TINY, "cnp.test_tasks=8000", f"cnp.kernel={kernel}")["cnp"]
    assert_estimate(cnp["oracle_coverage"], 0.95)
    assert_estimate(cnp["prior_coverage"], 0.95)
    if kernel == "rbf":
        assert (
            abs(cnp["oracle_log_likelihood"]["value"] - 1.52)
            < 0.005 + Z_LIMIT * cnp["oracle_log_likelihood"]["stderr"]
        )


def test_the_exact_posterior_of_a_linear_sde_is_calibrated(driftback):
    data = "data={kind='mixture', means=[[1, 0], [-1, 0]], std=0.3}"
    sde = "sde={kind='linear', A=[[0, 1], [-4, -0.5]], B=[[0], [1]], t_end=3}"
    cnp = driftback.run(OU, data, sde, *TINY, "cnp.y=x", "cnp.test_tasks=2000", "cnp.context_points=[4,9]")[
        "cnp"
    ]
    assert_estimate(cnp["oracle_coverage"], 0.95)
    assert cnp["oracle_log_likelihood"]["value"] > cnp["prior_log_likelihood"]["value"] + 1


def test_the_band_of_a_path_covers_and_narrows_near_observations(driftback):
    cnp = driftback.run(OU, "cnp.steps=6000", "cnp.hidden=[64,64,64]", "cnp.learning_rate=3e-3")["cnp"]
    assert 0.92 < cnp["coverage"]["value"] < 0.98
    assert_estimate(cnp["prior_log_likelihood"], -np.log(2 * np.pi * np.e * 1.0025) / 2)
    assert (
        cnp["prior_log_likelihood"]["value"] + 0.6
        < cnp["log_likelihood"]["value"]
        < cnp["oracle_log_likelihood"]["value"]
    )
    write_table(driftback, "context.csv", "t,x", [(0.2, 1.0), (0.3, 1.1), (0.4, 0.9)])
    write_table(driftback, "targets.csv", "t", [(0.3,), (1.8,)])
    (near_mean, near_std), (_, far_std) = predict(driftback)
    assert abs(near_mean - 1) < near_std < far_std / 2
    assert xarray.open_dataset(driftback.folder / "out/cnp_series.h5").example_mean.dims[0] == "example"


def levels_deck(driftback):
    """Each series has a level of its own, and little noise about it."""
    rng = np.random.default_rng(1)
    levels = rng.normal(50, 10, 60)
    rows = [(f"={k}", day, level + rng.normal()) for k, level in enumerate(levels) for day in range(1, 13)]
    write_table(driftback, "table.csv", "site,day,depth", rng.permutation(rows))
    keys = "tasks='file'\nfile='table.csv'\nseries='site'\nx='day'\ny='depth'\nhidden=[32,32]\nsteps=2000"
    return driftback.write("d.toml", f"[cnp]\n{keys}\ntest_tasks=500")


def test_a_table_is_scored_on_whole_series_and_predicted_by_series(driftback):
    cnp = driftback.run(levels_deck(driftback))["cnp"]
    assert cnp["rmse"]["value"] < 2.5 < 5 < cnp["prior_rmse"]["value"]
    assert cnp["oracle_log_likelihood"]["value"] is None
    write_table(driftback, "context.csv", "Depth;Day;site", [("45,5;2;=a",), ("55,5;3;b",), ("44,5;7;=a",)])
    write_table(driftback, "targets.csv", "site,day", [("b", 5), ("=a", 6)])
    assert predict(driftback)[:, 0] == pytest.approx([55.5, 45], abs=2)
    with (driftback.folder / "predicted/predictions.csv").open() as file:
        header, _, second = csv.reader(file)
    assert header == ["site", "day", "depth_mean", "depth_std"]
    assert second[:2] == ["'=a", "6"]
    saved = ["check", levels_deck(driftback), "cnp.path=out/cnp.safetensors"]
    assert "Set cnp.holdout_seed = 1" in driftback(*saved, "seed=2", status=2).stderr
    assert "at most 0.2" in driftback(*saved, "cnp.holdout=0.5", status=2).stderr
    driftback(*saved, "seed=2", "cnp.holdout_seed=1")


def test_any_model_predicts_each_series_from_its_own_rows(driftback):
    driftback.run(GP, *TINY)
    write_table(driftback, "targets.csv", "x", [(1,)])
    alone = []
    for y in [-1, 2]:
        write_table(driftback, "context.csv", "x,y", [(0, y)])
        alone.append(predict(driftback)[0])
    write_table(driftback, "context.csv", "path,x,y", [("a", 0, -1), ("b", 0, 2)])
    assert predict(driftback, "cnp.series=path") == pytest.approx(np.array(alone))
    assert "no column is named 'walk'" in driftback("check", "p.toml", "cnp.series=walk", status=2).stderr


def test_a_series_may_be_spelt_otherwise_in_another_file_but_not_in_the_same(driftback):
    driftback.run(GP, *TINY)
    write_table(driftback, "context.csv", "path,x,y", [("Jan", 0, -1), (1, 0, 2), (10, 0, 0), (1.1, 0, 1)])
    found = []
    for names in [("Jan", 1, 10), ("jan", "1.0", "010")]:
        write_table(driftback, "targets.csv", "path,x", [(name, 1) for name in names])
        found.append(predict(driftback, "cnp.series=path").tolist())
    assert found[0] == found[1]
    for first, second in [("Jan", "JAN"), ("Jan", "Jan."), ("7", "7.0"), ("0", "00")]:
        write_table(driftback, "context.csv", "path,x,y", [(first, 0, -1), (second, 1, 2)])
        errors = driftback("check", "p.toml", "cnp.series=path", status=2).stderr
        assert f"line 3: '{second}' and '{first}' in column 'path' may be one name or two" in errors


def test_bad_requests_get_the_cause(driftback):
    driftback.run(GP, *TINY)
    deck = driftback.write("p.toml", PREDICT)
    for context, targets, status, message in [
        ("x,y\n", "x\n0", 2, "cnp.context must be a table of x, y"),
        ("x,value\n0,1", "x\n0", 2, "no column is named 'y'"),
        ("x,y\n0,1", "x\n0\n40", 2, "x = 40, far outside the range that the model is trained on, -2 to 2"),
        ("x,y\n0,1", "x\n2.5", 0, "Do not trust the band there"),
        ("x,y\n0,1\n1,-999", "x\n0", 2, "y = -999, but the model is trained on 0 ± 1"),
        ("x,y\n0,9", "x\n0", 0, "Do not trust the band"),
        ("x,y\n0,1\n0,-1", "x\n0", 0, "set cnp.series"),
    ]:
        driftback.write("context.csv", context)
        driftback.write("targets.csv", targets)
        assert message in driftback("check", deck, status=status).stderr
    tensors, metadata = networks.load(driftback.folder / "out/cnp.safetensors")
    metadata = {key: value for key, value in metadata.items() if key != "checksum"}
    networks.save(
        driftback.folder / "out/cnp.safetensors", tensors, metadata | {"names": json.dumps(["a", "b"])}
    )
    assert "is damaged" in driftback("check", deck, status=2).stderr


def test_it_has_the_same_bits_across_layouts_and_a_restart(driftback):
    deck = levels_deck(driftback)
    overrides = ["cnp.steps=4000", "cnp.batch=14", "cnp.aggregate=max"]
    whole = driftback.run(deck, *overrides, out="whole")
    stop(driftback, *overrides, deck=deck, threads=2)
    assert results(driftback.run(deck, *overrides, "--resume", ranks=2)) == results(whole)
    assert driftback.contents()["cnp.safetensors"] == driftback.contents("whole")["cnp.safetensors"]
