import math

import torch

from .work import MEANS, WELL_END, Array, Run, Work


def prepare(work: Work) -> Run:
    torch.set_num_threads(1)
    start = torch.from_numpy(work.start()).T.contiguous()
    means = torch.from_numpy(MEANS).to(start.dtype)
    schedule = work.schedule().tolist()

    def run() -> Array:
        torch.manual_seed(1)
        torch.set_flush_denormal(True)  # the softmax is several times slower without
        x, z = start.clone(), torch.empty_like(start)
        for h, m, variance in schedule:
            if work.reverse:
                weights = torch.softmax((means * (m / variance)) @ x, dim=0)
                x.addmm_(means.T, weights, beta=1 + h / 2 - h / variance, alpha=h * m / variance)
            else:
                x.mul_(1 - h / 2)
            x.add_(z.normal_(), alpha=math.sqrt(h))
        torch.set_flush_denormal(False)
        result: Array = x.T.numpy()
        return result

    return run


def prepare_well(work: Work) -> Run:
    torch.set_num_threads(1)
    start, h = torch.from_numpy(work.start()), WELL_END / work.steps

    def run() -> Array:
        torch.manual_seed(1)
        x, z = start.clone(), torch.empty_like(start)
        for _ in range(work.steps):
            square = (x * x).add_(1)
            x.addcmul_(x, square - 2, value=-h).addcmul_(square.sqrt_(), z.normal_(), value=math.sqrt(h) / 2)
        result: Array = x.numpy()
        return result

    return run
