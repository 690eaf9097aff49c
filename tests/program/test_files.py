"""What a run writes, and reading it back."""

import csv
import tomllib

import numpy as np
import pytest
import xarray
from program import RING, ROOT, results

SMALL = ["particles=1000", "forward.steps=20", "reverse.steps=40", "measure="]
FROM_FILE = "[sde]\nkind = 'vp'\n[forward]\nsteps = 1\n[data]\nkind = 'file'\n"


def data_of(driftback, path):
    deck = driftback.write("file.toml", f"{FROM_FILE}path = '{path}'\n")
    return driftback.run(deck, "particles=10", "--overwrite", out="from-file")["data"]


@pytest.mark.parametrize("engine", ["netcdf4", "h5netcdf"])
def test_xarray_opens_snapshots_with_named_dimensions(driftback, engine):
    summary = driftback.run(RING, *SMALL, "precision=float32", ranks=3)
    times = []
    for path in sorted((driftback.folder / "out/reverse").iterdir()):
        with xarray.open_dataset(path, engine=engine) as snapshot:
            assert snapshot.position.sizes == {"time": 1, "particle": 1000, "component": 2}
            assert snapshot.position.dtype == np.float32
            assert "particle" not in snapshot.coords
            assert snapshot.attrs["format"] == 1
            assert tomllib.loads(snapshot.attrs["deck"])["reverse"]["steps"] == 40
            times.append(float(snapshot.time[0]))
            y = snapshot.position.sel(component="y").values.astype(float)
    assert times == [1, 0.75, 0.5, 0.25, 0]
    assert y.mean() == pytest.approx(summary["reverse"]["mean"][1], abs=1e-14)
    assert y.var() == pytest.approx(summary["reverse"]["covariance"][1][1], rel=1e-13)


def test_a_large_deck_fits_in_a_snapshot(driftback):
    means = np.random.default_rng(1).normal(size=(4000, 2)).tolist()
    deck = driftback.write(
        "big.toml", f"[data]\nkind='mixture'\nstd=1\nmeans={means}\n[sde]\nkind='ve'\n[forward]"
    )
    driftback.run(deck, "particles=5")
    with xarray.open_dataset(driftback.folder / "out/forward/0000.h5") as snapshot:
        assert tomllib.loads(snapshot.attrs["deck"])["data"]["means"] == means


def test_output_particles_shortens_snapshots_and_nothing_else(driftback):
    whole = driftback.run(RING, *SMALL, out="whole")
    short = driftback.run(RING, *SMALL, "output.particles=300", "forward.snapshots=0", ranks=3)
    assert results(short) == results(whole)
    assert (
        driftback.positions("out/reverse/0004.h5") == driftback.positions("whole/reverse/0004.h5")[:300]
    ).all()
    assert not (driftback.folder / "out/forward").exists()


def test_the_resolved_deck_repeats_the_run(driftback):
    first = driftback.run(ROOT / "inputs/table.toml", "particles=500", "reverse.steps=30", out="first")
    assert results(driftback.run("first/deck.toml")) == results(first)
    assert driftback("check", "first/deck.toml").stdout.startswith(driftback.contents()["deck.toml"].decode())


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_export_is_exact_and_keeps_names_as_text(driftback, precision):
    driftback.write("t.csv", '=1+1,"a, ""b"""\n1,2\n3,5\n')
    driftback.run(
        driftback.write("t.toml", FROM_FILE + "path = 't.csv'"), f"precision={precision}", "particles=50"
    )
    driftback("export", "out/forward/0000.h5", "points.csv", "--rows", "20", ranks=2)
    header, *rows = csv.reader((driftback.folder / "points.csv").read_text().splitlines())
    assert header == ["'=1+1", 'a, "b"']
    assert (np.array(rows, dtype=precision) == driftback.positions("out/forward/0000.h5")[:20]).all()
    assert "exists" in driftback("export", "out/forward/0000.h5", "t.csv", status=2).stderr


def test_snapshots_and_checkpoints_are_files_of_points(driftback):
    overrides = ["particles=500", "reverse.steps=30", "measure=", "checkpoint.keep_last=true"]
    summary = driftback.run(ROOT / "inputs/table.toml", *overrides)
    for path in ["out/reverse/0000.h5", "out/checkpoint/0000.h5"]:
        data = data_of(driftback, path)
        assert (data["rows"], data["names"]) == (500, ["width", "height"])
        assert data["mean"] == pytest.approx(summary["reverse"]["mean"], rel=1e-13)


def test_the_deck_reference_is_current(driftback):
    assert driftback("keys").stdout == (ROOT / "docs/deck.md").read_text()
