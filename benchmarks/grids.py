"""Times the Fokker–Planck solver on one core, beside its peers."""

import argparse
import importlib
import os

from compare import CORES

PARTS = {
    "smooth": "a smooth density beside py-pde and fplanck",
    "costs": "a step's time by the cells",
    "passage": "first passage beside PyDDM",
    "spectral": "the smooth density beside Dedalus",
    "multigrid": "the default preconditioner beside PETSc's",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = "; ".join(f"{name}: {what}" for name, what in PARTS.items())
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), metavar="NAME", help=parts)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, CORES[:1])  # before the peers count their threads
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    for name in arguments.only:
        print(f"## {name}: {PARTS[name]}\n", flush=True)
        importlib.import_module(f"grid.{name}").report()
        print(flush=True)


if __name__ == "__main__":
    main()
