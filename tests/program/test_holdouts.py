"""Rows that training does not see, copies of those that it does, and saved models with no table at hand."""

import h5py
import networks
import numpy as np
import pytest
import scipy.spatial

TABLE = '[data]\nkind = "file"\npath = "t.csv"\nholdout = 0.25\n'
SAMPLING = '[sde]\nkind = "vp"\n[reverse]\nsteps = 100\n'


def save_table(driftback, rows):
    header = ",".join("abcdefgh"[: rows.shape[1]])
    np.savetxt(driftback.folder / "t.csv", rows, delimiter=",", header=header, comments="")
    return rows


def correlated_rows():
    rng = np.random.default_rng(1)
    return rng.standard_normal((160, 8)) @ rng.standard_normal((8, 8)) * np.logspace(-2, 2, 8)


def loss_of_true_gaussian(rows):
    """In a direction with the variance λ, the best estimate of the noise misses by m²λ / (m²λ + v)."""
    t = np.linspace(0.001, 1, 2000)[:, None]
    m2 = np.exp(-0.1 * t - 9.95 * t**2)
    signal = m2 * np.linalg.eigvalsh(np.corrcoef(rows.T))
    return np.mean(signal / (signal + 1 - m2))


def test_training_on_a_small_table_does_not_overfit_unless_it_is_told_to(driftback):
    rows = save_table(driftback, correlated_rows())
    deck = driftback.write(
        "d.toml", f'particles = 1000\n{TABLE}{SAMPLING}[train]\n[measure]\nmetrics = ["energy"]\n'
    )
    usual = driftback.run(deck, threads=2)
    train = usual["train"]
    assert train["loss_of_gaussian"] == pytest.approx(loss_of_true_gaussian(rows), rel=0.05)
    assert train["held_out_loss"]["value"] < 1.15 * train["held_out_loss_of_gaussian"]
    assert train["best_step"] < train["steps"] < 20_000
    assert usual["measure"]["copied_share"] < 0.05
    assert driftback.run(deck, out="ranks", ranks=2)["reverse"]["digest"] == usual["reverse"]["digest"]

    rote = driftback.run(deck, "train.validation=0", "train.steps=6000", out="rote", threads=2)
    assert rote["train"]["held_out_loss"]["value"] > 2 * rote["train"]["denoising_loss"]["value"]
    assert "overfits" in rote["train"]["notes"][0]
    assert rote["measure"]["copies_notable"]


def test_each_sample_has_its_nearest_row_in_the_snapshot(driftback):
    rows = save_table(driftback, np.random.default_rng(2).standard_normal((200, 3)))
    deck = (
        f"particles = 700\n{TABLE}standardize = false\nbandwidth = 0.1\n{SAMPLING}snapshots = 2\n[measure]\n"
    )
    measure = driftback.run(driftback.write("d.toml", deck), "measure.metrics=copies", ranks=2)["measure"]
    with h5py.File(driftback.folder / "out/reverse/0001.h5") as file:
        x, nearest, distance = (file[name][0] for name in ("position", "nearest_row", "nearest_distance"))
    assert distance == pytest.approx(np.linalg.norm(x - rows[nearest], axis=1))
    driftback.run("d.toml", "particles=9000", "data.bandwidth=0", "measure.metrics=copies", out="all")
    with h5py.File(driftback.folder / "all/reverse/0001.h5") as file:
        seen = np.unique(file["nearest_row"][0])
    assert len(seen) == 150
    two = scipy.spatial.KDTree(rows[seen]).query(x, 2)[0]
    assert distance == pytest.approx(two[:, 0])
    assert measure["copied_share"] == np.mean(3 * two[:, 0] < two[:, 1])
    driftback("export", "out/reverse/0001.h5", "x.csv")
    assert (
        np.genfromtxt(driftback.folder / "x.csv", delimiter=",", names=True)["nearest_row"].tolist()
        == nearest.tolist()
    )


@pytest.mark.parametrize(
    ("stage", "training", "saved"),
    [
        (
            "reverse",
            SAMPLING + "[train]\nsteps = 200\n",
            SAMPLING + '[score]\npath = "out/score.safetensors"\n',
        ),
        ("wgan", "[wgan]\nsteps = 30\nhidden = [16]\n", '[wgan]\npath = "out/generator.safetensors"\n'),
    ],
)
def test_a_saved_model_keeps_its_holdout_in_a_sorted_table_and_needs_no_table(
    driftback, stage, training, saved
):
    rows = save_table(driftback, correlated_rows()[:, :3])
    measure = '[measure]\nmetrics = ["energy"]\n'
    first = driftback.run(driftback.write("a.toml", f"particles = 500\n{TABLE}{training}{measure}"))
    save_table(driftback, rows[np.argsort(rows[:, 1])])
    again = driftback.run(
        driftback.write("b.toml", f"particles = 500\n{TABLE}{saved}{measure}"), out="sorted"
    )
    assert again["data"] == first["data"]
    assert again["measure"]["energy"]["value"] == pytest.approx(first["measure"]["energy"]["value"])
    for override, cause in [("seed=2", "holdout_seed = 1"), ("data.holdout_by=position", '"content"')]:
        assert cause in driftback("check", "b.toml", override, status=2).stderr

    if stage == "wgan":
        save_table(driftback, rows[5:])
        assert "holdout_seed = 1" in driftback("check", "b.toml", "seed=2", status=2).stderr

    (driftback.folder / "t.csv").unlink()
    alone = driftback.run(driftback.write("c.toml", f"particles = 500\n{saved}"), out="alone", ranks=2)
    assert alone["data"]["names"] == ["a", "b", "c"]
    assert driftback.positions(f"alone/{stage}/0000.h5") == pytest.approx(
        driftback.positions(f"out/{stage}/0000.h5")
    )
    assert "needs [data]" in driftback("check", "c.toml", "measure={}", status=2).stderr


def test_a_model_of_format_1_keeps_its_holdout_by_position(driftback):
    rows = save_table(driftback, correlated_rows()[:, :2])
    deck = driftback.write("a.toml", f"particles = 100\n{TABLE}{SAMPLING}")
    first = driftback.run(deck, "train.steps=300", "data.holdout_by=position")
    tensors, metadata = networks.load(driftback.folder / "out/score.safetensors")
    del metadata["holdout_by"], metadata["table_rows"], metadata["checksum"]
    networks.save(driftback.folder / "old.safetensors", tensors, metadata | {"driftback_format": "1"})
    assert driftback.run(deck, "score.path=old.safetensors", out="again")["data"] == first["data"]
    assert (
        "at most 0.25"
        in driftback("check", deck, "score.path=old.safetensors", "data.holdout=0.3", status=2).stderr
    )
    resolved = (driftback.folder / "out/deck.toml").read_text().splitlines(keepends=True)
    driftback.write(
        "old.toml", "".join(line for line in resolved if not line.startswith(("holdout_by", "validation")))
    )
    assert {'holdout_by = "position"', "validation = 0.0"} <= set(
        driftback("check", "old.toml").stdout.splitlines()
    )
    save_table(driftback, rows[::-1])
    assert "another order" in driftback("check", deck, "score.path=old.safetensors", status=2).stderr


def test_sorting_series_holds_out_the_same_ones(driftback):
    rng = np.random.default_rng(3)
    rows = np.c_[np.repeat(np.arange(30), 6), np.tile(np.arange(6), 30), rng.standard_normal(180)]
    deck = '[cnp]\ntasks = "file"\nfile = "t.csv"\nseries = "a"\nx = ["b"]\ny = ["c"]\n'
    deck += "steps = 20\ntest_tasks = 64\n"
    scores = []
    for order in (np.arange(180), np.argsort(-rows[:, 0], kind="stable")):
        save_table(driftback, rows[order])
        scores.append(
            driftback.run(driftback.write("d.toml", deck), "--overwrite")["cnp"]["prior_rmse"]["value"]
        )
    assert scores[0] == pytest.approx(scores[1], rel=1e-9)
