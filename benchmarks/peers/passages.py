"""First passage from a point: dX = (bias + gain X + ramp t) dt + dW, absorbed at -1 and 1."""

from dataclasses import dataclass

HORIZONS = (1.0, 0.5, 0.25)  # the shares of T at which the survival must be right


@dataclass(frozen=True)
class Passage:
    bias: float
    gain: float
    ramp: float
    start: float
    end: float


# PyDDM has a closed form for none of these. Each start is a node of its grids.
PASSAGES = {
    "leaky": Passage(bias=1, gain=-2, ramp=0, start=0, end=2),
    "ramp": Passage(bias=0.2, gain=0, ramp=1.5, start=0, end=1.5),
    "off-centre": Passage(bias=0.5, gain=1, ramp=0, start=-0.5, end=1),
}
