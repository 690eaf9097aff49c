"""The smooth problem in driftback."""

from peers.swirl import centres, l1_error

from grid.runs import Run, run_driftback

# A given box and given cells make the cells equal.
DECK = """data = { kind = "gaussian", mean = [1, 0.5], std = 0.3 }
sde = { kind = "linear", A = [[-1, 0.5], [-0.5, -1]], B = 1 }
fokker_planck = { lower = -4, upper = 4 }"""
LADDER = [round(16 * 2 ** (k / 6)) for k in range(31)]
CUBE = ["data.mean=[1, 0.5, 0]", "sde.A=-1"]
STEPS = 8
SHORT = [f"fokker_planck.steps={STEPS}", "sde.t_end=0.2"]


def run_on(cells: int) -> Run:
    return run_driftback(DECK, f"fokker_planck.cells={cells}")


def fewest_cells(target: float) -> tuple[int, float]:
    """The first rung with no more than that L1 error, and its error."""
    for cells in LADDER:
        if (error := l1_error(run_on(cells).density, *centres(cells))) <= target:
            return cells, error
    raise RuntimeError("no rung is fine enough for driftback")
