"""The time to an L1 error of 1e-4 in the smooth problem, beside Dedalus."""

import json
import subprocess
import sys

import numpy as np
from compare import ROOT

from grid.runs import ROUNDS, run_peer
from grid.swirl import fewest_cells, run_on

ERROR = 1e-4
PREFIX = ROOT / ".deps/dedalus"
# This makes nothing if there is no installer.
INSTALL = '. tools/environment; [[ -z $(conda_installer) ]] || create_conda "$1" "dedalus>=3.0.5,<4"'
# As driftback does for itself, these spare a lone process MPI's search for networks and devices.
ALONE = [
    "OMPI_MCA_pml=ob1",
    "OMPI_MCA_btl=self",
    "HWLOC_PLUGINS_PATH=/dev/null",
    "HWLOC_COMPONENTS=-linuxio,-pci,-x86",
]


def provide_dedalus() -> bool:
    """It needs an MPI and an FFTW that were built for it, so it has an environment from conda-forge."""

    def installed() -> bool:
        return any(PREFIX.glob("conda-meta/dedalus-*.json"))

    if not installed():
        print("installing Dedalus into .deps/dedalus", file=sys.stderr)
        subprocess.run(["bash", "-c", INSTALL, "bash", str(PREFIX)], cwd=ROOT, check=True)
    return installed()


def report() -> None:
    if not provide_dedalus():
        print("Skipped: Dedalus comes from conda-forge, which needs micromamba, mamba or conda.")
        return
    dedalus = (["env", *ALONE, str(PREFIX / "bin/python")], "with_dedalus")
    setting = run_peer(*dedalus, "search", ERROR)[1]
    cells, error = fewest_cells(ERROR)
    rounds = []
    for _ in range(ROUNDS):
        warm = run_peer(*dedalus, "repeat", json.dumps(setting))[1]
        script = run_peer(*dedalus, "solve", json.dumps(setting))[0]
        run = run_on(cells)
        rounds.append([warm["stepping"], warm["with_setup"], script, run.seconds, run.whole])
    stepping, with_setup, script, seconds, whole = np.min(rounds, axis=0)

    print(
        "Dedalus: {modes}² modes, {steps} steps of {timestepper}, dealiasing by {dealias},".format(**setting),
        f"{setting['transforms']} transforms, L1 error {warm['error']:.1e}",
    )
    print(f"driftback: {cells}² cells, {run.summary['steps']} steps, L1 error {error:.1e}\n")
    print("| Dedalus | seconds | driftback | seconds | ratio (target 2) |\n" + "|---" * 5 + "|")
    for their_part, theirs, our_part, ours in [
        ("stepping", stepping, "solver", seconds),
        ("set-up and stepping", with_setup, "solver", seconds),
        ("whole script", script, "whole command", whole),
    ]:
        print(f"| {their_part} | {theirs:.3g} | {our_part} | {ours:.3g} | {theirs / ours:.3g} |")
