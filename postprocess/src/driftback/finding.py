"""What a run found, in a sentence or two."""

from driftback.estimates import LABELS, error_of, estimates_in, in_words, known, stages_of
from driftback.run import Json, Run


def of_bound(bound: Json) -> str:
    if "proved" not in bound:
        return "The theorem does not apply to this run."
    theorem = f"{bound['theorem']['value']:.4g}" if known(bound["theorem"]) else "beyond double precision"
    measure = "w2" if known(bound["w2"]) else "gelbrich"
    verdict = {
        "holds": "The bound holds",
        "violated": "The bound is violated",
        "vacuous": "The bound is vacuous, since second moments give a better one",
        "unresolved": "The measured distance is too coarse to test the bound",
    }[bound["verdict"]]
    caveat = "" if bound["proved"] else " The bound rests on estimates, so it is not proved."
    return (
        f"{verdict}: it is {theorem}, and the measured {LABELS[measure]} is "
        f"{in_words(bound[measure])}.{caveat}"
    )


def of_measure(measure: Json, subject: str) -> str:
    """The program writes the finding. For a summary of 0.2.0 it is made here."""
    if "finding" in measure:
        rate = f"False alarms come for at most {measure['false_alarm_rate']:.0%} of perfect samplers."
        return f"{measure['finding']} {rate}"
    distances = [name for name in ("w2", "w1", "sliced_w2", "gelbrich") if known(measure.get(name))]
    if not distances:
        return (
            f"For {subject}, KL from the data is {in_words(measure['kl_pq'])}." if "kl_pq" in measure else ""
        )

    def figures(name: str) -> str:
        return f"{LABELS[name]} is {in_words(measure[name])}, against a floor of {measure[name]['floor']:.3g}"

    apart = [name for name in distances if measure[name]["verdict"] == "above its floor"]
    if apart:
        unseen = (
            f", though {LABELS[distances[0]]} is {measure[distances[0]]['verdict']}"
            if distances[0] not in apart
            else ""
        )
        return f"T{subject[1:]} differ from the data: {figures(apart[0])}{unseen}."
    for name in ("kl_pq", "kl_qp"):
        kl = measure.get(name, {})
        if (
            known(kl)
            and kl.get("verdict", "above its floor") == "above its floor"
            and kl["value"] > 3 * error_of(kl)
        ):
            return f"T{subject[1:]} differ from the data: {LABELS[name]} is {in_words(kl)}."
    if low := [name for name in distances if measure[name]["verdict"] == "below its floor"]:
        return f"T{subject[1:]} score below the floor, as ones with too little spread can: {figures(low[0])}."
    return f"No measure tells {subject} from the data: {figures(distances[0])}."


def of_measures(summary: Json) -> str:
    if "measure_wgan" in summary:
        pair = {"measure": "the diffusion's samples", "measure_wgan": "the WGAN's samples"}
        return " ".join(of_measure(summary[name], subject) for name, subject in pair.items())
    text = of_measure(summary["measure"], "the samples" if "reverse" in summary else "the WGAN's samples")
    copied = summary["measure"].get("copied_share")
    return (
        f"{text} But {copied:.0%} of them are copies of its rows."
        if isinstance(copied, float) and copied > 0.5 and "finding" not in summary["measure"]
        else text
    )


def of_process(cnp: Json) -> str:
    if not known(cnp.get("log_likelihood")):
        return f"A saved neural process made {cnp.get('predictions', 0):,} predictions."
    ceiling = cnp["oracle_log_likelihood"]
    exact = f" and {ceiling['value']:.3g} for the exact posterior" if known(ceiling) else ""
    return (
        "On unseen tasks the neural process has a log-likelihood of "
        f"{in_words(cnp['log_likelihood'])}, against "
        f"{cnp['prior_log_likelihood']['value']:.3g} with no context{exact}. "
        f"Its 95% band covers {cnp['coverage']['value']:.1%} of the targets."
    )


def of_encoding(encode: Json) -> str:
    if not known(encode["log_likelihood"]):
        return f"The flow encoded {encode['points']:,} points."
    kl = f", and KL from the data is {in_words(encode['kl'])}" if known(encode["kl"]) else ""
    return (
        f"The mean log-likelihood of {encode['points']:,} points is {in_words(encode['log_likelihood'])}{kl}."
    )


def of_ending(stage: Json, when: str, columns: list[str]) -> str:
    if "survival" in stage:
        exits = (
            f", and the mean exit time is {in_words(stage['exit_time'])}" if known(stage["exit_time"]) else ""
        )
        return f"{when}, the share that is still inside is {in_words(stage['survival'])}{exits}."
    names = [name for name, estimate in stage.get("observables", {}).items() if known(estimate)][:2]
    means = [(name, stage["observables"][name]) for name in names]
    if not means and isinstance(stage.get("mean"), list):
        means = [
            (name.removeprefix("mean."), mean)
            for name, mean in estimates_in(stage, columns)
            if name.startswith("mean.")
        ]
    return (
        f"{when}, "
        + " and ".join(f"the mean of {name} is {in_words(mean)}" for name, mean in means[:2])
        + "."
        if means
        else ""
    )


def of_withheld_moments(grid: Json) -> list[str]:
    """A heavy tail can cost a grid its covariance and leave its mean."""
    withheld = [name for name in ("mean", "covariance") if isinstance(grid.get(name), dict)]
    return [f"The grid's {name} is withheld: {grid[name]['reason']}." for name in withheld[:1]]


def of_stages(summary: Json, columns: list[str]) -> list[str]:
    """The weightiest comes first."""
    found = [of_bound(summary["bound"])] if "bound" in summary else []
    found += [of_measures(summary)] if "measure" in summary else []
    found += [of_process(summary["cnp"])] if "cnp" in summary else []
    found += [of_encoding(summary["encode"])] if "encode" in summary else []
    steady = summary.get("fokker_planck", {}).get("steady")
    for name, when in {
        "forward": "At the end of the forward run",
        "fokker_planck": "In the steady state" if steady else "On the grid at the final time",
        "reverse": "At the end of the reverse run",
        "wgan": "In the WGAN's samples",
    }.items():
        if name in summary:
            withheld = of_withheld_moments(summary[name]) if name == "fokker_planck" else []
            found.append(" ".join([of_ending(summary[name], when, columns), *withheld]).strip())
    if "train" in summary:
        train = summary["train"]
        rows, loss, gaussian = (
            (" on unseen rows", "held_out_loss", "held_out_loss_of_gaussian")
            if "held_out_loss" in train
            else ("", "denoising_loss", "loss_of_gaussian")
        )
        found.append(
            f"The trained score has a denoising loss of {in_words(train[loss])}{rows}, against "
            f"{train[gaussian]:.3g} for a Gaussian."
        )
    return [text for text in found if text]


def of_steps(summary: Json) -> list[str]:
    """What the last ensemble's steps do to its figures, if that outweighs the sampling error."""
    stage = summary.get("reverse") or summary.get("forward") or {}
    if "step_finding" in stage:
        return [stage["step_finding"]]
    reason = stage["mean"].get("reason", "") if isinstance(stage.get("mean"), dict) else ""
    return [f"The mean is withheld: {reason}."] if "steps" in reason else []


def of_disagreement(summary: Json) -> list[str]:
    """Between the particles and the grid. It puts the figures of both in doubt."""
    text = summary.get("fokker_planck", {}).get("disagreement")
    return [f"{text[0].upper()}{text[1:].removesuffix('.')}."] if text else []


def finding_of(run: Run) -> str:
    doubts, found = of_disagreement(run.summary), of_stages(run.summary, run.columns)
    if run.finished:
        lead = " ".join(doubts + of_steps(run.summary)[:1] + found[:1])
        return lead or "The run is finished, but has no result that can be read."
    done = ", ".join(stages_of(run.summary))
    reach = f"; its last checkpoint has the results of {done}" if done else ""
    return " ".join([f"The run is not finished{reach}.", *doubts, *found[:1]])
