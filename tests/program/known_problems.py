"""Any number of problems with known answers, to test the errors that a run with default settings reports.

Problem k follows from `default_rng(k)`. A family states its problem in the time s = t/tau, from 0 to 1, and
in variables of size one. The deck has it in random units.
"""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

BRIEFEST = 1e-6  # of a pulse, as a share of the run
LEGENDRE = np.polynomial.legendre.leggauss(96)
HERMITE = np.polynomial.hermite_e.hermegauss(96)


@dataclass
class Figure:
    """`name` is "mean", "std", "survival" or that of an observable, which has a `formula`."""

    name: str
    truth: float
    formula: str | None = None
    component: int = 0


@dataclass
class Model:
    """The formulas are in s, and in u and w: the components x and y over their units L and M."""

    family: str
    start: list
    drift: list
    diffusion: list  # a row for each component
    figures: list
    parameters: dict
    spread: float = 0  # of the start
    options: dict = field(default_factory=dict)  # of [sde]
    walls: tuple | None = None  # the kind, and the upper end; the lower is 0


@dataclass
class Problem:
    number: int
    family: str
    deck: str
    figures: list


def log_uniform(rng, low, high):
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def integrate(function, *edges):
    """The function must be smooth between the edges."""
    nodes, weights = LEGENDRE
    return sum((b - a) / 2 * weights @ function(a + (b - a) * (nodes + 1) / 2) for a, b in pairwise(edges))


def normal_mean(function, mean, std):
    nodes, weights = HERMITE
    return weights @ function(mean + std * nodes) / weights.sum()


def normal_cdf(z):
    return np.vectorize(math.erfc)(-z / math.sqrt(2)) / 2


def relaxed(rate, time=1.0):
    """The integral of exp(-rate s) up to the time."""
    return -math.expm1(-rate * time) / rate if rate else time


def moments(mean, square):
    return [Figure("mean", mean), Figure("std", math.sqrt(square - mean**2))]


@dataclass
class Forcing:
    formula: str
    function: Callable
    edges: list  # between which it is smooth, and no narrower than they are


def after(rng, time):
    """One of the ways to write a step from 0 to 1."""
    spellings = [
        "(s > {})",
        "(t >= {}*tau)",
        "where(s < {}, 0, 1)",
        "heaviside(s - {})",
        "(1 + sign(s - {}))/2",
    ]
    return pick(rng, spellings).format(time)


def switch(rng, size):
    time = rng.uniform(0.05, 0.98)
    return Forcing(f"{2 * size}*{after(rng, time)}", lambda s: 2 * size * (s > time), [time])


def square_pulse(rng, size):
    width, centre = log_uniform(rng, BRIEFEST, 3e-2), rng.uniform(0.1, 0.95)
    on, off = centre - width / 2, centre + width / 2
    spellings = [
        f"({on} < s < {off})",
        f"(s > {on} and s < {off})",
        f"(abs(s - {centre}) < {width / 2})",
        f"(heaviside(s - {on}) - heaviside(s - {off}))",
    ]
    height = size / width
    return Forcing(f"{height}*{pick(rng, spellings)}", lambda s: height * ((on < s) & (s < off)), [on, off])


def gaussian_pulse(rng, size):
    width, centre = log_uniform(rng, 100 * BRIEFEST, 1e-2), rng.uniform(0.1, 0.9)
    height = size / (width * math.sqrt(2 * math.pi))
    return Forcing(
        f"{height}*exp(-((s - {centre})/{width})^2/2)",
        lambda s: height * np.exp(-(((s - centre) / width) ** 2) / 2),
        [centre - 9 * width, centre + 9 * width],
    )


def kink(rng, size):
    time, slope = rng.uniform(0.1, 0.9), 4 * size
    if rng.random() < 0.5:
        return Forcing(f"{slope}*abs(s - {time})", lambda s: slope * np.abs(s - time), [time])
    return Forcing(f"{slope}*max(s - {time}, 0)", lambda s: slope * np.maximum(s - time, 0), [time])


def sine(rng, size):
    """Equal steps can meet a whole number of cycles always in the same phase."""
    cycles = pick(rng, [log_uniform(rng, 0.5, 60), pick(rng, [4, 10, 16, 50, 64, 100])])
    height, phase = size * (2 + cycles), rng.uniform(0, 2 * math.pi)
    return Forcing(
        f"{height}*sin(2*pi*{cycles}*s + {phase})",
        lambda s: height * np.sin(2 * np.pi * cycles * s + phase),
        list(np.linspace(0, 1, 21)),
    )


# u = φ(Y), and as formulas in u: Y, φ′ and φ″.
MAPS = {
    "affine": (lambda y: 3 + 2 * y, "(u - 3)/2", "2", "0"),
    "exp": (np.exp, "log(u)", "u", "u"),
    "sinh": (np.sinh, "asinh(u)", "sqrt(1 + u^2)", "u"),
    "logistic": (lambda y: 1 / (1 + np.exp(-y)), "log(u/(1 - u))", "u*(1 - u)", "u*(1 - u)*(1 - 2*u)"),
    "softplus": (lambda y: np.logaddexp(0, y), "log(expm1(u))", "-expm1(-u)", "-expm1(-u)*exp(-u)"),
    "asinh": (np.arcsinh, "sinh(u)", "1/cosh(u)", "-tanh(u)/cosh(u)^2"),
}


def mapped_linear(rng):
    """u = φ(Y), where dY = (force(s) - k Y) ds + sigma dW."""
    name = pick(rng, list(MAPS))
    phi, inverse, slope, bend = MAPS[name]
    k, start = log_uniform(rng, 0.2, 8), rng.uniform(-1, 1)
    std = rng.uniform(0.15, 0.6)
    sigma = std / math.sqrt(relaxed(2 * k))
    spread = rng.uniform(0, 0.5) if name == "affine" else 0
    std = math.hypot(std, spread * math.exp(-k))
    shapes = [
        pick(rng, [switch, square_pulse, gaussian_pulse, kink, sine]) for _ in range(rng.integers(1, 3))
    ]
    forcings = [shape(rng, pick(rng, [-1, 1]) * rng.uniform(0.2, 0.8)) for shape in shapes]

    def forced(weight):
        return sum(integrate(lambda s, f=f: weight(s) * f.function(s), 0, *f.edges, 1) for f in forcings)

    mean = start * math.exp(-k) + forced(lambda s: np.exp(-k * (1 - s)))
    z = rng.uniform(-1, 1)
    observables = [
        Figure("below", normal_cdf(z), f"u < {phi(mean + z * std)}"),
        Figure("wave", normal_mean(lambda y: np.cos(2 * phi(y)), mean, std), "cos(2*u)"),
        Figure("area", (start - mean + forced(np.ones_like)) / k, "integral(Y)/tau"),
    ]
    figures = moments(normal_mean(phi, mean, std), normal_mean(lambda y: phi(y) ** 2, mean, std))
    stratonovich = rng.random() < 0.3
    force = " + ".join(forcing.formula for forcing in forcings)
    return Model(
        "/".join([name, *(shape.__name__ for shape in shapes)] + ["stratonovich"] * stratonovich),
        [phi(start)],
        [f"({slope})*(force - k*Y)" + ("" if stratonovich else f" + sigma^2/2*({bend})")],
        [[f"sigma*({slope})"]],
        [*figures, pick(rng, observables)],
        {"k": k, "sigma": sigma, "Y": inverse, "force": force},
        spread=2 * spread,
        options={"convention": "stratonovich"} if stratonovich else {},
    )


def cir_answers(start, kappa, xi, inflows, rate):
    """E u, E u² and E exp(-rate u), for du = (inflow - kappa u) ds + xi √u dW. `inflows` has the duration
    and the value of each stretch."""
    mean, variance = start, 0
    for time, inflow in inflows:
        decay, span = math.exp(-kappa * time), relaxed(kappa, time)
        variance = variance * decay**2 + xi**2 * span * (mean * decay + inflow * span / 2)
        mean = mean * decay + inflow * span
    transform = 1
    for time, inflow in reversed(inflows):
        growth = 1 + rate * xi**2 * relaxed(kappa, time) / 2
        transform *= growth ** (-2 * inflow / xi**2)
        rate *= math.exp(-kappa * time) / growth
    return mean, variance + mean**2, transform * math.exp(-rate * start)


def cir(rng):
    """Feller's condition holds if `feller` is 1 or more."""
    kappa, start, feller = log_uniform(rng, 0.3, 8), log_uniform(rng, 0.2, 3), log_uniform(rng, 0.04, 5)
    xi = math.sqrt(2 * kappa / feller)
    family, level, inflows = f"cir/feller={feller:.2f}", 1, [(1, kappa)]
    if rng.random() < 0.4:
        time, later = rng.uniform(0.2, 0.95), log_uniform(rng, 0.4, 3)
        family, level = f"{family}/switch", f"1 + {later - 1}*{after(rng, time)}"
        inflows = [(time, kappa), (1 - time, kappa * later)]
    rate = log_uniform(rng, 0.5, 3)
    mean, square, transform = cir_answers(start, kappa, xi, inflows, rate)
    # With a heavier tail, a few thousand particles do not give the error of a standard deviation.
    figures = moments(mean, square)[: 2 if feller > 0.3 else 1]
    return Model(
        family,
        [start],
        ["kappa*(theta - u)"],
        [["xi*sqrt(u)"]],
        [*figures, Figure("transform", transform, f"exp(-{rate}*u)")],
        {"kappa": kappa, "theta": level, "xi": xi},
        options={"nonnegative": ["x"]},
    )


def jacobi(rng):
    """The paths reach a wall if its `feller` is under 1. The first two moments obey linear equations."""
    kappa, theta, start = log_uniform(rng, 0.3, 6), rng.uniform(0.15, 0.85), rng.uniform(0.05, 0.95)
    feller = log_uniform(rng, 0.1, 4)
    noise = 2 * kappa * min(theta, 1 - theta) / feller
    rate = 2 * kappa + noise
    mean = theta + (start - theta) * math.exp(-kappa)
    source = theta * relaxed(rate) + (mean - theta) * relaxed(rate - kappa)
    square = start**2 * math.exp(-rate) + (2 * kappa * theta + noise) * source
    return Model(
        f"jacobi/feller={feller:.2f}",
        [start],
        ["kappa*(theta - u)"],
        [["xi*sqrt(x*(L - x))/L"]],
        [*moments(mean, square), Figure("heterozygosity", 2 * (mean - square), "2*u*(1 - u)")],
        {"kappa": kappa, "theta": theta, "xi": math.sqrt(noise)},
        walls=("reflecting", 1),
    )


def bessel(rng):
    """The radius of an Ornstein–Uhlenbeck process in any dimension. Its square is a CIR process, whose law
    is a Poisson mixture of gamma laws."""
    dimension, start, sigma = log_uniform(rng, 1.2, 5), log_uniform(rng, 0.1, 1.5), rng.uniform(0.5, 1.5)
    k = pick(rng, [0, log_uniform(rng, 0.3, 4)])
    _, _, transform = cir_answers(start**2, 2 * k, 2 * sigma, [(1, dimension * sigma**2)], 1)
    scale = 2 * sigma**2 * relaxed(2 * k)
    count, shape = start**2 * math.exp(-2 * k) / scale, dimension / 2
    mean = math.sqrt(scale) * sum(
        count**j
        * math.exp(math.lgamma(shape + j + 0.5) - math.lgamma(shape + j) - math.lgamma(j + 1) - count)
        for j in range(80)
    )
    square = scale * (shape + count)
    return Model(
        f"bessel/dimension={dimension:.2f}",
        [start],
        ["c/u - k*u" if k else "c/u"],
        [["sigma"]],
        [
            Figure("square", square, "u^2"),
            pick(rng, moments(mean, square)),
            Figure("transform", transform, "exp(-u^2)"),
        ],
        {"c": (dimension - 1) * sigma**2 / 2, "sigma": sigma} | ({"k": k} if k else {}),
        walls=("reflecting", math.inf),
    )


def reflected(rng):
    """Brownian motion with drift, on the half line."""
    mu, sigma, start = rng.uniform(-3, 1), rng.uniform(0.5, 1.5), pick(rng, [0, rng.uniform(0, 1)])

    def above(u):
        image = np.exp(2 * mu * u / sigma**2) * normal_cdf((-u - start - mu) / sigma)
        return normal_cdf((start + mu - u) / sigma) + image

    edges = [0, 1, 2 + 10 * sigma]
    mean, square = integrate(above, *edges), integrate(lambda u: 2 * u * above(u), *edges)
    return Model(
        "reflected",
        [start],
        ["mu"],
        [["sigma"]],
        [*moments(mean, square), Figure("above", above(mean), f"u > {mean}")],
        {"mu": mu, "sigma": sigma},
        walls=("reflecting", math.inf),
    )


def absorbed(rng):
    """Brownian motion with drift, between 0 and 1. The survivors' density is a sine series."""
    mu, sigma, start = rng.uniform(-0.4, 0.4), rng.uniform(0.25, 0.6), rng.uniform(0.25, 0.75)
    waves = np.pi * np.arange(1, 41)

    def density(u):
        series = np.sin(np.outer(u, waves)) @ (
            2 * np.sin(waves * start) * np.exp(-((waves * sigma) ** 2) / 2)
        )
        return np.exp(mu * (u - start - mu / 2) / sigma**2) * series

    survival, first, second = (integrate(lambda u, n=n: u**n * density(u), 0, 1) for n in range(3))
    return Model(
        "absorbed",
        [start],
        ["mu"],
        [["sigma"]],
        [Figure("survival", survival), *moments(first / survival, second / survival)],
        {"mu": mu, "sigma": sigma},
        walls=("absorbing", 1),
    )


def linear_pair(rng, family, matrix, noise):
    """The matrix must be stable, with distinct eigenvalues. Each component has noise of its own."""
    start = rng.uniform(-1.5, 1.5, 2)
    rates, vectors = np.linalg.eig(matrix)
    inverse = np.linalg.inv(vectors)
    mean = (vectors @ (np.exp(rates) * (inverse @ start))).real
    sums = rates[:, None] + rates
    covariance = (
        vectors @ ((inverse * np.square(noise)) @ inverse.T * np.expm1(sums) / sums) @ vectors.T
    ).real
    first, second = rng.integers(2, size=2)
    observables = [
        Figure("wave", math.cos(mean.sum()) * math.exp(-covariance.sum() / 2), "cos(u + w)"),
        Figure("energy", mean @ mean + np.trace(covariance), "u^2 + w^2"),
    ]
    return Model(
        family,
        list(start),
        [f"{a}*u + {b}*w" if a else f"{b}*w" for a, b in matrix],
        [[noise[0], 0], [0, noise[1]]],
        [
            Figure("mean", mean[first], component=first),
            Figure("std", math.sqrt(covariance[second, second]), component=second),
            pick(rng, observables),
        ],
        {},
    )


def stiff_pair(rng):
    fast = log_uniform(rng, 20, 2000)
    matrix = [[-rng.uniform(1, 3), rng.uniform(-1, 1)], [fast * rng.uniform(-0.9, 0.9), -fast]]
    noise = [rng.uniform(0.2, 1), rng.uniform(0.3, 1) * math.sqrt(2 * fast)]
    return linear_pair(rng, f"stiff/rate={fast:.0f}", matrix, noise)


def oscillator(rng):
    frequency, friction = log_uniform(rng, 3, 40), log_uniform(rng, 0.3, 4)
    noise = [0, rng.uniform(0.3, 1) * math.sqrt(2 * friction)]
    matrix = [[0, frequency], [-frequency, -friction]]
    return linear_pair(rng, f"oscillator/frequency={frequency:.0f}", matrix, noise)


def heston(rng):
    """The logarithm of the price u drifts at r - w/2."""
    kappa, theta, feller = log_uniform(rng, 0.5, 6), log_uniform(rng, 0.02, 0.3), log_uniform(rng, 0.05, 3)
    start, rho, r = theta * log_uniform(rng, 0.4, 2.5), rng.uniform(-0.9, 0), rng.uniform(0, 0.1)
    realised = theta + (start - theta) * relaxed(kappa)
    return Model(
        f"heston/feller={feller:.2f}",
        [1, start],
        ["r*u", "kappa*(theta - w)"],
        [["sqrt(w)*u", 0], ["rho*xi*sqrt(w)", "sqrt(1 - rho^2)*xi*sqrt(w)"]],
        [
            Figure("log_price", r - realised / 2, "log(u)"),
            Figure("mean", theta + (start - theta) * math.exp(-kappa), component=1),
            Figure("realised", realised, "integral(w)/tau"),
        ],
        {"kappa": kappa, "theta": theta, "xi": math.sqrt(2 * kappa * theta / feller), "rho": rho, "r": r},
        options={"nonnegative": ["y"]},
    )


SHARES = {
    mapped_linear: 0.4,
    cir: 0.15,
    jacobi: 0.1,
    bessel: 0.1,
    reflected: 0.06,
    absorbed: 0.06,
    stiff_pair: 0.04,
    oscillator: 0.03,
    heston: 0.06,
}


def toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value) if isinstance(value, str) else str(value)


def label(figure):
    return f"{figure.name}({'xy'[figure.component]})" if figure.name in ("mean", "std") else figure.name


def problem(number):
    rng = np.random.default_rng(number)
    model = list(SHARES)[rng.choice(len(SHARES), p=list(SHARES.values()))](rng)
    units = {name: log_uniform(rng, 1e-20, 1e20) for name in "LM"[: len(model.start)]}
    tau, sizes = log_uniform(rng, 1e-9, 1e9), list(units.values())
    particles = pick(rng, [5000, 20000, None])
    chosen = sorted(rng.permutation(len(model.figures))[: rng.integers(1, 4)])
    figures = [model.figures[k] for k in chosen]
    for figure in figures:
        figure.truth = float(figure.truth) * (
            sizes[figure.component] if figure.name in ("mean", "std") else 1
        )

    start = [size * value for size, value in zip(sizes, model.start, strict=True)]
    scaled = dict(list({"u": "x/L", "w": "y/M"}.items())[: len(units)])
    sections = {
        "data": {"kind": "gaussian", "mean": start, "std": model.spread * sizes[0]}
        if model.spread
        else {"kind": "point", "at": start},
        "sde": {
            "kind": "formula",
            "t_end": tau,
            "parameters": units | {"tau": tau, "s": "t/tau"} | scaled | model.parameters,
            "drift": [f"{unit}/tau*({drift})" for unit, drift in zip(units, model.drift, strict=True)],
            "diffusion": [
                [entry and f"{unit}/sqrt(tau)*({entry})" for entry in row]
                for unit, row in zip(units, model.diffusion, strict=True)
            ],
        }
        | model.options,
    }
    if model.walls:
        sections["domain"] = {"lower": 0, "upper": model.walls[1] * sizes[0], "boundary": model.walls[0]}
    observables = {figure.name: figure.formula for figure in figures if figure.formula}
    sections["forward"] = {"observables": observables} if observables else {}

    lines = [f"# Problem {number}: {model.family}", *(f"# {label(f)} = {f.truth}" for f in figures)]
    lines += [f"seed = {number}"] + [f"particles = {particles}"] * bool(particles)
    for name, keys in sections.items():
        lines += ["", f"[{name}]", *(f"{key} = {toml(value)}" for key, value in keys.items())]
    return Problem(number, model.family, "\n".join(lines) + "\n", figures)
