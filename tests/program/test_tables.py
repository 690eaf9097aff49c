"""Tables and decks as other programs save them. The rules for text have unit tests."""

import gzip
import io
import lzma
import pickle

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray
from test_files import FROM_FILE

ROWS = np.random.default_rng(3).integers(1, 400, (40, 2)) / 4
FRAME = pd.DataFrame(ROWS, columns=["a", "b"])
NAMED = FRAME.assign(town="Malmö 🐧")


def in_hdf5(arrays, **options):
    def save(path):
        with h5py.File(path, "w") as file:
            for name, values in arrays.items():
                file.create_dataset(name, data=values, **options)

    return save


def packed_netcdf(path):
    data = xarray.Dataset({"v": (("row", "c"), np.r_[ROWS, [[np.nan, 1]]])}, {"row": np.arange(41)})
    data.to_netcdf(
        path, encoding={"v": {"dtype": "i2", "scale_factor": 0.25, "add_offset": 3, "_FillValue": -9}}
    )


def unfilled_netcdf(path):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("row", 45)
        for name in "ab":
            file.createVariable(name, "f4", ["row"])[:40] = FRAME[name]


def saved(array):
    def save(path):
        with path.open("wb") as file:
            np.save(file, array)

    return save


def in_bytes(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


SAME = {
    "pandas": NAMED.to_csv,
    "default names": pd.DataFrame(ROWS).to_csv,
    "reset index": lambda path: FRAME.sample(frac=1, random_state=1).reset_index().to_csv(path, index=False),
    "German": lambda path: NAMED.to_csv(path, sep=";", decimal=","),
    "gzip": lambda path: NAMED.to_csv(path, compression="gzip"),
    "UTF-16": lambda path: NAMED.to_csv(path, sep="\t", encoding="utf-16", lineterminator="\r\n"),
    "big-endian UTF-16 of many pieces": lambda path: path.write_bytes(
        ("\ufeff#" + "🐧" * 50_000 + "\n" + NAMED.to_csv()).encode("utf-16-be")
    ),
    "savetxt": lambda path: np.savetxt(path, ROWS, header="seed 7\na b", footer="the end"),
    "HDF5": in_hdf5({"run/points": ROWS.astype(">f4")}, compression="gzip"),
    "HDF5 columns": in_hdf5({"a": ROWS[:, 0], "b": ROWS[:, 1]}),
    "netCDF": packed_netcdf,
    "netCDF with rows to spare": unfilled_netcdf,
    "Fortran order": saved(np.asfortranarray(ROWS)),
} | {kind: saved(ROWS.astype(kind)) for kind in ["<f2", ">f2", "<f4", ">f8", "longdouble"]}


@pytest.mark.parametrize("form", SAME)
def test_a_table_is_the_same_however_it_was_saved(driftback, compare, form):
    SAME[form](driftback.folder / "table")
    result = compare(ROWS, "table", "--metrics", "w2")
    assert (result["rows"], result["w2"]["value"]) == ([40, 40], 0)


@pytest.mark.parametrize("kind", ["?", "u1", "i1", ">i2", "u4", "i8"])
def test_arrays_of_whole_numbers(compare, kind):
    values = np.arange(-3, 9).astype(kind)
    assert compare(values, values.astype(float) + 1, "--metrics", "w2")["w2"]["value"] == pytest.approx(1)


def test_an_array_is_chosen_by_its_name(driftback, compare):
    in_hdf5({"old": ROWS + 1, "new/points": ROWS})(driftback.folder / "t.h5")
    assert compare("t.h5:new/points", "t.h5:/old", "--metrics", "w2")["w2"]["value"] == pytest.approx(2**0.5)
    assert (
        "read 40 rows"
        in driftback("check", driftback.write("t.toml", f"{FROM_FILE}path = 't.h5:new'")).stderr
    )
    assert "Choose one, as in t.h5:new/points" in driftback("compare", "t.h5", "t.h5", status=2).stderr
    assert (
        "has no 'odd'. It has: new/points, old" in driftback("compare", "t.h5:odd", "t.h5", status=2).stderr
    )


def future_snapshot(path):
    with h5py.File(path, "w") as file:
        file.attrs["format"] = 99


REFUSED = {
    "shape (2,2,2)": saved(np.zeros((2, 2, 2))),
    "has type '<c16'": saved(ROWS.astype(complex)),
    "structured array": saved(FRAME.to_records()),
    "cut short": in_bytes(lambda file: np.save(file, ROWS))[:-3],
    "unzip an .npz": in_bytes(lambda file: np.savez(file, ROWS)),
    "is a pickle": pickle.dumps(ROWS),
    "packed with xz": lzma.compress(b"1,2\n"),
    "an .npy packed with gzip": gzip.compress(in_bytes(lambda file: np.save(file, ROWS))),
    "damaged or cut gzip": gzip.compress(FRAME.to_csv().encode())[:-9],
    "starts as UTF-16": FRAME.to_csv().encode("utf-16")[:-1],
    "no plain array": in_hdf5({"names": ["u", "v"]}),
    "format version 99": future_snapshot,
    "No such file": lambda path: None,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_read_is_named(driftback, cause):
    path, contents = driftback.folder / "mine", REFUSED[cause]
    path.write_bytes(contents) if isinstance(contents, bytes) else contents(path)
    errors = driftback("check", driftback.write("t.toml", f"{FROM_FILE}path = 'mine'"), status=2).stderr
    assert "mine" in errors
    assert cause in errors


def test_every_command_says_what_it_took_and_left_out(driftback):
    NAMED.to_csv(driftback.folder / "t.csv", index_label="row")
    deck = driftback.write("t.toml", f"particles = 9\n{FROM_FILE}path = 't.csv'")
    for command in [
        ("check", deck),
        ("run", deck),
        ("compare", "t.csv", "t.csv"),
        ("compare", deck, "t.csv"),
    ]:
        assert "40 rows of a, b; left out row (counts the rows), town" in driftback(*command).stderr
    assert "9 rows of a, b" in driftback("export", "runs/t/forward/0000.h5", "new.csv").stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_deck_is_the_same_as_windows_saves_it(driftback, encoding):
    FRAME.to_csv(driftback.folder / "é.csv")
    text = f"# A title\n\n{FROM_FILE}path = 'é.csv'\n"
    (driftback.folder / "windows.toml").write_text(text, encoding, newline="\r\n")
    assert (
        driftback("check", "windows.toml").stdout
        == driftback("check", driftback.write("t.toml", text)).stdout
    )


def test_dates_give_the_predictions_that_their_days_do(driftback):
    days = np.tile(np.arange(19_700, 19_730), 8)
    table = pd.DataFrame(
        {"site": np.arange(240) // 30, "day": days, "y": np.sin(days / 5 + np.arange(240) // 30)}
    )
    deck = "[cnp]\ntasks='file'\nfile='t.csv'\nseries='site'\nx='day'\ny='y'\nsteps=5\ntest_tasks=16\n"
    driftback.write("t.toml", deck + "context='seen.csv'\ntargets='wanted.csv'")
    found = {}
    for form, x in {"days": days, "dates": days.astype("datetime64[D]")}.items():
        for name, part in {"t": slice(None), "seen": slice(9), "wanted": slice(9, 12)}.items():
            table.assign(day=x)[part].to_csv(driftback.folder / f"{name}.csv", index=False)
        driftback.run("t.toml", out=form)
        found[form] = pd.read_csv(driftback.folder / form / "predictions.csv")
    assert found["dates"].pop("day").tolist() == ["2023-12-18", "2023-12-19", "2023-12-20"]
    assert found["dates"].equals(found["days"].drop(columns="day"))
    driftback.write("wanted.csv", "day\n2033-12-18\n")
    assert "has day = 2033-12-18, far outside" in driftback("check", "t.toml", status=2).stderr
