"""Times the opening of a run of 10,000 snapshots, as a whole command."""

import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RUN = [str(ROOT / "build/release/driftback"), "run", str(ROOT / "inputs/ring.toml"), "--out", "many"]
MANY = "particles=10 forward.steps=9999 forward.snapshots=10000 forward.pilot=0 reverse= measure="
OPEN = "import driftback; assert driftback.open_run('many').forward.sizes['time'] == 10_000"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*RUN, *MANY.split()], cwd=folder, check=True, capture_output=True)
        times = timeit.repeat(
            lambda: subprocess.run([sys.executable, "-c", OPEN], cwd=folder, check=True), repeat=3, number=1
        )
    print(f"open_run of 10,000 snapshots: {min(times):.2f} s; the target is 3 s")


if __name__ == "__main__":
    main()
