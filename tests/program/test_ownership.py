"""A run removes and replaces only what it wrote."""

import os
import re
import shutil
import signal

import h5py
import pytest
from everything import write_deck
from program import EXECUTABLE, INPUTS, RING, finish, wait_for
from test_reports import post
from test_restarts import LONG, RESUME, start
from test_stored import FINISHED

from driftback import open_run

SMALL = [RING, "particles=50", "forward.steps=4", "forward.snapshots=2", "reverse=", "measure="]
FAILING = [
    INPUTS / "ito.toml",
    "particles=50",
    "sde.drift=1e3*x^5",
    "forward.steps=9",
    "forward.method=euler",
]
OVERWRITE = ["--out", "out", "--overwrite"]


def place(driftback, name, kind):
    """Returns what will tell whether it is still there."""
    path, target = driftback.folder / "out" / name, driftback.folder / "mine" / name
    for file in (path, target):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
    if kind != "file":
        path.symlink_to(target)
    if kind == "dangling link":
        return lambda: path.is_symlink() and not target.exists()
    path.write_text("mine")
    return lambda: path.is_symlink() == (kind == "link") and path.read_text() == "mine"


@pytest.mark.parametrize("kind", ["file", "link", "dangling link"])
def test_foreign_files_survive_under_every_name_that_a_run_can_write(driftback, kind):
    deck = write_deck(driftback)
    driftback.run(deck, out="all")
    names = [name + end for name in driftback.contents("all") for end in ["", ".partial"]]
    driftback("run", *SMALL, "--out", "out")
    needed = [name for name in names if name.removesuffix(".partial") in driftback.contents()]

    # Beside a run that does not need their names.
    survivors = [place(driftback, name, kind) for name in [*names, "report.html"] if name not in needed]
    driftback("run", *SMALL, "seed=2", *OVERWRITE, ranks=2)
    assert set(open_run(driftback.folder / "out")) == {"forward", "forward_series"}
    driftback("run", *FAILING, *OVERWRITE, status=1)
    driftback("run", *FAILING, *RESUME, status=1)
    driftback("run", *SMALL, "checkpoint.keep_last=true", *OVERWRITE)
    driftback("run", *SMALL, *RESUME)
    assert all(survives() for survives in survivors)

    # In place of the run's own, and then as the only files.
    survivors += [place(driftback, name, kind) for name in [*needed, ".lock"]]
    for flags in (OVERWRITE, RESUME):
        assert "is in the way" in driftback("run", deck, *flags, status=2).stderr
    assert all(survives() for survives in survivors)


def test_any_one_name_that_it_needs_stops_a_run_before_it_changes_anything(driftback):
    deck = write_deck(driftback)
    driftback.run(deck)
    whole = driftback.contents()
    names = [name for name in whole if not name.startswith("checkpoint")]
    for name in [*names, "summary.json.partial", "forward/0001.h5.partial", ".lock"]:
        place(driftback, name, "file")
        assert f"out/{name} is in the way" in driftback("run", deck, *OVERWRITE, status=2).stderr
        assert driftback.contents() == whole | {name: b"mine"}
        path = driftback.folder / "out" / name
        path.write_bytes(whole[name]) if name in whole else path.unlink()


def test_overwrite_removes_all_of_a_run_and_its_report_even_in_a_copy_with_damage(driftback):
    driftback.run(write_deck(driftback), out="first")
    shutil.copytree(driftback.folder / "first", driftback.folder / "out")
    driftback("run", *SMALL, "--out", "clean")
    post(driftback, "report", "clean", "--out", "out/report.html")
    os.truncate(driftback.folder / "out/forward/0001.h5", 8000)
    driftback("run", *SMALL, *OVERWRITE)
    assert driftback.contents().keys() == driftback.contents("clean").keys()


def test_a_link_to_another_runs_snapshots_is_not_followed(driftback):
    for out in ["out", "twin"]:
        driftback("run", *SMALL, "--out", out)
    before = driftback.contents("twin")
    shutil.rmtree(driftback.folder / "out/forward")
    (driftback.folder / "out/forward").symlink_to("../twin/forward")
    assert "out/forward/0000.h5 is in the way" in driftback("run", *SMALL, *OVERWRITE, status=2).stderr
    driftback("run", *SMALL, "forward.snapshots=0", *OVERWRITE)
    assert driftback.contents("twin") == before


def test_a_link_to_an_empty_folder_is_written_through(driftback):
    for name in ["out", "scratch"]:
        (driftback.folder / name).mkdir()
    (driftback.folder / "out/forward").symlink_to("../scratch")
    for count in [3, 2]:
        driftback("run", *SMALL, f"forward.snapshots={count}", *OVERWRITE)
        assert len(driftback.contents("scratch")) == count
    shutil.copytree(driftback.folder / "out", driftback.folder / "copy", symlinks=True)
    driftback("run", *SMALL, "forward.snapshots=0", "--out", "copy", "--overwrite")
    assert len(driftback.contents("scratch")) == 2


def test_a_run_resumes_beside_what_its_user_has_annotated_or_moved(driftback):
    out = driftback.folder / "out"
    job = start(driftback, *LONG)
    assert wait_for((out / "forward/0000.h5").exists, job)
    job.send_signal(signal.SIGUSR1)
    finish(job, 75)
    with h5py.File(out / "forward/0000.h5", "r+") as file:
        file.attrs["note"] = "mine"
    (out / "checkpoint").symlink_to((out / "checkpoint").rename(driftback.folder / "scratch"))
    theirs = driftback.contents("scratch"), (out / "forward/0000.h5").read_bytes()
    assert "resuming from" in driftback("run", RING, *LONG, *RESUME, threads=2).stderr
    assert (driftback.contents("scratch"), (out / "forward/0000.h5").read_bytes()) == theirs


@pytest.mark.parametrize("name", sorted(path.name for path in FINISHED.iterdir()))
def test_a_folder_with_no_list_loses_only_what_its_deck_would_have_written(driftback, name):
    shutil.copytree(FINISHED / name, driftback.folder / "out")
    others = {"predictions.csv", "score.safetensors", "critic.safetensors", "bound_series.h5", "wgan/0007.h5"}
    others -= driftback.contents().keys()
    for other in others:
        (driftback.folder / "out" / other).parent.mkdir(exist_ok=True)
        shutil.copy(FINISHED / "walls/forward_series.h5", driftback.folder / "out" / other)
    driftback("run", *SMALL, "forward.snapshots=0", *OVERWRITE)
    assert driftback.contents().keys() - others == {
        ".driftback-files",
        "deck.toml",
        "forward_series.h5",
        "summary.json",
    }
    assert driftback.contents().keys() >= others


def test_an_edited_resolved_deck_runs_in_its_own_folder(driftback):
    driftback("run", *SMALL, "--out", "out")
    driftback.write(
        "out/deck.toml",
        re.sub("particles = 50", "particles = 20", driftback.contents()["deck.toml"].decode()),
    )
    assert "out/deck.toml is in the way" in driftback("run", *SMALL, *OVERWRITE, status=2).stderr
    assert driftback.run("out/deck.toml", "--overwrite")["forward"]["particles"] == 20


@pytest.mark.parametrize("name", ["new.csv", "new.csv.partial"])
def test_export_and_plans_replace_nothing(driftback, name):
    driftback("run", *SMALL, "--out", "out")
    survives, snapshot = place(driftback, name, "dangling link"), "out/forward/0000.h5"
    for words in (["export", snapshot], ["compare", snapshot, snapshot, "--metrics", "w2", "--plan"]):
        assert name in driftback(*words, "out/new.csv", status=2).stderr
    assert survives()


def test_a_resume_by_another_build_says_that_the_bits_may_differ(driftback, monkeypatch):
    for _ in range(2):
        job = start(driftback, *LONG)
        job.send_signal(signal.SIGUSR1)
        assert "bits" not in finish(job, 75).stderr
    other = driftback.folder / "other"
    other.write_bytes(EXECUTABLE.read_bytes() + b"rebuilt")
    other.chmod(0o755)
    monkeypatch.setattr("program.EXECUTABLE", other)
    summary = driftback.run(RING, *LONG, "--resume", threads=2)
    assert "The bits may differ" in driftback.last.stderr
    assert "The bits may differ" in summary["notes"][0]
    assert "notes" not in driftback.run(*SMALL, "--overwrite")
