"""A call that fails on one rank alone ends the job, and costs no more than the work since the checkpoint."""

import shutil

import pytest
from program import EXECUTABLE, RING, wait_for
from test_stored import (
    FINISHED,
    MOVED,
    RESUME,
    STOPPED,
    STOPS,
    TOLERANCES,
    assert_close,
    progress_in,
    read_json,
)

EACH_STAGE = [
    pytest.param("ensemble-forward", marks=pytest.mark.stack),
    pytest.param("plane-backward", marks=pytest.mark.stack),
    "score-train",
    "score-encode",
    "ensemble-reverse",
    "wgan-wgan",
    "ensemble-measure",
    "score-bound",
    "cnp-cnp",
]


def fail(driftback, arguments, call, after, skip=0, rank=1):
    """Returns what the job said. See tests/support/faults.cpp."""
    fault = {"FAULT": call, "FAULT_AFTER": after, "FAULT_SKIP": skip, "FAULT_RANK": rank}
    preload = {"LD_PRELOAD": str(EXECUTABLE.parent / "tests/libfaults.so")}
    job = driftback.start("run", *arguments, ranks=2, rank_env=fault | preload)
    errors = job.communicate(timeout=120)[1]
    assert job.returncode == 1, errors
    return errors


@pytest.mark.parametrize("name", EACH_STAGE)
def test_the_job_ends_and_goes_on_from_its_last_checkpoint(driftback, name):
    run, out = name.partition("-")[0], driftback.folder / "out"
    shutil.copytree(STOPPED / name, out)
    deck = [out / "deck.toml", *MOVED.get(run, [])]
    often = [*deck, "checkpoint.every=1e-9", *RESUME]
    last = max((out / "checkpoint").iterdir())
    before = last.read_bytes()

    for call, rank in [("write", 0), ("sync", 1), ("close", 1)]:  # the second rank may have no rows to write
        errors = fail(driftback, often, call, after=last, rank=rank)
        assert errors.count("error: cannot write out/") == 1
        assert "Input/output error" in errors
        assert last.read_bytes() == before
        assert not list(out.rglob("*.partial*"))

    following = last.with_stem(f"{int(last.stem) + 1:04}")
    assert "error: out of memory" in fail(driftback, often, "allocation", after=following, skip=20)
    assert progress_in(out)["stage"] == STOPS[name][0]

    summary = driftback.run(*deck, "--resume", ranks=2)
    assert "resuming from" in driftback.last.stderr
    assert "damaged" not in driftback.last.stderr
    assert_close(summary, read_json(FINISHED / run / "summary.json"), TOLERANCES[run])


def test_a_rank_that_cannot_open_a_snapshot_ends_the_job(driftback):
    errors = fail(driftback, [RING, "particles=1000", "--out", "out"], "open", after=driftback.folder)
    assert errors.count("error: cannot write out/data_sample.h5") == 1


@pytest.mark.stack
def test_mpi_makes_no_files_beside_ours(driftback):
    job = driftback.start(
        "run", RING, "particles=2e6", "forward.steps=4", "reverse=", "measure=", *RESUME, ranks=2
    )
    seen = set()
    wait_for(
        lambda: seen.update(path.name.partition(".")[2] for path in driftback.folder.glob("out/forward/*")),
        job,
    )
    assert job.returncode == 0
    assert seen == {"h5", "h5.partial"}
