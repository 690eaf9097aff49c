"""driftback's default score network and neural process, in PyTorch."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch

from peers.work import BETA_MAX, BETA_MIN, FREQUENCIES, MEANS, MODE_STD, RING_STD, SCORE_WIDTHS

torch.set_num_threads(1)
torch.manual_seed(0)


def perceptron(widths: list[int], activation: Any = torch.nn.SiLU) -> Any:
    layers = [part for shape in pairwise(widths) for part in (torch.nn.Linear(*shape), activation())]
    return torch.nn.Sequential(*layers[:-1])


def levels(t: Any) -> tuple[Any, Any]:
    """m and σ."""
    m = torch.exp(-t * (BETA_MIN + (BETA_MAX - BETA_MIN) * t / 2) / 2)
    return m, torch.sqrt(1 - m * m)


def noise_in(network: Any, x: Any, t: Any) -> Any:
    """The ε that the network's v stands for."""
    m, sigma = levels(t)
    width = torch.hypot(m * RING_STD, sigma)
    angles = (torch.log(sigma / m) / 4 * torch.tensor(FREQUENCIES)).expand(len(x), -1)
    v = network(torch.cat([x / width, angles.sin(), angles.cos()], dim=1))
    return (sigma * x / width + m * RING_STD * v) / width


def descent(parameters: Any, rate: float, steps: int, loss: Callable[[], Any]) -> Callable[[], float]:
    """Its result is the mean loss of the last fifth of the steps."""
    optimiser = torch.optim.Adam(parameters, rate, fused=True)

    def run() -> float:
        losses = []
        for step in range(steps):
            optimiser.param_groups[0]["lr"] = rate * (1 + math.cos(math.pi * step / steps)) / 2
            optimiser.zero_grad()
            losses.append((value := loss()).item())
            value.backward()
            optimiser.step()
        return sum(losses[-(steps // 5) :]) / (steps // 5)

    return run


def training(batch: int, steps: int) -> Callable[[], float]:
    network, means = perceptron(SCORE_WIDTHS), torch.tensor(MEANS, dtype=torch.float32)
    for parameter in network[:-1].parameters():
        parameter.data *= math.sqrt(6)

    def loss() -> Any:
        t = 1e-3 + 0.999 * torch.rand(batch, 1) ** 2
        m, sigma = levels(t)
        x0 = means[torch.randint(len(means), (batch,))] + MODE_STD * torch.randn(batch, 2)
        noise = torch.randn(batch, 2)
        miss = noise_in(network, m * x0 + sigma * noise, t) - noise
        return (miss.square() * (1 + (sigma / (m * RING_STD)) ** 2)).mean()

    return descent(network.parameters(), 1e-2, steps, loss)


def ddim(noise: Callable[[Any, Any], Any], x: Any, steps: int) -> Any:
    with torch.inference_mode():
        for t, after in pairwise(torch.linspace(1, 0, steps + 1, dtype=x.dtype)):
            (m, sigma), (next_m, next_sigma) = levels(t), levels(after)
            x = next_m / m * x + (next_sigma - next_m / m * sigma) * noise(x, t)
    return x


def sampling(weights: dict[str, Any], particles: int, steps: int) -> Callable[[], Any]:
    network = perceptron(SCORE_WIDTHS)
    network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    return lambda: ddim(lambda x, t: noise_in(network, x, t), torch.randn(particles, 2), steps).numpy()


def process_training(steps: int) -> Callable[[], float]:
    """The tasks of a batch share their sizes, as is usual, so nothing is padded."""
    encoder = perceptron([2, 128, 128, 128, 128], torch.nn.ReLU)
    decoder = perceptron([129, 128, 128, 128, 128, 2], torch.nn.ReLU)

    def loss() -> Any:
        context = int(torch.randint(3, 47, ()))
        points = int(torch.randint(context + 3, 50, ()))
        x = 4 * torch.rand(16, points, 1) - 2
        length, scale = 0.1 + 0.5 * torch.rand(16, 1, 1), 0.1 + 0.9 * torch.rand(16, 1, 1)
        covariance = scale**2 * torch.exp(-0.5 * ((x - x.mT) / length) ** 2) + 0.02**2 * torch.eye(points)
        y = torch.linalg.cholesky(covariance) @ torch.randn(16, points, 1)
        summary = encoder(torch.cat([x, y], dim=2)[:, :context]).mean(dim=1, keepdim=True)
        mean, raw = decoder(torch.cat([x, summary.expand(-1, points, -1)], dim=2)).chunk(2, dim=2)
        std = 0.1 + 0.9 * torch.nn.functional.softplus(raw)
        return (std.log() + ((y - mean) / std).square() / 2).mean() + math.log(2 * math.pi) / 2

    return descent([*encoder.parameters(), *decoder.parameters()], 1e-3, steps, loss)
