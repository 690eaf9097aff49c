"""Stopping, killing and damaging a run, and resuming it."""

import os
import random
import re
import resource
import shutil
import signal
import subprocess
import time

import h5py
import pytest
from program import RING, ROOT, finish, kill, processes_of, results, wait_for

KILLS = int(os.environ.get("DRIFTBACK_KILLS", "8"))
# Long enough to be caught in the act.
LONG = ["particles=3e5", "forward.snapshots=3", "reverse.snapshots=3", "measure=", "reverse.start=forward"]
OFTEN = "checkpoint.every=0.05"
RESUME = ["--out", "out", "--resume"]


def checkpoints(driftback, pattern="*.h5"):
    return sorted((driftback.folder / "out/checkpoint").glob(pattern))


def start(driftback, *overrides, deck=RING, **options):
    """Returns once the run is under way."""
    job = driftback.start("run", deck, *overrides, *RESUME, **options)
    assert " thread" in "".join(iter_lines(job, " thread"))
    return job


def iter_lines(job, until):
    for line in job.stderr:
        yield line
        if until in line:
            return


def stop(driftback, *overrides, **options):
    """Leaves two checkpoints of a run that is under way. Returns them, the older first."""
    before = checkpoints(driftback)
    job = start(driftback, *overrides, OFTEN, **options)
    assert wait_for(lambda: checkpoints(driftback) != before, job)
    job.send_signal(signal.SIGUSR1)
    finish(job, 75)
    return checkpoints(driftback)


def assert_same_run(driftback, reference):
    assert results(driftback.summary()) == results(driftback.summary(reference))
    ours, theirs = driftback.contents(), driftback.contents(reference)
    assert sorted(ours) == sorted(theirs)
    # The list has the checksum of the summary, which has the timings.
    assert {name for name in ours if ours[name] != theirs[name]} <= {"summary.json", ".driftback-files"}


def test_absorption_and_path_observables_keep_their_bits_across_stops_and_layouts(driftback):
    deck = ROOT / "inputs/heston.toml"
    overrides = ["particles=200003", "forward.method=heun", "forward.tolerance=0.3", "forward.snapshots=3"]
    overrides += ["forward.pilot=2e4"]  # long enough to be stopped in
    overrides += [
        "domain={lower=[80, -inf], upper=[120, 1], boundary=[['absorbing', 'reflecting'], 'reflecting']}"
    ]
    overrides += ["forward.observables.top=running_max(S)", "forward.records=501", OFTEN]
    driftback.run(deck, *overrides, out="unbroken", ranks=5)
    with h5py.File(stop(driftback, *overrides, deck=deck, ranks=3)[-1]) as file:
        assert '\\"pilot\\"' in file["manifest"][:].tobytes().decode()
    job = start(driftback, *overrides, deck=deck, threads=2)
    assert wait_for((driftback.folder / "out/forward/0001.h5").exists, job)
    job.send_signal(signal.SIGUSR1)
    finish(job, 75)
    driftback("run", deck, *overrides, *RESUME, ranks=2)
    assert_same_run(driftback, "unbroken")


def test_files_that_a_killed_job_with_no_list_had_open_are_removed(driftback):
    small = ["particles=100", "measure=", "reverse="]
    driftback.run(RING, *small, out="whole")
    (driftback.folder / "out/checkpoint").mkdir(parents=True)
    shutil.copy(driftback.folder / "whole/deck.toml", driftback.folder / "out")
    for name in ["checkpoint/0017.h5.partial.data.1", "forward_series.h5.partial.metadata.0"]:
        driftback.write(f"out/{name}", "")
    driftback.run(RING, *small, "--resume")
    assert_same_run(driftback, "whole")


def test_killed_at_any_moment_it_ends_with_the_same_bits(driftback):
    overrides = ["particles=200003", "forward.steps=2000", "reverse.steps=600", "checkpoint.every=0.02"]
    overrides += ["measure.points=300", "measure.repeats=4"]
    driftback.run(RING, *overrides, out="unbroken")
    rng = random.Random(1)
    folder = driftback.folder / "out"
    kills = in_a_write = ranks = 0
    while kills < KILLS or in_a_write == 0:
        assert kills < 10 * KILLS
        ranks = rng.choice([count for count in (1, 2, 3, 5) if count != ranks])
        job = start(driftback, *overrides, ranks=ranks, threads=rng.choice([1, 2]))
        time.sleep(rng.uniform(0, 0.7))
        if kills % 2 == 0:
            wait_for(lambda: any(folder.glob("*/*.partial")), job)
        kill(job)
        if (folder / "summary.json").exists():
            driftback("run", RING, *overrides, *RESUME)
            assert_same_run(driftback, "unbroken")
            shutil.rmtree(folder)
            continue
        kills += 1
        in_a_write += any(folder.glob("*/*.partial"))
    driftback("run", RING, *overrides, *RESUME, ranks=2)
    assert_same_run(driftback, "unbroken")


@pytest.mark.stack
@pytest.mark.parametrize(
    ("request_", "ranks"), [(signal.SIGUSR1, 3), (signal.SIGTERM, None), (signal.SIGINT, None)], ids=str
)
def test_a_signal_leaves_a_checkpoint(driftback, request_, ranks):
    driftback.run(RING, *LONG, out="unbroken", threads=2)
    job = start(driftback, *LONG, ranks=ranks)
    assert wait_for((driftback.folder / "out/reverse/0000.h5").exists, job)
    job.send_signal(request_)
    assert finish(job, 75).stderr.count("--resume") == 1
    assert "resuming from" in driftback("run", RING, *LONG, *RESUME, ranks=2).stderr
    assert_same_run(driftback, "unbroken")


def test_a_stop_during_the_measures_keeps_those_that_are_done(driftback):
    overrides = ["particles=2e4", "forward=", "reverse.steps=50", "measure.metrics=[gelbrich,w2]"]
    driftback.run(RING, *overrides, out="unbroken", ranks=2)
    job = start(driftback, *overrides, ranks=2)
    list(iter_lines(job, "reverse  100%"))
    time.sleep(0.3)
    job.send_signal(signal.SIGUSR1)
    finish(job, 75)
    assert "reverse" not in driftback("run", RING, *overrides, *RESUME, threads=2).stderr
    assert_same_run(driftback, "unbroken")


def test_a_walltime_stops_a_run_that_would_take_days(driftback):
    overrides = ["particles=2e7", "forward.steps=1e7", "forward.snapshots=0"]
    driftback("run", RING, *overrides, *RESUME, "--max-walltime", "0:00:03", status=75, ranks=2)
    assert len(checkpoints(driftback)) == 1


def test_two_are_kept_and_then_none_unless_asked(driftback):
    first, second = stop(driftback, *LONG), stop(driftback, *LONG)
    assert len(second) == 2
    assert second[0] > first[1]
    summary = driftback.run(RING, *LONG, "checkpoint.keep_last=true", "--resume", threads=2)
    (last,) = checkpoints(driftback)
    with h5py.File(last) as file:
        assert file["generated_position"][0].mean(axis=0) == pytest.approx(summary["reverse"]["mean"])


def test_a_kill_just_after_the_summary_is_tidied_up(driftback):
    path = stop(driftback, *LONG)[0]
    leftover, listed = path.read_bytes(), driftback.contents()[".driftback-files"].decode()
    driftback.run(RING, *LONG, "--resume", threads=2)
    finished = driftback.contents()
    path.parent.mkdir()
    path.write_bytes(leftover)
    line = re.search(f".* checkpoint/{path.name}\n", listed)[0]
    driftback.write("out/.driftback-files", finished[".driftback-files"].decode() + line)
    driftback.write("out/.lock", "")
    driftback("run", RING, *LONG, *RESUME)
    assert driftback.contents() == finished


def truncate(path):
    os.truncate(path, path.stat().st_size - 1000)


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)


def flip_in(name):
    def damage(path):
        with h5py.File(path) as file:
            offset = file[name].id.get_offset() + 200
        flip(path, offset)

    return damage


@pytest.mark.parametrize(
    "damage",
    [truncate, flip_in("forward_position"), flip_in("manifest"), lambda path: flip(path, 60)],
    ids=["truncated", "position", "manifest", "header"],
)
def test_a_damaged_checkpoint_is_passed_over_and_none_is_ever_deleted(driftback, damage):
    overrides = ["particles=1e5", "forward.steps=5000", "reverse=", "measure=", OFTEN]
    driftback.run(RING, *overrides, out="unbroken", threads=2)
    older, newer = stop(driftback, *overrides)
    sound = older.read_bytes()
    damage(older)
    damage(newer)
    before = driftback.contents()
    assert "every checkpoint" in driftback("run", RING, *overrides, *RESUME, status=2, ranks=2).stderr
    assert driftback.contents() == before

    older.write_bytes(sound)
    errors = driftback("run", RING, *overrides, *RESUME, ranks=2).stderr
    assert re.search(
        rf"passing over \S+{newer.name}, which is damaged.*\nresuming from \S+{older.name}", errors
    )
    assert_same_run(driftback, "unbroken")


def test_a_newer_format_is_refused(driftback):
    with h5py.File(stop(driftback, *LONG)[-1], "r+") as file:
        file.attrs.modify("format", 4)
    assert "format version 4" in driftback("run", RING, *LONG, *RESUME, status=2).stderr


def test_only_output_and_later_stages_may_change(driftback):
    for name in ["table.toml", "moons.csv"]:
        shutil.copy(ROOT / "inputs" / name, driftback.folder)
    overrides = ["particles=1e5", "forward.steps=5000", "reverse.steps=3", "measure="]
    stop(driftback, *overrides, deck="table.toml")
    before = driftback.contents()

    def refusal(*changes):
        return driftback("run", "table.toml", *overrides, *changes, *RESUME, status=2).stderr

    assert "seed was 1 and is now 2" in refusal("seed=2")
    assert "forward.steps was 5000 and is now 4000" in refusal("forward.steps=4000")
    assert "[forward] was removed" in refusal("forward=")
    (driftback.folder / "moons.csv").rename(driftback.folder / "moved.csv")
    driftback.write("moons.csv", (driftback.folder / "moved.csv").read_text() + "upper,1,1\n")
    assert "moons.csv (data.path) have changed" in refusal()
    assert driftback.contents() == before

    overrides += ["data.path=moved.csv", "reverse.steps=5", "reverse.start=forward", "output.particles=10"]
    resumed = driftback.run("table.toml", *overrides, "--resume", threads=2)
    assert results(resumed) == results(driftback.run("table.toml", *overrides, out="unbroken", threads=2))
    assert "reverse.steps was 5" in refusal("reverse.steps=6")


def test_a_live_run_keeps_its_folder_and_a_killed_one_does_not(driftback):
    overrides = ["particles=1e4", "forward.steps=1e7", "forward.snapshots=0"]
    job = start(driftback, *overrides)
    for flag in ["--resume", "--overwrite"]:
        assert "in use" in driftback("run", RING, *overrides, "--out", "out", flag, status=2, ranks=2).stderr
    kill(job)
    assert stop(driftback, *overrides)


def test_the_death_of_one_rank_ends_the_job(driftback):
    job = start(driftback, "particles=1e4", "forward.steps=1e7", ranks=3)
    os.kill(max(set(processes_of(job)) - {job.pid}), signal.SIGKILL)
    job.communicate(timeout=120)
    assert job.returncode != 0


def test_a_limit_on_file_size_leaves_the_last_checkpoint_whole(driftback):
    overrides = ["particles=1e6", "forward.snapshots=0", "reverse=", "measure="]
    before = {path: path.read_bytes() for path in stop(driftback, *overrides)}
    errors = driftback(
        *["run", RING, *overrides, OFTEN, *RESUME],
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**7, 10**7)),
    ).stderr
    assert re.search(r"cannot write out/checkpoint/\d+.h5.*File too large", errors)
    assert {path: path.read_bytes() for path in checkpoints(driftback, "*")} == before


@pytest.fixture
def small_disk(driftback):
    folder = driftback.folder / "out"
    folder.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=20m", "tmpfs", folder], capture_output=True
    ).returncode:
        pytest.skip("mounting a small file system needs root")
    yield folder
    driftback.kill_jobs()
    subprocess.run(["umount", folder], check=True)


def test_a_full_disk_is_one_clear_error_and_the_run_goes_on_afterwards(driftback, small_disk):
    errors = driftback("run", RING, *RESUME, status=2, ranks=3).stderr
    assert "output.particles = 1000000 makes 162 MB of output" in errors

    overrides = [*LONG, "output.particles=1000", OFTEN]
    driftback.run(RING, *overrides, out="unbroken", threads=2)
    stop(driftback, *overrides)
    (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - 10**6))
    errors = driftback("run", RING, *overrides, *RESUME, status=1, ranks=3).stderr
    assert errors.count("No space left on device") == 1
    grid = ["forward=", "reverse=", "measure=", "score=", "fokker_planck.cells=1000", "--out", "out/grid"]
    assert "fokker_planck.cells make" in driftback("run", RING, *grid, status=2).stderr
    (small_disk / "filler").unlink()
    assert "resuming from" in driftback("run", RING, *overrides, *RESUME, ranks=2).stderr
    assert_same_run(driftback, "unbroken")


def test_an_unwritable_folder_is_one_clear_error(driftback):
    driftback.write("file", "")
    assert (
        driftback("run", RING, "--out", "file/out", status=1, ranks=3).stderr.count("cannot write file/out")
        == 1
    )
