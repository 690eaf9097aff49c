"""driftback-post"""

import argparse
import re
import sys
import warnings
from functools import partial
from importlib.metadata import version
from pathlib import Path

import matplotlib.style

from driftback import page
from driftback.pictures.style import MOST_COMPONENTS, STYLE, Picture
from driftback.report import Report
from driftback.run import Run, open_run
from driftback.sweep import Sweep, write_csv

FORMATS = ("png", "svg", "pdf")


class InputError(Exception):
    pass


def formats_in(text: str) -> list[str]:
    formats = [word.strip().lower() for word in text.split(",")]
    if not set(formats) <= set(FORMATS):
        raise argparse.ArgumentTypeError(f"'{text}' is not among {', '.join(FORMATS)}")
    return formats


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="driftback-post", description="Pictures and tables of driftback's runs."
    )
    top.add_argument("--version", action="version", version=version("driftback"))
    commands = top.add_subparsers(required=True)
    report = commands.add_parser("report", help="write one HTML page on a run, or on how several differ")
    report.add_argument(
        "--out", type=Path, metavar="FILE", help="the page; by default report.html in the first DIR"
    )
    report.add_argument(
        "--figures",
        type=formats_in,
        default=[],
        metavar="png,svg,pdf",
        help="also save each figure, in a folder beside the page",
    )
    report.add_argument(
        "--columns", metavar="a,b", help=f"the components to draw; by default the first {MOST_COMPONENTS}"
    )
    report.add_argument(
        "--show-rows", action="store_true", help="draw a table's rows where they are; not for a page to mail"
    )
    report.set_defaults(command=report_command)
    table = commands.add_parser("table", help="write the keys that differ and the results, as CSV")
    table.add_argument("--out", type=Path, metavar="FILE", help="a new file; by default standard output")
    table.set_defaults(command=table_command)
    for command in (report, table):
        command.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="a run's folder")
    return top


def components_named(run: Run, names: str) -> list[int]:
    components = []
    for name in map(str.strip, names.split(",")):
        alike = [k for k, column in enumerate(run.columns) if column.casefold() == name.casefold()]
        if not alike:
            raise InputError(
                f"--columns: {run.path} has no column '{name}', but {', '.join(run.columns[:20]) or 'none'}"
            )
        components.append(run.columns.index(name) if name in run.columns else alike[0])
    return list(dict.fromkeys(components))


def save(folder: Path, formats: list[str], picture: Picture) -> None:
    name = re.sub(r"[^\w.-]", "_", picture.name)
    for kind in formats:
        folder.mkdir(exist_ok=True)
        for k, figure in enumerate(picture.frames):
            figure.savefig(
                folder / (f"{name}-{k:02}.{kind}" if len(picture.frames) > 1 else f"{name}.{kind}")
            )


def report_command(runs: list[Run], arguments: argparse.Namespace) -> int:
    out: Path = arguments.out or runs[0].path / "report.html"
    if out.suffix.lower()[1:] in FORMATS:
        raise InputError(
            f"--out names an HTML page, not {out.name}; --figures {out.suffix[1:]} saves the figures"
        )
    if out.is_symlink():
        raise InputError(f"{out} is a symbolic link. Remove it, or pass --out for another name")
    if out.exists():
        with out.open("rb") as file:
            if not page.OPENING.encode().startswith(file.read(len(page.OPENING))):
                raise InputError(
                    f"{out} is in the way, and is not a report. Move it, or pass --out for another name"
                )
    if not out.parent.is_dir():
        raise InputError(f"the folder of {out} does not exist")
    components = components_named(runs[0], arguments.columns) if arguments.columns else []
    report = Report(runs, partial(save, out.with_name(f"{out.stem}-figures"), arguments.figures))
    with matplotlib.style.context(["default", STYLE]):
        text = report.of_runs() if runs[1:] else report.of_run(components, arguments.show_rows)
    out.write_bytes(text.encode(errors="replace"))
    print(f"{report.finding}\nThe report is {out}")
    return 1 if report.faults else 0


def table_command(runs: list[Run], arguments: argparse.Namespace) -> int:
    sweep = Sweep(runs)
    if arguments.out is None:
        write_csv(sweep, sys.stdout)
    else:
        with arguments.out.open("x", encoding="utf-8", newline="") as out:
            write_csv(sweep, out)
    return 0


def main() -> int:
    arguments = parser().parse_args()
    warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
    try:
        # runs/* also matches what was saved beside the runs.
        folders = [path for path in arguments.folders if not path.is_file()] or arguments.folders
        return int(arguments.command([open_run(folder) for folder in folders], arguments))
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
