import math

import torch

from .work import MEANS, Array, Run, Work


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
