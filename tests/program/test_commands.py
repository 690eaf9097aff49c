"""Statuses, messages, and the care taken of a run's folder."""

import os
import pty
import re

import pytest
from program import RING, finish

TINY = ["particles=10", "measure=", "forward.steps=4", "reverse.steps=4"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["reverse.stpes=5"], "the nearest is 'reverse.steps'"),
        (["particles=1e14"], "of memory"),
        (["data={kind='file', path='absent.csv'}"], "absent.csv"),
        (["--resume", "--overwrite"], "excludes"),
        (["--max-walltime", "30"], "H:MM:SS"),
        (["--fast"], "--fast"),
    ],
)
def test_bad_input_is_said_once_and_creates_nothing(driftback, arguments, cause):
    result = driftback("run", RING, *arguments, status=2, ranks=3)
    assert result.stderr.count("error:") == 1
    assert cause in result.stderr
    assert result.stdout == ""
    assert list(driftback.folder.iterdir()) == []


def test_divergence_names_the_step_and_a_particle(driftback):
    # Each step multiplies x by 1 - 2e6 / 2 / 100, so float32 overflows in the tenth.
    overrides = ["sde.beta_min=2e6", "sde.beta_max=2e6", "forward.steps=100", "precision=float32"]
    errors = driftback("run", RING, "particles=2000", *overrides, "--out", "out", status=1, ranks=3).stderr
    assert len(re.findall(r"forward: particle \d+ became NaN or infinite in step 10 of 100", errors)) == 1
    assert "summary.json" not in driftback.contents()


def test_a_used_folder_is_refused_and_overwrite_removes_only_the_runs_files(driftback):
    driftback.run(RING, *TINY)
    driftback.write("out/notes.txt", "mine")
    driftback.write("out/forward/plot.png", "mine")
    before = driftback.contents()
    assert "--overwrite" in driftback("run", RING, *TINY, "--out", "out", status=2).stderr
    driftback("run", RING, "particles=0", "--out", "out", "--overwrite", status=2)
    assert "nothing to do" in driftback("run", RING, *TINY, "--out", "out", "--resume").stdout
    from_itself = f"data={{kind='file', path='{driftback.folder}/out/reverse/0004.h5'}}"
    assert (
        "would remove" in driftback("run", RING, from_itself, "--out", "out", "--overwrite", status=2).stderr
    )
    assert driftback.contents() == before

    driftback.run(RING, *TINY, "forward=", "reverse.snapshots=1", "--overwrite")
    assert set(driftback.contents()) == {
        ".driftback-files",
        "data_sample.h5",
        "deck.toml",
        "summary.json",
        "reverse/0000.h5",
        "reverse_series.h5",
        "notes.txt",
        "forward/plot.png",
    }


@pytest.mark.parametrize("flag", ["--overwrite", "--resume"])
def test_a_users_own_deck_toml_is_never_replaced(driftback, flag):
    driftback.write("deck.toml", RING.read_text())
    assert "in the way" in driftback("run", "deck.toml", *TINY, "--out", ".", flag, status=2).stderr
    assert driftback.contents(".") == {"deck.toml": RING.read_bytes()}


def test_check_gives_the_needs_of_a_job_too_large_for_this_machine(driftback):
    output = driftback("check", RING, "particles=1e12", "--ranks", "1000").stdout
    assert "each of 1000 ranks (16 GB for its particles)" in output
    assert "160 TB of snapshots and summary, 48 TB of checkpoints" in output
    assert "1e+15 particle-steps forward" in output
    assert list(driftback.folder.iterdir()) == []


def test_a_launcher_that_does_not_fit_the_mpi_is_named(driftback):
    driftback.run(RING, *TINY, env={"SLURM_STEP_NUM_TASKS": "4"})
    assert "the launcher started 4 tasks, but MPI sees this one alone" in driftback.last.stderr
    driftback.run(RING, *TINY, "--overwrite", ranks=2, env={"SLURM_STEP_NUM_TASKS": "4"})
    assert "warning" not in driftback.last.stderr


def test_info_names_the_libraries_once(driftback):
    output = driftback("info", ranks=2).stdout
    assert [output.count(word) for word in ["commit", "back end", "Kokkos", "HDF5", "PETSc"]] == [1] * 5


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_terminal_gets_a_bar(driftback, ranks):
    ours, theirs = pty.openpty()
    job = driftback.start("run", RING, "particles=6e5", "forward=", "measure=", ranks=ranks, stderr=theirs)
    finish(job)
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    assert re.search(r"reverse \[#*\.+\] +\d+% +\S+ particle-steps/s +\S+ s left\r", shown)
