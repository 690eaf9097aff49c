"""The scripts of jobs/ under a real Slurm, and with stand-ins for what one node cannot show."""

import os
import shutil
import subprocess
import tempfile
import time

import pytest
from program import ENVIRONMENT, EXECUTABLE, RING, ROOT, finish, results

pytestmark = pytest.mark.xdist_group("slurm")


@pytest.fixture(scope="module")
def slurm():
    """Runs one of Slurm's commands."""
    if os.geteuid() != 0 or not shutil.which("slurmctld", path="/usr/sbin"):
        pytest.skip("needs root and `tools/setup slurm`")
    with tempfile.TemporaryDirectory() as folder:
        environment = ENVIRONMENT | {
            "SLURM_CONF": f"{folder}/slurm.conf",
            "PATH": f"{EXECUTABLE.parent}:{ROOT / 'jobs'}:{os.environ['PATH']}",
            "OMPI_MCA_hwloc_base_binding_policy": "none",
        }

        def command(*words, cwd=None, **variables):
            options = {"cwd": cwd, "check": True, "text": True, "stdout": subprocess.PIPE}
            return subprocess.run(
                list(map(str, words)), env=environment | variables, **options
            ).stdout.strip()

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


def job_with_stand_ins(folder, launcher, *words, **variables):
    """driftback-job on what it takes for four nodes."""
    commands = {"mpirun": launcher, "srun": launcher, "squeue": "echo 59:30", "scontrol": 'echo "$*"'}
    for name, body in commands.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    job = {"PATH": f"{folder}:{os.environ['PATH']}", "SLURM_JOB_ID": "7", "SLURM_TASKS_PER_NODE": "4(x3),2"}
    command = [ROOT / "jobs/driftback-job", *words]
    return subprocess.run(command, env=job | variables, text=True, stdout=subprocess.PIPE, timeout=60)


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


@pytest.mark.parametrize("launcher", ["mpirun", "srun"])
def test_the_signal_is_forwarded_and_a_cancelled_job_stays_cancelled(driftback, slurm, launcher):
    script = ["--gres=none", "--ntasks-per-node=2", "--cpus-per-task=1", ROOT / "jobs/gpu.sbatch"]
    plugin = "pmix" if "Open MPI" in slurm("mpirun", "--version") else "pmi2"
    options = {"cwd": driftback.folder, "DRIFTBACK_LAUNCHER": launcher, "SLURM_MPI_TYPE": plugin}
    job = slurm("sbatch", "--parsable", *script, RING, "forward.steps=1e7", **options)
    wait_until(lambda: "particles in" in log_of(driftback))
    assert "2 ranks" in log_of(driftback)
    slurm("scancel", "--batch", "--signal=USR1", job)
    wait_until(lambda: "Restarts=1" in slurm("scontrol", "show", "job", job))
    wait_until(lambda: log_of(driftback).count("particles in") == 2)
    assert "resuming from" in log_of(driftback)
    slurm("scancel", job)
    wait_until(lambda: slurm("squeue", "--noheader") == "")
    assert "JobState=CANCELLED" in slurm("scontrol", "show", "job", job)


@pytest.mark.parametrize(
    ("words", "variables", "expected"),
    [
        ("run", {}, "mpirun -n 14"),
        ("run", {"SLURM_CPUS_PER_TASK": "8"}, "mpirun --bind-to none -n 14"),
        (
            "run",
            {"SLURM_CPUS_PER_TASK": "8", "DRIFTBACK_LAUNCHER": "mpirun --bind-to numa"},
            "mpirun --bind-to numa -n 14",
        ),
        (
            "run",
            {"SLURM_CPUS_PER_TASK": "8", "DRIFTBACK_LAUNCHER": "srun --mpi=pmi2"},
            "srun --mpi=pmi2 --kill-on-bad-exit --cpus-per-task=8 -n 14",
        ),
        ("mpirun --quiet driftback run", {}, "mpirun --quiet"),
        ("srun -n 3 driftback run", {}, "srun -n 3"),
    ],
)
def test_the_launcher_is_given_the_job(tmp_path, words, variables, expected):
    result = job_with_stand_ins(tmp_path, 'echo "${0##*/} $*"', *words.split(), "a.toml", **variables)
    assert result.stdout == f"{expected} driftback run a.toml --resume --max-walltime 0:59:30\n"


@pytest.mark.parametrize(
    ("status", "requeued"), [(75, True), (138, True), (10, True), (1, False), (0, False)]
)
def test_a_signal_that_comes_before_the_ranks_are_ready_requeues_too(tmp_path, status, requeued):
    launcher = f"trap 'exit {status}' USR1; for _ in $(seq 50); do kill -USR1 $PPID; sleep 0.1; done"
    result = job_with_stand_ins(tmp_path, launcher, "run", "a.toml")
    assert (result.returncode, result.stdout) == ((75, "requeue 7\n") if requeued else (status, ""))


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
