"""Keeps absolute paths off a page."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeGuard

from driftback.run import Run

# The folders of a path that the run does not name. Their names may have spaces, but then no punctuation.
ANY_FOLDERS = r"""(?<![^\s'"`=:,(\[])/(?:(?:[^\s/]+|[^\s/.,:;][^\n/.,:;]*[^\s/.,:;'"])/)+"""
TOML_TEXT = r'''#.*|"""(?s:\\.|.)*?"{3,5}|\'\'\'(?s:.)*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*\''''


def is_path(value: object) -> TypeGuard[str]:
    """Of a deck's value. A resolved deck has only absolute paths, and no formula starts like one."""
    return isinstance(value, str) and value.startswith("/")


def file_of(path: str) -> str:
    """Without any dataset, as in `/folder/file.h5:group/dataset`."""
    return re.sub(r"(\.[A-Za-z]\w*):.*", r"\1", path, count=1, flags=re.DOTALL)


def tail_of(path: str, count: int) -> str:
    """The last so many names. A dataset stays with its file."""
    return "/".join(file_of(path).split("/")[1:][-count:]) + path.removeprefix(file_of(path))


def short_names(paths: Iterable[str]) -> dict[str, str]:
    """Drops their common parent. Where they have none, it keeps only as much as tells them apart."""
    distinct = set(paths)
    parent = posixpath.commonpath([posixpath.dirname(file_of(path)) for path in distinct] or ["/"])
    if parent != "/":
        return {path: path.removeprefix(f"{parent}/") for path in distinct}
    count = 1
    while len({tail_of(path, count) for path in distinct}) < len(distinct):
        count += 1
    return {path: tail_of(path, count) for path in distinct}


def names_of(runs: Sequence[Run]) -> list[str]:
    paths = ["/" + "/".join(run.path.resolve().parts[1:]) for run in runs]
    names = short_names(paths)
    return [names[path] for path in paths]


def texts_in(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, entry in value.items():
            yield from texts_in(entry, name)
    elif isinstance(value, list):
        for entry in value:
            yield from texts_in(entry, key)
    elif isinstance(value, str):
        yield key, value


class Shortener:
    """Takes the folders out of any text on these runs, and leaves their formulas and columns alone."""

    def __init__(self, runs: Sequence[Run]) -> None:
        known: dict[str, str] = {}
        for run, name in zip(runs, names_of(runs), strict=True):
            for key, text in texts_in([run.deck, run.columns]):
                if is_path(text):
                    known |= {path: tail_of(path, 1) for path in (text, file_of(text))}
                elif "/" in text and key != "petsc_options":
                    known[text] = text
            known |= {f"{path}/": f"{name}/" for path in (run.path, run.path.absolute(), run.path.resolve())}
        known.pop("/", None)
        # Errors quote a path as Python or C++ would.
        self.known = {
            form: short
            for text, short in known.items()
            for form in (text, repr(text)[1:-1], repr(f'"{text}')[2:-1], quoted(text)[1:-1])
        }
        longest_first = "|".join(map(re.escape, sorted(self.known, key=len, reverse=True)))
        self.pattern = re.compile(rf"(?<![\w/.])(?:{longest_first})|{ANY_FOLDERS}")

    def __call__(self, text: str) -> str:
        return self.pattern.sub(lambda found: self.known.get(found[0], ""), text)

    def deck(self, text: str) -> str:
        """It must be valid TOML."""

        def shortened(found: re.Match[str]) -> str:
            if found[0].startswith("#"):
                return self(found[0])
            value = tomllib.loads(f"value = {found[0]}")["value"]
            return found[0] if self(value) == value else quoted(self(value))

        return re.sub(TOML_TEXT, shortened, text)


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
