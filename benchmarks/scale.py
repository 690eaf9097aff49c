"""Measures what a large job costs: peak memory, the time of a checkpoint and of a stop, and communication."""

import argparse
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build/release"
RUN = [str(BUILD / "driftback"), "run", str(BUILD.parents[1] / "inputs/ring.toml")]
MPIRUN = ["mpirun", "-n", "2"]
# Runs its arguments, and prints their peak resident memory in kibibytes.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, close_fds=False);"
    "print('peak', resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def output_of(command: list[str]) -> str:
    result = subprocess.run(command, check=True, capture_output=True, text=True)
    return result.stdout + result.stderr


def peak_memory(out: Path) -> None:
    overrides = [
        "particles=1e8",
        "forward.steps=4",
        "reverse.steps=40",
        "forward.snapshots=1",
        "reverse.snapshots=1",
    ]
    output = output_of(
        [*MPIRUN, sys.executable, "-c", PEAK, *RUN, *overrides, "--out", str(out), "--overwrite"]
    )
    peak = sum(1024 * int(size) for size in re.findall(r"peak (\d+)", output))
    print(f"1e8 particles on two ranks: {peak / 1e9:.2f} GB; the target is {1.2 * 1.6 + 2 * 0.3:.2f} GB")


def plain_file_seconds(path: Path, size: int) -> float:
    piece = bytearray(os.urandom(1 << 22))
    start = time.perf_counter()
    with path.open("wb", buffering=0) as file:
        for _ in range(size // len(piece)):
            file.write(piece)
        os.fsync(file.fileno())
    with path.open("rb", buffering=0) as file:
        while file.readinto(piece):
            pass
    seconds = time.perf_counter() - start
    path.unlink()
    return seconds


def stop_once(command: list[str]) -> tuple[float, float]:
    """Stops a run. Returns the seconds from the signal to the end, and those of the checkpoint."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
        assert job.stderr is not None
        next(line for line in job.stderr if " left" in line)
        start = time.perf_counter()
        job.send_signal(signal.SIGUSR1)
        written = re.findall(r"wrote .* in ([\d.]+) s", job.stderr.read())
    return time.perf_counter() - start, float(written[0])


def checkpoint_time(out: Path) -> None:
    command = [*RUN, "particles=1e8", "forward.snapshots=0", "--out", str(out), "--overwrite"]
    for name, launcher in [("one rank", []), ("two ranks", MPIRUN)]:
        rounds = [
            (*stop_once(launcher + command), plain_file_seconds(out / "plain", 16 * 10**8)) for _ in range(3)
        ]
        stop, ours, plain = (statistics.median(column) for column in zip(*rounds, strict=True))
        print(
            f"checkpoint of 1.6 GB on {name}: {ours:.2f} s, {ours / plain:.2f} times a plain file's "
            f"{plain:.2f} s (the target is 2); {stop:.2f} s from the signal to the exit"
        )


def communication() -> None:
    # Another MPI than Open MPI ignores these.
    tcp = ["env", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,tcp", "OMPI_MCA_btl_tcp_if_include=lo"]
    for name, options in [("shared memory", []), ("TCP on loopback", tcp)]:
        microseconds = output_of([*options, *MPIRUN, str(BUILD / "benchmarks/meeting_benchmark")]).strip()
        print(f"one reduction between two ranks over {name}: {microseconds} microseconds")


def huge_run(out: Path) -> None:
    overrides = [
        "particles=1.2e9",
        "precision=float32",
        "forward.steps=12",
        "forward.snapshots=1",
        "reverse=",
    ]
    command = [*RUN, *overrides, "measure=", "output.particles=1000", "--out", str(out)]

    def digest(whole_command: list[str]) -> str:
        output_of(whole_command)
        return str(json.loads((out / "summary.json").read_text())["forward"]["digest"])

    unbroken = digest([*command, "--overwrite"])
    stop, ours = stop_once([*MPIRUN, *command, "--overwrite"])
    if digest([*command, "--resume"]) != unbroken:
        sys.exit("the resumed run has another digest")
    print(f"1.2e9 particles: stopped in {stop:.1f} s ({ours:.1f} s writing), resumed to the same digest")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--huge", action="store_true", help="also stop and resume 1.2e9 particles, in 10 GB")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        peak_memory(Path(folder))
        checkpoint_time(Path(folder))
        communication()
        if arguments.huge:
            huge_run(Path(folder))


if __name__ == "__main__":
    main()
