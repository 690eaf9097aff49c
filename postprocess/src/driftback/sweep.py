"""Several runs: the keys in which they differ, and their results."""

import csv
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TextIO

from driftback.estimates import (
    LENGTHS,
    MEASURES,
    error_of,
    estimates_in,
    in_words,
    known,
    label_of,
    stages_of,
)
from driftback.folders import Shortener, is_path, names_of, short_names
from driftback.run import Json, Run

# Results in the order of their interest. The first stage here that the runs have gives the headlines.
HEADLINES = {
    "bound": ["theorem", "w2", "offset", "gelbrich", "score_loss", "log_i"],
    "measure": list(MEASURES),
    "cnp": ["log_likelihood", "rmse", "coverage"],
    "encode": ["log_likelihood", "kl"],
    "train": ["held_out_loss", "true_error", "denoising_loss"],
}
PARTS = (
    "stderr",
    "step_error",
    "grid_error",
    "floor",
    "floor_stderr",
    "excess",
    "excess_stderr",
    "resolution",
    "verdict",
    "reason",
)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < float("inf")


def dotted(table: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Lists and flags become text, and a list of one its entry."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from dotted(value, f"{prefix}{key}.")
            continue
        single = value[0] if isinstance(value, list) and len(value) == 1 else value
        yield (
            prefix + key,
            json.dumps(single, ensure_ascii=False) if isinstance(single, list | bool) else single,
        )


@dataclass(frozen=True)
class Row:
    run: Run
    name: str
    keys: Json
    results: dict[str, Json]


def row_of(run: Run) -> Row:
    stages = stages_of(run.summary).items()
    results = {
        f"{stage}.{name}": entry for stage, own in stages for name, entry in estimates_in(own, run.columns)
    }
    return Row(run, str(run.path), dict(dotted(run.deck)), results)


class Sweep:
    def __init__(self, runs: Sequence[Run]) -> None:
        self.rows = [row_of(run) for run in runs]
        every = dict.fromkeys(key for row in self.rows for key in row.keys)
        self.keys = [key for key in every if self.variety([key]) > 1]
        self.results = list(dict.fromkeys(name for row in self.rows for name in row.results))

    def drop_folders(self, shorten: Shortener) -> None:
        """From the runs' names and keys, as far as leaves them apart."""
        names = names_of([row.run for row in self.rows])
        self.rows = [replace(row, name=name) for row, name in zip(self.rows, names, strict=True)]
        for key in self.keys:
            paths = short_names(row.keys[key] for row in self.rows if is_path(row.keys.get(key)))
            for row in self.rows:
                if isinstance(text := row.keys.get(key), str):
                    row.keys[key] = paths.get(text) or shorten(text)

    def variety(self, keys: Sequence[str]) -> int:
        """How many combinations of their values there are."""
        return len({tuple(row.keys.get(key) for key in keys) for row in self.rows if row.keys})

    def free_keys(self) -> list[str]:
        """Leaves out each key that those before it settle, as the steps settle the defaults that follow from
        them. The seed comes last, since it may settle everything."""
        free: list[str] = []
        for key in sorted(self.keys, key=lambda key: key == "seed"):
            if self.variety([*free, key]) > self.variety(free):
                free.append(key)
        return free

    def describe(self, row: Row, keys: Sequence[str]) -> str:
        ends = [key.rpartition(".")[2] for key in keys]
        names = [end if ends.count(end) == 1 else key for key, end in zip(keys, ends, strict=True)]
        return ", ".join(
            f"{name}={row.keys[key]}" for key, name in zip(keys, names, strict=True) if key in row.keys
        )

    def headlines(self) -> list[str]:
        """The results that some run knows and that are most worth plotting."""
        found = [name for name in self.results if any(known(row.results.get(name)) for row in self.rows)]
        if self.rows[1:]:
            found = [
                name
                for name in found
                if len({row.results.get(name, {}).get("value") for row in self.rows}) > 1
            ] or found
        for stage, names in HEADLINES.items():
            if chosen := [f"{stage}.{name}" for name in names if f"{stage}.{name}" in found]:
                return (
                    sorted(chosen, key=self.resolving_power, reverse=True) if stage == "measure" else chosen
                )
        return sorted(found, key=lambda name: ".mean." in name)

    def resolving_power(self, name: str) -> tuple[bool, bool, bool, float]:
        """Sorts measures. The best has a test in every run, so that it cannot rank them backwards, tells them
        apart, is a length, and has the most errors between its extremes."""
        found = [row.results[name] for row in self.rows if known(row.results.get(name))]
        if not all("resolution" in one for one in found):
            return False, False, False, 0
        low, high = (pick(found, key=lambda one: one["value"]) for pick in (min, max))
        errors = (high["value"] - low["value"]) / (math.hypot(error_of(low), error_of(high)) or math.inf)
        apart = errors > 4 and any(one["strength"] > 1 for one in found)
        finest = -max(one["resolution"] for one in found)
        return True, apart, name.partition(".")[2] in LENGTHS, errors if apart else finest

    def verdicts(self, leading: str) -> str:
        seen = [row.results.get(leading, {}).get("resolution") for row in self.rows]
        verdicts = [row.run.summary.get("measure", {}).get("verdict") for row in self.rows]
        judged = verdicts.count("differs") + verdicts.count("matches")
        if not judged or not any(seen):
            return ""
        finest, coarsest = (f"{pick(filter(None, seen)):.2g}" for pick in (min, max))
        least = finest if finest == coarsest else f"{finest} to {coarsest}"
        return (
            f" It could have seen a difference of {least} from the data."
            f" The verdict is “differs” in {verdicts.count('differs')} of {judged}."
        )

    def finding(self) -> str:
        alike = "have the same deck." if all(row.keys for row in self.rows) else "lack a deck to compare."
        text = f"These {len(self.rows)} runs " + (
            f"differ in {', '.join(self.free_keys())}." if self.keys else alike
        )
        for name in self.headlines()[:1]:
            rows = sorted(
                (row for row in self.rows if known(row.results.get(name))),
                key=lambda row: row.results[name]["value"],
            )
            low, high = (
                f"{in_words(row.results[name])} ({self.describe(row, self.free_keys()) or row.name})"
                for row in (rows[0], rows[-1])
            )
            stage, _, own = name.partition(".")
            text += f" In [{stage}], {label_of(own)} goes from {low} to {high}."
            text += self.verdicts(name)
        return text

    def columns(self) -> dict[str, list[Any]]:
        table: dict[str, list[Any]] = {"run": [row.name for row in self.rows]}
        table["finished"] = [json.dumps(row.run.finished) for row in self.rows]
        table |= {key: [row.keys.get(key) for row in self.rows] for key in self.keys}
        for name in self.results:
            table[name] = [row.results.get(name, {}).get("value") for row in self.rows]
            parts = {
                f"{name}.{part}": [row.results.get(name, {}).get(part) for row in self.rows] for part in PARTS
            }
            table |= {
                heading: cells for heading, cells in parts.items() if any(cell is not None for cell in cells)
            }
        for stage in dict.fromkeys(stage for row in self.rows for stage in stages_of(row.run.summary)):
            for part in ("verdict", "steps", "score_evaluations", "seconds"):
                cells = [
                    row.run.summary.get(stage, {}).get(part, row.keys.get(f"{stage}.{part}"))
                    for row in self.rows
                ]
                table |= {f"{stage}.{part}": cells} if any(cell is not None for cell in cells) else {}
        return table


def write_csv(sweep: Sweep, out: TextIO) -> None:
    """Text that a spreadsheet would take for a formula gets an apostrophe."""
    columns = sweep.columns()
    for row in [columns, *zip(*columns.values(), strict=True)]:
        csv.writer(out).writerow(
            f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
            for cell in row
        )
