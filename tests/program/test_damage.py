"""Checksums: damage to a run's files is caught, or changes nothing."""

import itertools
import random
import shutil
import warnings
import zlib

import h5py
import numpy as np
import pytest
import xarray
from everything import write_deck
from program import RING
from test_files import FROM_FILE
from test_reports import figures_in, post
from test_restarts import flip

from driftback import FileError, FileWarning, open_run
from driftback.files import open_labelled

FORWARD = ["forward.steps=2", "forward.snapshots=1", "forward.pilot=0", "reverse=", "measure="]
SAVED = {
    "score.safetensors": "sde = {kind = 'vp'}\nscore = {path = 'out/score.safetensors'}\n[reverse]",
    "generator.safetensors": "wgan = {path = 'out/generator.safetensors'}",
    "cnp.safetensors": "cnp = {path = 'out/cnp.safetensors', context = 'seen.csv', targets = 'seen.csv'}",
}
CAUGHT = "caught"


def by_python(folder, name):
    """All that the package gives of this file."""
    with warnings.catch_warnings(action="error", category=FileWarning):
        try:
            if name == "plan.h5":
                with open_labelled(folder / name) as plan:
                    return repr(plan.to_dict())
            run = open_run(folder)
            if name.startswith("checkpoint"):
                run.finished = False
            run.verify_other_files()
            dataset = run.get(name.split("/")[0].removesuffix(".h5"), xarray.Dataset())
            with dataset:
                return repr([run.summary, run.deck, dataset.to_dict()])
        except (FileError, FileWarning) as error:
            return CAUGHT if name in str(error) else str(error)


def by_program(driftback, name):
    """What the command that reads this file makes of it."""
    path, table = f"out/{name}", driftback.folder / "exported.csv"
    table.unlink(missing_ok=True)
    if name in SAVED:
        words = ["check", driftback.write("saved.toml", SAVED[name])]
    elif name == "deck.toml":
        words = ["check", path]
    elif name in ("plan.h5", "predictions.csv"):
        words = ["compare", *[path + ":points_a" * (name == "plan.h5")] * 2, "--metrics", "w2"]
    elif name.startswith(("forward/", "encode/", "reverse/", "wgan/", "checkpoint/", "data_sample")):
        words = ["export", path, table.name]
    else:
        return None
    job = driftback.start(*words, errors="replace")
    output, errors = job.communicate(timeout=60)
    assert job.returncode in (0, 2), errors
    if job.returncode == 2 or "damaged" in errors:
        assert name in errors
        assert not table.exists()
        return CAUGHT
    # A deck's comments have the digest of the weights' metadata.
    return [line for line in output.splitlines() if line[:1] != "#"], table.exists() and table.read_text()


def test_each_of_500_flipped_bits_is_caught_or_changes_nothing(driftback):
    driftback.run(write_deck(driftback))
    driftback(
        "compare", "out/forward/0000.h5", "out/encode/0000.h5", "--metrics", "w2", "--plan", "out/plan.h5"
    )
    # The last stage's has no particles.
    driftback.run(RING, *FORWARD, "particles=300", "checkpoint.keep_last=true", out="other")
    shutil.copy(driftback.folder / "other/checkpoint/0000.h5", driftback.folder / "out/checkpoint")
    out, sound = driftback.folder / "out", driftback.contents()
    assert len(sound) == 28

    def results(name):
        return by_python(out, name), by_program(driftback, name)

    expected = {name: results(name) for name in sound}
    assert not [name for name, pair in expected.items() if CAUGHT in pair]
    rng = random.Random(1)
    caught = set()
    for name in itertools.islice(itertools.cycle(sorted(sound)), 500):
        damaged = bytearray(sound[name])
        place = rng.randrange(len(damaged))
        damaged[place] ^= 1 << rng.randrange(8)
        (out / name).write_bytes(damaged)
        for found, before in zip(results(name), expected[name], strict=True):
            assert found in (CAUGHT, before), f"byte {place} of {name}"
            caught |= {name} if found == CAUGHT else set()
        (out / name).write_bytes(sound[name])
    assert caught >= sound.keys() - {".driftback-files", "checkpoint/0000.h5"}


def flip_position(path, byte):
    with h5py.File(path) as file:
        start = file["position"].id.get_offset()
    flip(path, start + byte)


def test_checksums_are_as_documented_on_any_ranks_and_are_verified_by_block(driftback):
    driftback.run(RING, *FORWARD, "particles=600001", out="one")
    driftback.run(RING, *FORWARD, "particles=600001", ranks=3)
    path = driftback.folder / "out/forward/0000.h5"
    assert path.read_bytes() == (driftback.folder / "one/forward/0000.h5").read_bytes()
    with h5py.File(path) as file:
        values = file["position"][()].tobytes()
        sums = [f"{zlib.crc32(values[at : at + 2**22]):08x}" for at in range(0, len(values), 2**22)]
        assert file["position"].attrs["checksum"].decode().split() == ["crc32", "9600016", *sums]

    flip_position(path, 9_600_015)
    position = open_run(driftback.folder / "out").forward.position
    assert np.array_equal(position[0, :500_000], driftback.positions("one/forward/0000.h5")[:500_000])
    with pytest.raises(FileError, match=r"0000\.h5 is damaged"):
        position[0, -1, 0].item()
    errors = driftback("compare", "one/forward", "out/forward", "--metrics", "w2", status=2, ranks=2).stderr
    assert errors.count("out/forward/0000.h5 is damaged") == 1


def test_a_deck_and_the_report_name_a_damaged_snapshot(driftback):
    driftback.run(RING, *FORWARD, "particles=500", "forward.snapshots=3")
    flip_position(driftback.folder / "out/forward/0001.h5", 7)
    deck = driftback.write("t.toml", FROM_FILE + "path = 'out/forward/0001.h5'")
    assert "0001.h5 is damaged" in driftback("run", deck, status=2).stderr
    assert post(driftback, "report", "out").stderr.count("forward/0001.h5 is damaged") == 1
    assert "ensemble" in figures_in(driftback)
    assert "t = 0.5" not in (driftback.folder / "out/report.html").read_text()


def test_a_file_may_be_annotated_compressed_or_cut_down(driftback, compare):
    driftback.run(RING, *FORWARD, "particles=500")
    folder, original = driftback.folder, "out/forward/0000.h5"
    with xarray.open_dataset(folder / original) as snapshot:
        snapshot.to_netcdf(folder / "packed.h5", encoding={"position": {"zlib": True}})
        snapshot.isel(particle=slice(9)).to_netcdf(folder / "part.h5")
    with h5py.File(shutil.copy(folder / original, folder / "noted.h5"), "r+") as file:
        file.create_group("notes").attrs["by"] = "me"
    open_labelled(folder / "noted.h5").close()
    assert compare("packed.h5", "noted.h5", "--metrics", "w2")["w2"]["value"] == 0
    assert compare("part.h5", original, "--metrics", "w2")["rows"] == [9, 500]

    with h5py.File(folder / "packed.h5", "r+") as file:
        file["position"][0, :, 0] += 1
    assert "delete its attribute" in driftback("compare", "packed.h5", original, status=2).stderr
    with h5py.File(folder / "packed.h5", "r+") as file:
        del file["position"].attrs["checksum"]
    assert compare("packed.h5", original, "--metrics", "w2")["w2"]["value"] == pytest.approx(1)
