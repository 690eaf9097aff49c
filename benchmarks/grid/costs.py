"""A step's time in the smooth problem, by the cells."""

from grid.runs import run_driftback
from grid.swirl import CUBE, DECK, SHORT, STEPS


def report() -> None:
    print("| cells | seconds for a step | µs for each cell |\n|---|---|---|")
    for cells, cube in [(128, False), (256, False), (512, False), (1024, False), (128, True)]:
        overrides = [f"fokker_planck.cells={cells}", *SHORT, *(CUBE if cube else [])]
        rounds = 3 if cells <= 256 and not cube else 1
        step = min(run_driftback(DECK, *overrides).seconds for _ in range(rounds)) / STEPS
        each = 1e6 * step / cells ** (3 if cube else 2)
        print(f"| {cells}{'³' if cube else '²'} | {step:.3g} | {each:.2f} |", flush=True)
