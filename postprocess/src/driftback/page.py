"""One HTML page that needs nothing else. Every piece of text is escaped here, or by Matplotlib within a
figure."""

import base64
import hashlib
import io
import re
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

import matplotlib
from matplotlib.figure import Figure

from driftback.pictures.style import Picture

OPENING = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="generator" content="driftback-post">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
"""


def element(tag: str, text: object, kind: str = "") -> str:
    return (
        f'<{tag} class="{kind}">{escape(str(text))}</{tag}>'
        if kind
        else f"<{tag}>{escape(str(text))}</{tag}>"
    )


def bullets(lines: Iterable[str], kind: str) -> str:
    items = "".join(element("li", line) for line in lines)
    return f'<ul class="{kind}">{items}</ul>' if items else ""


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """It leaves out empty columns."""
    columns = [
        column for column in zip(headings, *rows, strict=True) if any(cell != "" for cell in column[1:])
    ]
    lines = [
        "".join(element("td" if k else "th", cell, "short" if len(str(cell)) <= 24 else "") for cell in row)
        for k, row in enumerate(zip(*columns, strict=True))
    ]
    return '<div class="wide"><table>' + "".join(f"<tr>{line}</tr>" for line in lines) + "</table></div>"


def section(title: str, *parts: str) -> str:
    return f"<section>{element('h2', title)}{''.join(parts)}</section>"


def svg_of(figure: Figure, salt: str) -> str:
    """The salt keeps its ids apart from those of other figures on the page."""
    text = io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": salt}):
        figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    svg = text.getvalue()[text.getvalue().index("<svg") :]
    size = f'style="width:{125 * figure.get_figwidth():.0f}px"'
    return re.sub(r'width="[^"]*" height="[^"]*"', size, re.sub(r'<g id="[^"]*"', "<g", svg), count=1)


def picture_section(picture: Picture) -> str:
    frames = []
    for k, figure in enumerate(picture.frames):
        label = escape(picture.labels[k] if picture.labels else picture.title)
        hidden = "" if k == picture.start else " hidden"
        svg = svg_of(figure, f"{picture.name} {k}")
        frames.append(f'<div class="frame" role="img" aria-label="{label}"{hidden}>{svg}</div>')
    if len(frames) > 1:
        reach = f'max="{len(frames) - 1}" value="{picture.start}"'
        slider = f'<input type="range" {reach} autocomplete="off" aria-label="time">'
        frames.append(f'<div class="slider">{slider}{element("output", picture.labels[picture.start])}</div>')
    return section(
        picture.title,
        f'<figure id="{escape(picture.name)}">',
        *frames,
        element("figcaption", picture.caption),
        "</figure>",
    )


def page(title: str, finding: str, parts: Iterable[str]) -> str:
    style, script = (
        files("driftback").joinpath(name).read_text(encoding="utf-8") for name in ("page.css", "page.js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return "\n".join(
        [
            OPENING + f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
            element("title", title),
            f"<style>{style}</style>\n<main>",
            element("h1", title),
            element("p", finding, "finding"),
            *parts,
            f"</main>\n<script>{script}</script>\n</html>\n",
        ]
    )
