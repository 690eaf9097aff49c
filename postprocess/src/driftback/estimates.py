"""The summary's numbers, as rows and as words."""

import math
from collections.abc import Iterator
from typing import Any

from driftback.run import Json

# The measures that are lengths in the data's units, and then all of them.
LENGTHS = {
    "w2": "W₂",
    "w1": "W₁",
    "w2_within_modes": "W₂ within modes",
    "marginal_w2": "marginal W₂",
    "sliced_w2": "sliced W₂",
    "gelbrich": "Gelbrich's bound",
}
MEASURES = LENGTHS | {
    "energy": "energy distance",
    "standardized_marginal_w2": "marginal W₂, in std",
    "standardized_sliced_w2": "sliced W₂, in std",
    "standardized_energy": "energy distance, in std",
    "column_w1": "W₁ of a column, in std",
    "column_spread": "spread of a column",
    "correlations": "correlations",
    "neighbours": "share of own neighbours",
    "log_density_w2": "W₂ of the log-density",
    "kl_pq": "KL(p‖q)",
    "kl_qp": "KL(q‖p)",
}
LABELS = MEASURES | {
    "copied_share": "share of copies",
    "chance_share": "share of copies among unseen rows",
    "held_out_loss": "denoising loss on unseen rows",
    "kl": "KL",
    "theorem": "the theorem's bound",
    "corollary": "the corollary's bound",
    "kl_measured": "KL, measured",
    "score_loss": "score loss J",
    "true_error": "true error J",
    "log_likelihood": "log-likelihood",
    "oracle_log_likelihood": "log-likelihood of the exact posterior",
    "prior_log_likelihood": "log-likelihood with no context",
    "rmse": "RMSE",
    "oracle_rmse": "RMSE of the exact posterior",
    "prior_rmse": "RMSE with no context",
    "oracle_coverage": "coverage of the exact posterior",
    "prior_coverage": "coverage with no context",
    "critic_w1": "W₁ by the critic",
    "exact_w1": "W₁ by the LP",
    "backward": "E φ by the backward equation",
    "log_i": "log I(T)",
}


def label_of(name: str) -> str:
    """For a name within a stage, such as `w2` or `observables.height`."""
    if "." in name:
        return ("mean of " if name.startswith("mean.") else "") + name.partition(".")[2]
    return LABELS.get(name, name.replace("_", " "))


def known(estimate: Any) -> bool:
    return isinstance(estimate, dict) and estimate.get("value") is not None


def error_of(estimate: Json) -> float:
    """Its sampling, stepping and grid errors, added in quadrature."""
    return math.hypot(*(estimate.get(key) or 0 for key in ("stderr", "step_error", "grid_error")))


def with_error(value: float, error: float) -> str:
    """The error has two digits, and the value as many as that allows."""
    if not error > 1e-12 * abs(value):
        return f"{value:.6g}"
    places = 1 - math.floor(math.log10(error))
    if 0 <= places <= 8:
        return f"{value:.{places}f} ± {error:.{places}f}"
    digits = max(1, places + math.floor(math.log10(abs(value) or error)))
    return f"{value:.{digits}e} ± {error:.1e}"


def in_words(estimate: Json) -> str:
    return with_error(estimate["value"], error_of(estimate)) if known(estimate) else "withheld"


def estimates_in(stage: Json, columns: list[str]) -> Iterator[tuple[str, Json]]:
    """Every estimate of a stage under a name. The means of the first few components count as estimates."""
    for name, entry in stage.items():
        if name == "observables":
            yield from ((f"observables.{key}", estimate) for key, estimate in entry.items())
        elif (
            isinstance(entry, dict) and "value" in entry and not name.endswith(("_error", "_stderr"))
        ) or name == "true_error":
            yield name, entry
        elif name in ("log_i", "offset"):
            yield name, {"value": entry}
        elif name in ("copied_share", "chance_share", "loss"):
            yield name, {"value": entry, "stderr": stage[f"{name}_stderr"]}
    if isinstance(stage.get("mean"), list):
        errors = {key: stage.get(f"mean_{key}") for key in ("stderr", "step_error", "grid_error")}
        for c, value in enumerate(stage["mean"][:4]):
            own = {key: values[c] for key, values in errors.items() if isinstance(values, list)}
            yield f"mean.{columns[c] if columns else f'x{c + 1}'}", {"value": value} | own


def stages_of(summary: Json) -> dict[str, Json]:
    return {
        name: stage
        for name, stage in summary.items()
        if isinstance(stage, dict) and name not in ("data", "sde")
    }
