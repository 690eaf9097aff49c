"""What goes into a report, and in which order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from driftback import page
from driftback.estimates import estimates_in, in_words, known, label_of, stages_of, with_error
from driftback.files import FileError
from driftback.finding import finding_of
from driftback.pictures import bound, densities, distances, histories, learning
from driftback.pictures.style import MOST_COMPONENTS, Picture, View, name_of, plain_ticks
from driftback.pictures.sweeps import sweep_pictures
from driftback.program import CompareError
from driftback.run import Json, Run
from driftback.sweep import Sweep

MOST_DECK_CHARACTERS = 200_000
DRAWINGS: dict[str, Callable[[View], Iterator[Picture]]] = {
    "the bound": bound.beside_the_distance,
    "the bound along training": bound.along_training,
    "the terms of the bound": bound.terms,
    "the ensemble": densities.ensemble,
    "the overview": densities.overview,
    "the WGAN's samples": densities.generator,
    "the encoding": densities.encoding,
    "the marginals": densities.marginals,
    "the distances": distances.final,
    "the modes' shares": distances.mode_shares,
    "W₂ and KL over time": distances.between_stages,
    "the distances from the grid": distances.from_the_grid,
    "the transport plan": distances.plan,
    "the survival": histories.survival,
    "the observables": histories.observables,
    "the moments": histories.moments,
    "the paths": histories.paths,
    "the backward equation": densities.backward,
    "the score's training": learning.score_losses,
    "the WGAN's training": learning.wgan_losses,
    "the critic": learning.critic,
    "the predictions": learning.predictions,
    "the neural process's bands": learning.process_bands,
    "the neural process's scores": learning.process_scores,
    "the throughput": histories.throughput,
}


@contextmanager
def attempting(run: Run, what: str) -> Iterator[None]:
    """Whatever a damaged file does to one part of the page, the other parts are still drawn."""
    try:
        with run.sparing():
            yield
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        run.warn(f"{run.path} has a damaged file, so the page lacks {what}: {error!r}")


def from_sound_snapshots(draw: Callable[[View], Iterator[Picture]], view: View) -> Iterator[Picture]:
    """Numbers are read only as they are drawn, so a damaged snapshot makes the drawing start again."""
    done: set[str] = set()
    while True:
        try:
            for picture in draw(view):
                if picture.name not in done:
                    done.add(picture.name)
                    yield picture
            return
        except FileError as error:
            if not view.run.leave_out(error.path):
                raise
            view.run.warn(str(error))


def result_row(stage: str, name: str, estimate: Json) -> list[str]:
    if not known(estimate):
        return [stage, label_of(name), "withheld", "", "", "", estimate["reason"]]
    others = [f"{estimate[key]:.2g}" for key in ("step_error", "grid_error") if estimate.get(key)]
    floor, excess = (
        with_error(estimate[key], estimate[f"{key}_stderr"]) if key in estimate else ""
        for key in ("floor", "excess")
    )
    remark = f"proved in [{estimate['lower']:.6g}, {estimate['upper']:.6g}]" if "lower" in estimate else ""
    remarks = "; ".join(filter(None, [estimate.get("column"), estimate.get("verdict"), remark]))
    return [
        stage,
        label_of(name),
        with_error(estimate["value"], estimate.get("stderr", 0)),
        ", ".join(others),
        floor,
        excess,
        remarks,
    ]


def results_section(run: Run) -> str:
    rows = [
        result_row(name_of(stage), name, estimate)
        for stage, own in stages_of(run.summary).items()
        for name, estimate in estimates_in(own, run.columns)
    ]
    headings = [
        "stage",
        "result",
        "value ± standard error",
        "step or grid error",
        "floor",
        "excess",
        "remark",
    ]
    return page.section("Results", page.table(headings, rows)) if rows else ""


def deck_section(run: Run, title: str) -> str:
    rest = "\n… deck.toml has the rest" if len(run.deck_text) > MOST_DECK_CHARACTERS else ""
    return (
        page.section(title, page.element("pre", run.deck_text[:MOST_DECK_CHARACTERS] + rest))
        if run.deck
        else ""
    )


@dataclass
class Report:
    """`keep` is given each picture that goes on the page."""

    keep: Callable[[Picture], None]
    finding: str = ""
    parts: list[str] = field(default_factory=list)

    def add(self, pictures: Iterator[Picture]) -> None:
        for picture in pictures:
            for figure in picture.frames:
                plain_ticks(figure)
            self.parts.append(page.picture_section(picture))
            self.keep(picture)

    def of_run(self, run: Run, components: list[int]) -> str:
        view = View(run, components or list(range(min(len(run.columns), MOST_COMPONENTS))))
        notes = []
        with attempting(run, "the finding"):
            self.finding = finding_of(run)
            notes = [note for stage in stages_of(run.summary).values() for note in stage.get("notes", [])]
        for what, draw in DRAWINGS.items():
            with attempting(run, what):
                try:
                    self.add(from_sound_snapshots(draw, view))
                except CompareError as error:
                    notes.append(f"The page lacks {what}, because {error}.")
        with attempting(run, "the table of results"):
            self.parts.append(results_section(run))
        self.parts.append(deck_section(run, "The resolved deck"))
        warnings = [page.bullets(run.problems, "problems"), page.bullets(notes, "notes")]
        return page.page(f"driftback: {run.path.resolve().name}", self.finding, warnings + self.parts)

    def of_runs(self, runs: Sequence[Run]) -> str:
        sweep = Sweep(runs)
        self.finding = sweep.finding()
        self.add(sweep_pictures(sweep))
        results = sweep.headlines()[:6]
        rows = [
            [
                row.run.path,
                *(str(row.keys.get(key, ""))[:200] for key in sweep.keys),
                *(in_words(row.results[name]) if name in row.results else "" for name in results),
            ]
            for row in sweep.rows
        ]
        self.parts.append(page.section("Results", page.table(["run", *sweep.keys, *results], rows)))
        self.parts.append(deck_section(runs[0], f"The resolved deck of {runs[0].path}"))
        problems = page.bullets((problem for run in runs for problem in run.problems), "problems")
        notes = page.bullets((f"{run.path} is not finished." for run in runs if not run.finished), "notes")
        return page.page(f"driftback: {len(runs)} runs", self.finding, [problems, notes, *self.parts])
