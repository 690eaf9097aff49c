"""The scripts of jobs/ under a real Slurm."""

import os
import shutil
import subprocess
import tempfile
import time

import pytest
from program import ENVIRONMENT, EXECUTABLE, RING, ROOT, finish, results

pytestmark = [
    pytest.mark.skipif(
        os.geteuid() != 0 or not shutil.which("slurmctld", path="/usr/sbin"),
        reason="needs root and `tools/setup slurm`",
    ),
    pytest.mark.xdist_group("slurm"),
]


@pytest.fixture(scope="module")
def slurm():
    """Runs one of Slurm's commands."""
    with tempfile.TemporaryDirectory() as folder:
        environment = ENVIRONMENT | {
            "SLURM_CONF": f"{folder}/slurm.conf",
            "PATH": f"{EXECUTABLE.parent}:{ROOT / 'jobs'}:{os.environ['PATH']}",
            "OMPI_MCA_hwloc_base_binding_policy": "none",
        }

        def command(*words, cwd=None):
            options = {"cwd": cwd, "env": environment, "check": True, "text": True, "stdout": subprocess.PIPE}
            return subprocess.run(list(map(str, words)), **options).stdout.strip()

        try:
            subprocess.run([ROOT / "tools/slurm", "start", folder], check=True)
            yield command
        finally:
            subprocess.run([ROOT / "tools/slurm", "stop", folder], check=True)


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def log_of(driftback):
    return "".join(path.read_text() for path in driftback.folder.glob("slurm-*.out"))


def test_a_job_with_too_short_a_limit_requeues_itself(driftback, slurm):
    overrides = ["particles=2e4", "reverse=", "measure="]
    trials = [driftback.run(RING, *overrides, "forward.steps=1e4", out=f"pace{k}") for k in range(5)]
    pace = min(trial["forward"]["seconds"] for trial in trials) / 1e4
    overrides.append(f"forward.steps={round(75 / pace)}")
    unbroken = driftback.start("run", RING, *overrides, "--out", "unbroken")
    script = ["--ntasks=2", "--time=1", ROOT / "jobs/cpu.sbatch"]
    slurm("sbatch", *script, RING, *overrides, "--out", "out", cwd=driftback.folder)
    finish(unbroken)
    wait_until(lambda: slurm("squeue", "--noheader") == "")
    assert "resuming from" in log_of(driftback)
    assert results(driftback.summary()) == results(driftback.summary("unbroken"))


def test_the_signal_is_forwarded_and_a_cancelled_job_stays_cancelled(driftback, slurm):
    script = ["--gres=none", "--ntasks-per-node=2", "--cpus-per-task=1", ROOT / "jobs/gpu.sbatch"]
    job = slurm("sbatch", "--parsable", *script, RING, "forward.steps=1e7", cwd=driftback.folder)
    wait_until(lambda: "particles in" in log_of(driftback))
    slurm("scancel", "--batch", "--signal=USR1", job)
    wait_until(lambda: log_of(driftback).count("particles in") == 2)
    assert "resuming from" in log_of(driftback)
    slurm("scancel", job)
    wait_until(lambda: slurm("squeue", "--noheader") == "")
    assert "JobState=CANCELLED" in slurm("scontrol", "show", "job", job)


def test_a_job_on_one_node_has_a_temporary_folder_of_its_own(driftback, slurm):
    probe = 'sh -c \'test -d "$TMPDIR" && echo "$TMPDIR" >> folders\''
    for _ in range(2):
        slurm("sbatch", "--wrap", f"exec driftback-job {probe}", cwd=driftback.folder)
    wait_until(lambda: slurm("squeue", "--noheader") == "")
    folders = set((driftback.folder / "folders").read_text().splitlines())
    assert len(folders) == 2
    assert not any(map(os.path.exists, folders))


def test_an_array_job_sweeps_an_override(driftback, slurm):
    deck = driftback.write("d.toml", "particles=100\n[data]\nkind='point'\nat=0\n[sde]\nkind='vp'\n[forward]")
    script = ["--array=0-2", "--ntasks=2", ROOT / "jobs/sweep.sbatch"]
    slurm("sbatch", *script, deck, "forward.steps", 10, 20, 40, cwd=driftback.folder)
    wait_until(lambda: slurm("squeue", "--noheader") == "")
    for steps in [10, 20, 40]:
        assert driftback.summary(f"runs/d_forward.steps={steps}")["forward"]["steps"] == steps
