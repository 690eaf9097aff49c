"""Runs the built program as a user does, in a folder of the test's own."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np

ROOT = Path(__file__).parents[2]
EXECUTABLE = Path(os.environ.get("DRIFTBACK", ROOT / "build/release/driftback")).resolve()
INPUTS = ROOT / "inputs"
RING = INPUTS / "ring.toml"
ENVIRONMENT = os.environ | {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMP_WAIT_POLICY": "passive",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_btl": "self,vader",  # shared memory, so that no network's set-up draws a warning
    # Open MPI 4 and then 5: more ranks than cores, and no banner when a rank's status is not 0.
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_orte_execute_quiet": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PRTE_MCA_prte_execute_quiet": "1",
}
Z_LIMIT = 4.5  # a true statement is beyond this once in 150,000 tries


class Program:
    def __init__(self, folder):
        self.folder = folder
        self.jobs = []

    def start(self, *arguments, ranks=None, threads=1, env=None, rank_env=None, **options):
        """`rank_env` is for the ranks and not for their launcher."""
        launcher = ["mpirun", "--bind-to", "none", "-n", ranks] if ranks else []
        if rank_env:
            launcher += ["env", *(f"{name}={value}" for name, value in rank_env.items())]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        job = subprocess.Popen(
            [str(word) for word in [*launcher, EXECUTABLE, *arguments]],
            cwd=self.folder,
            env=ENVIRONMENT | {"OMP_NUM_THREADS": str(threads)} | (env or {}),
            stdin=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
            **options,
        )
        self.jobs.append(job)
        return job

    def __call__(self, *arguments, status=0, **options):
        return finish(self.start(*arguments, **options), status)

    def run(self, deck, *arguments, out="out", **options):
        """Runs a deck to its end, and returns the summary."""
        self.last = self("run", deck, *arguments, "--out", out, **options)
        return self.summary(out)

    def summary(self, out="out"):
        def refuse(constant):
            raise ValueError(f"{constant} is not JSON")

        return json.loads((self.folder / out / "summary.json").read_text(), parse_constant=refuse)

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return name

    def positions(self, name):
        with h5py.File(self.folder / name) as file:
            return file["position"][0]

    def contents(self, out="out"):
        """Every file of a run's folder, by its name within it."""
        top = self.folder / out
        return {str(path.relative_to(top)): path.read_bytes() for path in top.rglob("*") if path.is_file()}

    def kill_jobs(self):
        for job in self.jobs:
            if job.poll() is None:
                kill(job)


def finish(job, status=0):
    output, errors = job.communicate(timeout=300)
    assert job.returncode == status, errors
    return subprocess.CompletedProcess(job.args, status, output, errors)


def processes_of(job):
    """The job's process and its ranks, which share its session."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            state, _, _, session = (entry / "stat").read_text().rpartition(")")[2].split()[:4]
            if int(session) == job.pid and state != "Z":
                found.append(int(entry.name))
    return found


def kill(job):
    while pids := processes_of(job):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.005)
    job.communicate()


def wait_for(condition, job):
    """Returns whether the condition came true before the job ended."""
    deadline = time.monotonic() + 120
    while True:
        with contextlib.suppress(FileNotFoundError):  # the job may remove a folder that is being listed
            if condition():
                return True
        if job.poll() is not None:
            return False
        assert time.monotonic() < deadline
        time.sleep(0.0005)


def results(summary):
    """A summary without its timings."""
    return {
        name: {key: value for key, value in stage.items() if key != "seconds"}
        if isinstance(stage, dict)
        else stage
        for name, stage in summary.items()
    }


def assert_within_errors(stage, key, expected):
    assert np.all(np.abs(np.subtract(stage[key], expected)) <= Z_LIMIT * np.array(stage[f"{key}_stderr"]))


def assert_estimate(estimate, expected):
    assert abs(estimate["value"] - expected) <= Z_LIMIT * estimate["stderr"]


def excess(distance):
    """How many combined errors a distance stands above its floor."""
    return (distance["value"] - distance["floor"]) / np.hypot(distance["stderr"], distance["floor_stderr"])
