"""Any number of Fokker–Planck problems with known answers, to test the errors that a default grid reports.

As in known_problems.py, a family states its problem in the time s = t/tau and in a variable u of size one,
and the deck has it in random units. Here u = (x - origin)/L.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from known_problems import (
    MAPS,
    Figure,
    Problem,
    bessel,
    cir_answers,
    integrate,
    log_uniform,
    normal_cdf,
    pick,
    relaxed,
    toml,
)
from scipy.special import beta, betainc, gammainc

ACCURACY = 1e-10  # of every answer, relative
REACH = 14  # in standard deviations, beyond which a Gaussian adds nothing to an answer


@dataclass
class Model:
    """A figure is an observable, "mean", "variance", "survival", "exit_time" or "escape_rate"."""

    family: str
    start: float
    drift: str
    diffusion: str
    figures: list
    parameters: dict
    steady: bool = False
    horizon: float = 1  # in s
    origin: float = 0  # over L
    nonnegative: bool = False
    walls: tuple | None = None  # the kind or both kinds, and the upper end; the lower is u = 0


def moments(mean, square):
    return [Figure("mean", mean), Figure("variance", square - mean**2)]


def gaussian(x, mean, std):
    return np.exp(-(((x - mean) / std) ** 2) / 2) / (std * math.sqrt(2 * math.pi))


def any_origin(rng):
    return pick(rng, [0, rng.uniform(-3, 3)])


def cir(rng):
    """The steady law is gamma, and is singular at 0 if `feller` is under 1."""
    kappa, start, feller = log_uniform(rng, 0.1, 8), log_uniform(rng, 0.05, 3), log_uniform(rng, 0.02, 5)
    xi, rate = math.sqrt(2 * kappa / feller), log_uniform(rng, 0.3, 5)
    steady, nonnegative = rng.random() < 0.4, rng.random() < 0.5
    if steady:
        mean, square, transform = 1, 1 + 1 / feller, (1 + rate / feller) ** -feller
        level = log_uniform(rng, 0.1, 2)
        others = [
            Figure("root", math.gamma(feller + 0.5) / math.gamma(feller) / math.sqrt(feller), "sqrt(u)"),
            Figure("below", gammainc(feller, feller * level), f"u < {level}"),
        ]
    else:
        (mean, square, transform), others = cir_answers(start, kappa, xi, [(1, kappa)], rate), []
    return Model(
        f"cir/feller={feller:.2f}",
        start,
        "kappa*(1 - u)",
        "xi*sqrt(u)",
        [*moments(mean, square), Figure("transform", transform, f"exp(-{rate}*u)"), *others],
        {"kappa": kappa, "xi": xi},
        steady,
        nonnegative=nonnegative,
        walls=None if nonnegative else ("reflecting", math.inf),
    )


def jacobi(rng):
    """The steady law is beta. `feller` is the lesser of its two exponents."""
    kappa, theta, start = log_uniform(rng, 0.1, 6), rng.uniform(0.15, 0.85), rng.uniform(0.05, 0.95)
    feller, steady = log_uniform(rng, 0.02, 5), rng.random() < 0.4
    noise = 2 * kappa * min(theta, 1 - theta) / feller
    rate, inflow = 2 * kappa + noise, 2 * kappa * theta + noise
    if steady:
        mean, square = theta, theta * inflow / rate
        a, b = 2 * kappa * theta / noise, 2 * kappa * (1 - theta) / noise
        level = np.clip(theta + rng.uniform(-1, 1) * math.sqrt(square - mean**2), 0.05, 0.95)
        others = [
            Figure("root", beta(a + 0.5, b) / beta(a, b), "sqrt(u)"),
            Figure("below", betainc(a, b, level), f"u < {level}"),
        ]
    else:
        mean, others = theta + (start - theta) * math.exp(-kappa), []
        source = theta * relaxed(rate) + (mean - theta) * relaxed(rate - kappa)
        square = start**2 * math.exp(-rate) + inflow * source
    return Model(
        f"jacobi/feller={feller:.2f}",
        start,
        "kappa*(theta - u)",
        "xi*sqrt((x - origin)*(top - x))/L",
        [*moments(mean, square), Figure("heterozygosity", 2 * (mean - square), "2*u*(1 - u)"), *others],
        {"kappa": kappa, "theta": theta, "xi": math.sqrt(noise)},
        steady,
        origin=any_origin(rng),
        walls=("reflecting", 1),
    )


def oscillating(rng):
    """The noise jumps at the interface. The distance from there, over the noise, is skew Brownian motion."""
    left, interface = log_uniform(rng, 0.3, 2), pick(rng, [-1, 1]) * rng.uniform(0.2, 2)
    right = left * log_uniform(rng, 1.3, 10) ** pick(rng, [-1, 1])
    away = pick(rng, [0, pick(rng, [-1, 1]) * log_uniform(rng, 1e-3, 1.5)])
    skew = (left - right) / (left + right)

    def density(y):
        return gaussian(y, away, 1) + skew * np.sign(y) * gaussian(np.abs(y), -abs(away), 1)

    def distance(y):
        return y * np.where(y < 0, left, right)

    def average(function):
        return integrate(lambda y: function(distance(y)) * density(y), -REACH, 0, REACH)

    offset = float(distance(away))
    return Model(
        f"oscillating/ratio={right / left:.2f}/{'beside' if away else 'on'}",
        interface + offset,
        "0",
        pick(rng, ["where(u < c, left, right)", "left + (right - left)*(u > c)"]),
        [
            Figure("mean", interface + offset),
            Figure("variance", average(np.square) - offset**2),
            Figure("above", average(lambda d: d > 0), "u > c"),
            Figure("distance", average(np.abs), "abs(u - c)"),
        ],
        {"c": interface, "left": left, "right": right},
    )


@dataclass
class Layers:
    """The drift and the noise are constant between the edges, which go from 0 to 1."""

    edges: list
    drifts: list
    noises: list

    def formula(self, values):
        text = str(values[-1])
        if len(set(values)) > 1:
            for edge, value in reversed(list(zip(self.edges[1:-1], values[:-1], strict=True))):
                text = f"where(u < {edge}, {value}, {text})"
        return text

    def __iter__(self):
        return zip(pairwise(self.edges), self.drifts, self.noises, strict=True)

    def steady(self, function, end=1):
        """The integral of the function times the steady density up to the end, less a constant factor."""
        total, potential = 0, 0
        for (low, high), drift, noise in self:
            k = 2 * drift / noise**2
            if low < end:
                part = integrate(lambda u, k=k: function(u) * np.exp(k * u), low, min(high, end))
                total += part * math.exp(potential - k * low) / noise**2
            potential += k * (high - low)
        return total

    def shoot(self, value, slope, source, end):
        """T and T′ at the end, from those at 0, where drift T′ + noise² T″/2 = -source."""
        for (low, high), drift, noise in self:
            if low < end:
                k, push, width = 2 * drift / noise**2, 2 * source / noise**2, min(high, end) - low
                twice = integrate(lambda y, k=k, width=width: (width - y) * np.exp(-k * y), 0, width)
                value += slope * relaxed(k, width) - push * twice
                slope = slope * math.exp(-k * width) - push * relaxed(k, width)
        return value, slope

    def exit_time(self, start, kinds):
        free = (0, 1) if kinds[0] == "absorbing" else (1, 0)
        zero = 0 if kinds[1] == "absorbing" else 1
        weight = -self.shoot(0, 0, 1, 1)[zero] / self.shoot(*free, 0, 1)[zero]
        return self.shoot(0, 0, 1, start)[0] + weight * self.shoot(*free, 0, start)[0]


def random_layers(rng):
    count = rng.integers(2, 5)
    widths = rng.uniform(0.2, 1, count)
    edges = [0, *np.cumsum(widths)[:-1] / widths.sum(), 1]
    noises = [log_uniform(rng, 0.2, 2) for _ in range(count)]
    strength = pick(rng, [0, 2])
    return Layers(edges, [strength * rng.uniform(-1, 1) * noise**2 + 0 for noise in noises], noises)


def in_layers(rng, name, layers, start, figures, **options):
    family = f"{name}/layers={len(layers.noises)}" + "/drift" * any(layers.drifts)
    drift, diffusion = layers.formula(layers.drifts), layers.formula(layers.noises)
    return Model(family, start, drift, diffusion, figures, {}, origin=any_origin(rng), **options)


def settled(rng):
    layers = random_layers(rng)
    level = pick(rng, [layers.edges[1], rng.uniform(0.1, 0.9)])
    mass, first, second = (layers.steady(lambda u, n=n: u**n) for n in range(3))
    below = Figure("below", layers.steady(np.ones_like, level) / mass, f"u < {level}")
    figures = [*moments(first / mass, second / mass), below]
    start = rng.uniform(0.1, 0.9)
    return in_layers(rng, "settled", layers, start, figures, steady=True, walls=("reflecting", 1))


def leaving(rng):
    layers = random_layers(rng)
    start = pick(rng, [layers.edges[1], rng.uniform(0.05, 0.95), rng.uniform(0.05, 0.95)])
    kinds = pick(rng, [["absorbing"] * 2, ["absorbing", "reflecting"], ["reflecting", "absorbing"]])
    time = layers.exit_time(start, kinds)
    horizon, figures = time * log_uniform(rng, 0.1, 3), [Figure("exit_time", time)]
    return in_layers(rng, "leaving", layers, start, figures, horizon=horizon, walls=([kinds], 1))


def mapped_figures(rng, phi, mean, std):
    """Of φ(Y), where Y is Gaussian and φ increases."""
    z = rng.uniform(-1.5, 1.5)
    level = phi(mean + z * std)

    def average(function):
        return integrate(lambda y: function(phi(mean + std * y)) * gaussian(y, 0, 1), -REACH, z, REACH)

    kinked = [
        Figure("call", average(lambda u: np.maximum(u - level, 0)), f"max(u - {level}, 0)"),
        Figure("distance", average(lambda u: np.abs(u - level)), f"abs(u - {level})"),
    ]
    return [
        *moments(average(lambda u: u), average(np.square)),
        Figure("below", normal_cdf(z), f"u < {level}"),
        pick(rng, kinked),
    ]


def mapped(rng):
    """u = φ(Y), where dY = k (theta - Y) ds + sigma dW."""
    name = pick(rng, list(MAPS))
    phi, inverse, slope, bend = MAPS[name]
    k, start, theta = log_uniform(rng, 0.1, 8), rng.uniform(-1, 1), rng.uniform(-1, 1)
    std, steady = log_uniform(rng, 0.1, 1), rng.random() < 0.3
    sigma = std * math.sqrt(2 * k if steady else 1 / relaxed(2 * k))
    mean = theta if steady else theta + (start - theta) * math.exp(-k)
    return Model(
        f"{name}/std={std:.2f}",
        phi(start),
        f"({slope})*k*(theta - Y) + sigma^2/2*({bend})",
        f"sigma*({slope})",
        mapped_figures(rng, phi, mean, std),
        {"k": k, "theta": theta, "sigma": sigma, "Y": inverse},
        steady,
    )


def radial(rng):
    """The root of a CIR process, whose drift is singular at the wall."""
    model = bessel(rng)
    figures = [Figure("variance", f.truth**2) if f.name == "std" else f for f in model.figures]
    (start,), (drift,), ((noise,),) = model.start, model.drift, model.diffusion
    return Model(model.family, start, drift, noise, figures, model.parameters, walls=model.walls)


def geometric(rng):
    mu, variance = rng.uniform(-1, 1), rng.uniform(0.05, 3)
    sigma = math.sqrt(variance)
    return Model(
        f"geometric/variance={variance:.2f}",
        1,
        "mu*u",
        "sigma*u",
        mapped_figures(rng, np.exp, mu - variance / 2, sigma),
        {"mu": mu, "sigma": sigma},
    )


def student(rng):
    """A Pearson diffusion. The steady moments are finite below the order `tail`."""
    kappa, tail, start = log_uniform(rng, 0.1, 6), log_uniform(rng, 2.5, 12), rng.uniform(-2, 2)
    a, steady = 1 / (tail - 1), rng.random() < 0.5
    figures = moments(0, a / (1 - a))
    if steady:
        level, mass = rng.uniform(-2, 2) / math.sqrt(tail), beta(0.5, tail / 2)
        below = 0.5 + integrate(lambda angle: np.cos(angle) ** (tail - 1), 0, math.atan(level)) / mass
        figures += [Figure("below", below, f"u < {level}"), Figure("distance", 2 * a / mass, "abs(u)")]
    else:
        rate = 2 * kappa * (1 - a)
        square = start**2 * math.exp(-rate) + 2 * kappa * a * relaxed(rate)
        figures = moments(start * math.exp(-kappa), square)
    return Model(
        f"student/tail={tail:.2f}",
        start,
        "-kappa*u",
        "xi*sqrt(1 + u^2)",
        figures,
        {"kappa": kappa, "xi": math.sqrt(2 * kappa * a)},
        steady,
        origin=pick(rng, [-1, 1]) * rng.uniform(0.3, 3),  # a mean of 0 has no relative error
    )


def inverse_gamma(rng):
    """A Pearson diffusion. In the steady state (tail - 1)/u has the gamma law of shape `tail`."""
    kappa, tail, start = log_uniform(rng, 0.1, 6), log_uniform(rng, 2.5, 12), log_uniform(rng, 0.3, 3)
    a, steady = 1 / (tail - 1), rng.random() < 0.5
    if steady:
        level = log_uniform(rng, 0.6, 2)
        figures = [
            *moments(1, 1 / (1 - a)),
            Figure("above", gammainc(tail, 1 / (a * level)), f"u > {level}"),
            Figure("inverse", tail * a, "1/u"),
        ]
    else:
        rate, mean = 2 * kappa * (1 - a), 1 + (start - 1) * math.exp(-kappa)
        source = relaxed(rate) + (mean - 1) * relaxed(rate - kappa)
        figures = moments(mean, start**2 * math.exp(-rate) + 2 * kappa * source)
    parameters = {"kappa": kappa, "xi": math.sqrt(2 * kappa * a)}
    return Model(
        f"inverse_gamma/tail={tail:.2f}", start, "kappa*(1 - u)", "xi*u", figures, parameters, steady
    )


def beside_wall(rng, name, gap, start, mu, sigma, figures, walls):
    parameters = {"mu": mu, "sigma": sigma}
    family = f"{name}/gap={gap:.1e}"
    return Model(family, start, "mu", "sigma", figures, parameters, origin=any_origin(rng), walls=walls)


def survivors(density, *edges):
    survival, first, second = (integrate(lambda u, n=n: u**n * density(u), *edges) for n in range(3))
    return [Figure("survival", survival), *moments(first / survival, second / survival)]


def absorbed(rng):
    """Brownian motion with drift on the half line, by the method of images."""
    gap, mu, sigma = log_uniform(rng, 1e-4, 0.1), rng.uniform(-1.5, 1.5), rng.uniform(0.7, 1.4)

    def density(u):
        return -gaussian(u, gap + mu, sigma) * np.expm1(-2 * gap * u / sigma**2)

    figures = survivors(density, 0, 2 + REACH * sigma)
    return beside_wall(rng, "absorbed", gap, gap, mu, sigma, figures, ("absorbing", math.inf))


def reflected(rng):
    gap, mu, sigma = log_uniform(rng, 1e-4, 0.1), rng.uniform(-3, 1.5), rng.uniform(0.5, 1.5)

    def above(u):
        image = np.exp(2 * mu * u / sigma**2) * normal_cdf((-u - gap - mu) / sigma)
        return normal_cdf((gap + mu - u) / sigma) + image

    edges = [0, 1, 2 + REACH * sigma]
    mean, square = integrate(above, *edges), integrate(lambda u: 2 * u * above(u), *edges)
    figures = [*moments(mean, square), Figure("above", above(mean), f"u > {mean}")]
    return beside_wall(rng, "reflected", gap, gap, mu, sigma, figures, ("reflecting", math.inf))


def interval(rng):
    """Both walls absorb, and the survivors' density is a sine series."""
    gap, sigma = log_uniform(rng, 1e-4, 0.1), log_uniform(rng, 0.1, 1)
    start, mu = pick(rng, [gap, 1 - gap]), rng.uniform(-2, 2) * sigma**2
    waves = np.pi * np.arange(1, 41)
    weights = 2 * np.sin(waves * start) * np.exp(-((waves * sigma) ** 2) / 2)

    def density(u):
        return np.exp(mu * (u - start - mu / 2) / sigma**2) * (np.sin(np.outer(u, waves)) @ weights)

    figures = [
        *survivors(density, 0, 1),
        Figure("exit_time", Layers([0, 1], [mu], [sigma]).exit_time(start, ["absorbing"] * 2)),
        Figure("escape_rate", ((mu / sigma) ** 2 + (math.pi * sigma) ** 2) / 2),
    ]
    return beside_wall(rng, "interval", gap, start, mu, sigma, figures, ("absorbing", 1))


GROUPS = {
    "roots": [cir, jacobi],
    "jumps": [oscillating, settled, leaving],
    "maps": [mapped, mapped, mapped, radial],
    "tails": [geometric, student, inverse_gamma],
    "walls": [absorbed, reflected, interval],
}


def problem(number, seed=0):
    """The groups take turns."""
    rng = np.random.default_rng([seed, number])
    group = list(GROUPS)[number % len(GROUPS)]
    model = pick(rng, GROUPS[group])(rng)
    size, tau = pick(rng, [(1, 1), *[(log_uniform(rng, 1e-12, 1e12), log_uniform(rng, 1e-9, 1e9))] * 3])
    origin = model.origin * size
    units = {"mean": size, "variance": size**2, "exit_time": tau, "escape_rate": 1 / tau}
    for figure in model.figures:
        figure.truth = float(figure.truth) * units.get(figure.name, 1) + origin * (figure.name == "mean")

    scales = {"L": size, "tau": tau, "origin": origin, "u": "(x - origin)/L" if origin else "x/L"}
    if "top" in model.diffusion:
        scales["top"] = origin + size
    sections = {
        "data": {"kind": "point", "at": [origin + size * model.start]},
        "sde": {
            "kind": "formula",
            "t_end": tau * model.horizon,
            "parameters": scales | model.parameters,
            "drift": [f"L/tau*({model.drift})"],
            "diffusion": [f"L/sqrt(tau)*({model.diffusion})"],
        }
        | ({"nonnegative": ["x"]} if model.nonnegative else {}),
    }
    if model.walls:
        kind, upper = model.walls
        sections["domain"] = {"lower": origin, "upper": origin + size * upper, "boundary": kind}
    observables = {figure.name: figure.formula for figure in model.figures if figure.formula}
    sections["fokker_planck"] = {"observables": observables} if observables else {}

    family = f"{group}/{model.family}" + "/steady" * model.steady
    lines = [f"# Problem {number}: {family}", *(f"# {f.name} = {f.truth}" for f in model.figures)]
    for name, keys in sections.items():
        lines += ["", f"[{name}]", *(f"{key} = {toml(value)}" for key, value in keys.items())]
    lines += ["steady = true"] * model.steady
    return Problem(number, family, "\n".join(lines) + "\n", model.figures)
