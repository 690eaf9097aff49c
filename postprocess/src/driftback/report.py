"""What goes into a report, and in which order."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from driftback import page
from driftback.estimates import estimates_in, in_words, known, label_of, stages_of, with_error
from driftback.files import FileError
from driftback.finding import finding_of
from driftback.folders import Shortener, names_of
from driftback.grain import has_rows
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


def results_section(run: Run, shorten: Shortener) -> str:
    rows = [
        list(map(shorten, result_row(name_of(stage), name, estimate)))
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


def deck_section(run: Run, title: str, shorten: Shortener) -> str:
    """Paths cannot be found in a deck that does not parse, so it is left out."""
    if not run.deck:
        return ""
    text = shorten.deck(run.deck_text)
    rest = "\n… deck.toml has the rest" if len(text) > MOST_DECK_CHARACTERS else ""
    return page.section(title, page.element("pre", text[:MOST_DECK_CHARACTERS] + rest))


def notes_of(summary: Json) -> list[str]:
    owners = [summary, *stages_of(summary).values()]
    return [note for owner in owners for note in owner.get("notes", [])]


def sweep_section(sweep: Sweep) -> str:
    results = sweep.headlines()[:6]
    rows = [
        [
            row.name,
            *(str(row.keys.get(key, ""))[:200] for key in sweep.keys),
            *(in_words(row.results[name]) if name in row.results else "" for name in results),
        ]
        for row in sweep.rows
    ]
    return page.section("Results", page.table(["run", *sweep.keys, *results], rows))


@dataclass
class Report:
    """`keep` is given each picture that goes on the page."""

    runs: Sequence[Run]
    keep: Callable[[Picture], None]
    finding: str = ""
    parts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.shorten = Shortener(self.runs)

    @contextmanager
    def attempting(self, what: str) -> Iterator[None]:
        """Whatever befalls one part of the page, the others are still drawn."""
        try:
            with self.runs[0].sparing():
                yield
        except CompareError as error:
            self.notes.append(f"The page lacks {what}, because {error}.")
        except Exception:
            traceback.print_exc()
            self.faults.append(f"The page lacks {what}, because of a fault in driftback-post.")

    def add(self, what: str, pictures: Iterator[Picture]) -> None:
        drawn = []
        with self.attempting(what):
            for picture in pictures:
                for figure in picture.frames:
                    plain_ticks(figure)
                caption = self.shorten(picture.caption)
                self.parts.append(page.picture_section(replace(picture, caption=caption)))
                drawn.append(picture)
        for picture in drawn:  # a figure that cannot be saved is no fault of the drawing
            self.keep(picture)

    def whole(self, title: str) -> str:
        problems = [problem for run in self.runs for problem in run.problems] + self.faults
        warnings = [
            page.bullets(map(self.shorten, problems), "problems"),
            page.bullets(map(self.shorten, dict.fromkeys(self.notes)), "notes"),
        ]
        return page.page(f"driftback: {title}", self.finding, warnings + self.parts)

    def of_run(self, components: list[int], show_rows: bool) -> str:
        (run,) = self.runs
        view = View(run, components or list(range(min(len(run.columns), MOST_COMPONENTS))), show_rows)
        if show_rows and has_rows(run):
            self.notes.append("This page holds rows of the table, since it was made with --show-rows.")
        with self.attempting("the finding"):
            self.finding = self.shorten(finding_of(run))
        with self.attempting("the run's notes"):
            self.notes += notes_of(run.summary)
        run.verify_other_files()
        for what, draw in DRAWINGS.items():
            self.add(what, from_sound_snapshots(draw, view))
        with self.attempting("the table of results"):
            self.parts.append(results_section(run, self.shorten))
        with self.attempting("the deck"):
            self.parts.append(deck_section(run, "The resolved deck", self.shorten))
        return self.whole(names_of(self.runs)[0])

    def of_runs(self) -> str:
        sweep = Sweep(self.runs)
        sweep.drop_folders(self.shorten)
        self.notes += [f"{row.name} is not finished." for row in sweep.rows if not row.run.finished]
        with self.attempting("the finding"):
            self.finding = sweep.finding()
        self.add("the plots", sweep_pictures(sweep))
        with self.attempting("the table of results"):
            self.parts.append(sweep_section(sweep))
        with self.attempting("the deck"):
            title = f"The resolved deck of {sweep.rows[0].name}"
            self.parts.append(deck_section(self.runs[0], title, self.shorten))
        return self.whole(f"{len(self.runs)} runs")
