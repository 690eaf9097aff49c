"""The audit of the theorem."""

from collections.abc import Iterator

import numpy as np

from driftback.pictures.style import (
    BLUE,
    GREEN,
    GREY,
    RED,
    Picture,
    View,
    band,
    error_bars,
    legend_above,
    panels,
    scale_for,
    values_of,
)

LOG_10 = np.log(10)


def beside_the_distance(view: View) -> Iterator[Picture]:
    if (series := view.run.get("bound_series")) is None:
        return
    t, at, log_bound = series["time"], series["snapshot_time"], series["log_bound"]
    # A vacuous bound would flatten the distance, and may overflow.
    apart = float(log_bound.max()) > np.log(100 * float(np.fmax(series["w2"], series["gelbrich"]).max()))
    figure, all_axes = panels(1 + apart, height=2.5)
    if apart:
        all_axes[0].plot(t, log_bound / LOG_10, color=RED, label="the theorem's bound")
        all_axes[0].set(xlabel="t", ylabel="log₁₀ of the bound")
    else:
        all_axes[0].plot(t, np.exp(log_bound), color=RED, label="the theorem's bound")
    axes = all_axes[-1]
    if series["w2"].notnull().any():
        axes.errorbar(
            at,
            series["w2"],
            series["w2_stderr"],
            fmt="o",
            color="black",
            capsize=2,
            label="W₂, measured",
            zorder=3,
        )
        axes.plot(at, series["w2_floor"], "_--", color=GREY, linewidth=0.9, markersize=8, label="floor of W₂")
    if series["gelbrich"].notnull().any():
        axes.plot(at, series["gelbrich"], "x", color=BLUE, markersize=6, label="Gelbrich's lower bound")
    axes.set(xlabel="t", ylabel="W₂(pₜ, qₜ)")
    axes.update_datalim([(float(t[0]), 0), (float(t[-1]), 0)])
    axes.autoscale_view()
    legend_above(figure, 4 if apart else 2)
    yield Picture(
        "bound",
        "The bound beside the measured distance",
        "At each time, for the reverse run from T down to there. Bars are one standard error.",
        [figure],
    )


def terms(view: View) -> Iterator[Picture]:
    if (series := view.run.get("bound_series")) is None:
        return
    t = series["time"]
    figure, (error, constants, growth, integrand) = panels(4, height=1.9)
    band(error, t, series["b"], series["b_stderr"], BLUE)
    error.set(ylabel="score error b", yscale=scale_for(series["b"]))
    if error.get_yscale() == "linear":
        error.set_ylim(0, 1.1 * float(series["b"].max()) or 1)
    constants.plot(t, series["l_f"], color=GREEN, label="$L_f$")
    constants.plot(t, series["l_s"], color=RED, label="$L_s$")
    constants.set(
        ylabel="Lipschitz constants", yscale="symlog" if float(abs(series["l_s"]).max()) > 100 else "linear"
    )
    constants.legend()
    growth.plot(t, series["log_i"], color=BLUE)
    growth.set(ylabel="log I")
    integrand.plot(t, series["log_integrand"], color=BLUE)
    integrand.set(ylabel="log of the integrand")
    for axes in figure.axes:
        axes.set_xlabel("t")
    yield Picture(
        "bound-terms",
        "The terms of the bound",
        "The bound is the integral of (1 + η²)/2 · g² I √b, and the offset.",
        [figure],
    )


def along_training(view: View) -> Iterator[Picture]:
    bound = view.run.summary.get("bound", {})
    if "training" not in bound:
        return
    audits = sorted([*bound["training"], bound], key=lambda audit: audit["score_loss"]["value"] or np.inf)
    column = {
        name: [audit[name] for audit in audits]
        for name in ("score_loss", "corollary", "theorem", "w2", "gelbrich")
    }
    loss = values_of(column["score_loss"])
    figure, (axes,) = panels(1, height=3)
    axes.plot(
        loss, values_of(column["corollary"]), "s--", color=GREEN, linewidth=0.9, label="the corollary's bound"
    )
    axes.plot(loss, values_of(column["theorem"]), "^-", color=RED, linewidth=0.9, label="the theorem's bound")
    error_bars(axes, loss, column["w2"], "black", "W₂, measured", "o")
    axes.plot(loss, values_of(column["w2"], "floor"), "--", color=GREY, linewidth=0.9, label="floor of W₂")
    axes.plot(
        loss, values_of(column["gelbrich"]), "x", color=BLUE, markersize=5, label="Gelbrich's lower bound"
    )
    axes.set(xlabel="score loss J", ylabel="W₂(p₀, q₀)", xscale="log", yscale="log")
    legend_above(figure, 3)
    yield Picture(
        "bound-training",
        "The bound along training",
        "Each point is the network after some number of steps.",
        [figure],
    )
