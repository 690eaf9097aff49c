"""A report holds no absolute path and no row of a table, and owns up to its own faults."""

import html
import json
import re
import shutil
import sys
import tomllib

import h5py
import numpy as np
import pytest
from program import EXECUTABLE, INPUTS, ROOT, Program
from test_reports import figures_in, post

from driftback import command, open_run, page, report
from driftback.folders import Shortener, short_names
from driftback.pictures import densities, distances, histories, learning
from driftback.pictures.style import View

ROWS = np.random.default_rng(3).normal([50, 0], [10, 1], (60, 2))
SECRET = """secret d'ir "é" x.y"""
TABLE_DECK = """
particles = 1000
data = {kind = "file", path = "rows é.csv"}
sde.kind = "vp"
forward = {steps = 20, snapshots = 2, observables = {path = "x /2/ (1 + y^2)"}}
reverse = {steps = 20, pilot = 0}
wgan = {steps = 2, hidden = [8]}
encode = {path = "rows é.csv", steps = 4}
"""
PROCESS_DECK = """
[cnp]
tasks = "file"
file = "series.csv"
series = "name"
x = "day"
y = "level"
context = "seen.csv"
targets = "wanted.csv"
context_points = [2, 4]
steps = 5
hidden = [8]
test_tasks = 16
"""
pytestmark = pytest.mark.filterwarnings("ignore::driftback.FileWarning")


def csv_of(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A folder with an awkward name, which has the runs `table` and `process`."""
    program = Program(tmp_path_factory.mktemp("mailing") / SECRET)
    program.folder.mkdir()
    program.write("rows é.csv", csv_of("x,y", ROWS))
    program.run(program.write("table.toml", TABLE_DECK), out="table")
    days, levels = np.random.default_rng(4).uniform([19_000, 0], [19_300, 1], (120, 2)).T
    program.write("series.csv", csv_of("name,day,level", zip(np.arange(120) % 8, days, levels, strict=True)))
    program.write("seen.csv", csv_of("day,level", zip(days[:3], levels[:3], strict=True)))
    program.write("wanted.csv", csv_of("day", days[3:12, None]))
    program.run(program.write("process.toml", PROCESS_DECK), out="process")
    return program.folder


@pytest.fixture
def copy(made, tmp_path, monkeypatch):
    monkeypatch.setenv("DRIFTBACK", str(EXECUTABLE))
    unlisted = shutil.ignore_patterns(".driftback-files")  # so that the tests may edit its files
    return lambda name, to=None: shutil.copytree(
        made / name, tmp_path / SECRET / (to or name), ignore=unlisted
    )


@pytest.fixture
def quick_report(monkeypatch):
    """Runs the command here, and renders no figure. Returns its status and the page."""

    def run(folder, *words):
        monkeypatch.setattr(sys, "argv", ["driftback-post", "report", str(folder), *map(str, words)])
        return command.main(), html.unescape((folder / "report.html").read_text())

    monkeypatch.setattr(page, "svg_of", lambda *_: "")
    return run


def change_summary(folder, change):
    summary = json.loads((folder / "summary.json").read_text())
    change(summary)
    (folder / "summary.json").write_text(json.dumps(summary))


def all_axes(folder, draw, show_rows=False):
    pictures = draw(View(open_run(folder), [0, 1], show_rows))
    return [axes for picture in pictures for figure in picture.frames for axes in figure.axes]


def numbers_in(axes):
    """Whatever it draws, in the data's units."""
    parts = [axes.get_xlim(), axes.get_ylim(), *(line.get_xydata() for line in axes.lines)]
    parts += [path.vertices for collection in axes.collections for path in collection.get_paths()]
    parts += [patch.get_path().vertices for patch in axes.patches]
    parts += [part for image in axes.images for part in (image.get_array(), image.get_extent())]
    return np.concatenate([np.ravel(part) for part in parts])


def count_found(values, drawn):
    numbers = np.concatenate([numbers_in(axes) for axes in drawn])
    return np.isclose(np.ravel(values)[:, None], numbers, rtol=1e-9, atol=0).any(axis=1).sum()


def test_a_page_and_its_figures_hold_no_path(driftback, copy, made):
    folder = copy("table")
    shutil.rmtree(folder / "encode")
    (folder / "wgan_series.h5").unlink()
    (folder / "wgan_series.h5").mkdir()  # the library's error then quotes the path
    notes = [
        f"Read {made}/rows é.csv.",
        "It was /secret place/old/rows.h5:group/x.",
        "x /2/ (1 + y^2) is big.",
    ]
    change_summary(folder, lambda summary: summary.update(notes=notes))
    failing = driftback.folder / driftback.write("driftback", '#!/bin/sh\necho "$0: no $2" >&2; exit 3')
    failing.chmod(0o755)
    errors = post(driftback, "report", folder, PATH=str(driftback.folder)).stderr
    assert f"{folder}/wgan_series.h5 cannot be read" in errors
    text = html.unescape((folder / "report.html").read_text())
    assert not re.search(rf"secret|{made.parts[1]}/|{made.parent.name}", re.sub(r'base64,[^"]*', "", text))
    for kept in ["<li>table/wgan_series.h5 cannot", "Read rows é.csv.", notes[2], "driftback: no a.npy"]:
        assert kept in text
    expected = open_run(folder).deck
    expected["data"]["path"] = expected["encode"]["path"] = "rows é.csv"
    assert tomllib.loads(re.search("<pre>(.*)</pre>", text, re.DOTALL)[1]) == expected
    assert "notes" not in re.findall("<td[^>]*>([^<]*)", text)


def test_any_form_of_a_deck_loses_its_folders(tmp_path):
    deck = """# from /home/me/deck.toml
data = {path = '/a b/12:30/f.h5:group/set', columns = ["km /h/s"]}
cnp.file = "/a \\"b\\"/\\u00e9.csv"
fokker_planck.petsc_options = "-log_view :/home/me/log"
"""
    (tmp_path / "deck.toml").write_text(deck)
    shorten = Shortener([open_run(tmp_path)])
    assert shorten.deck(deck).splitlines() == [
        "# from deck.toml",
        'data = {path = "f.h5:group/set", columns = ["km /h/s"]}',
        'cnp.file = "é.csv"',
        'fokker_planck.petsc_options = "-log_view :log"',
    ]
    assert shorten("/a b/12:30/f.h5 has x/2 and 1 / 3") == "f.h5 has x/2 and 1 / 3"
    assert sorted(short_names(["/home/me/a/t.csv", "/data/b/t.csv"]).values()) == ["a/t.csv", "b/t.csv"]


def test_several_runs_lose_only_their_common_parent(driftback, copy):
    folders = [copy("table", f"{name}/run") for name in ("first", "second")]
    for k, folder in enumerate(folders):
        deck = (folder / "deck.toml").read_text()
        path = f'path = "/secret{"/long" * 20}/{k}/t.h5:g/x"'
        (folder / "deck.toml").write_text(re.sub('(?m)^path = "/.*', path, deck, count=1))
    (folders[1] / "summary.json").unlink()
    post(driftback, "report", *folders, "--figures", "svg")
    text, figure = ((folders[0] / n).read_text() for n in ("report.html", "report-figures/against-runs.svg"))
    assert not re.search("secret|long/", text + figure)
    assert all(f"path={k}/t.h5:g/x<" in figure for k in range(2))
    assert all(kept in text for kept in [">first/run<", ">1/t.h5:g/x<", "second/run is not finished"])
    assert post(driftback, "table", *folders).stdout.count("/secret") == 4


@pytest.mark.parametrize("draw", [distances.plan, learning.critic, histories.paths])
def test_rows_are_read_back_only_with_show_rows(copy, draw):
    folder = copy("table")
    assert count_found(ROWS, all_axes(folder, draw, show_rows=True)) >= 8
    assert count_found(ROWS, all_axes(folder, draw)) == 0
    (folder / "deck.toml").write_text("{[")
    assert count_found(ROWS, all_axes(folder, draw)) == 0


def test_moving_rows_within_their_cells_changes_no_picture(copy):
    folder, moved = copy("table"), copy("table", "moved")
    grain = View(open_run(folder), [0, 1]).grain
    cells = [grain.of_data(c) for c in range(2)]
    assert all(np.ptp(column) < 16 * own.width for own, column in zip(cells, ROWS.T, strict=True))
    for path in moved.rglob("*.h5"):
        with h5py.File(path, "r+") as file:
            for dataset in file.values():
                dataset.attrs.pop("checksum", None)
            for array in (file[name] for name in ("position", "paths") if name in file):
                for c, own in enumerate(cells):
                    array[..., c] += 0.02 * (own.centres(array[..., c]) - array[..., c])
    for draw in [
        densities.ensemble,
        densities.marginals,
        densities.encoding,
        learning.critic,
        histories.paths,
    ]:
        for show_rows in [False, True]:
            a, b = ([*map(numbers_in, all_axes(one, draw, show_rows))] for one in (folder, moved))
            assert all(map(np.array_equal, a, b)) != show_rows, draw


def test_a_grid_from_a_table_is_as_coarse(driftback, made):
    data = f"data={{kind='file', path={json.dumps(str(made / 'rows é.csv'))}, columns=['y'], bandwidth=0.02}}"
    deck = driftback.write("grid.toml", "sde.kind = 'vp'\nfokker_planck = {snapshots = 2, cells = 128}")
    driftback.run(deck, data, "fokker_planck.backward=x^2", "fokker_planck.steps=10")
    for draw in [densities.ensemble, densities.backward]:
        (coarse,), (fine,) = (draw(View(open_run(driftback.folder / "out"), [0], on)) for on in (False, True))
        assert len(coarse.frames[0].axes[0].lines[0].get_xdata()) <= 16
        assert len(fine.frames[0].axes[0].lines[0].get_xdata()) > 32


@pytest.mark.parametrize("draw", [learning.process_bands, learning.predictions])
def test_a_neural_process_shows_no_point_and_has_dates(copy, made, draw):
    folder = copy("process")
    rows = np.loadtxt(made / "series.csv", delimiter=",", skiprows=1)[:, 1:]
    assert count_found(rows, all_axes(folder, draw, show_rows=True)) >= 15
    change_summary(folder, lambda summary: summary["cnp"].update(dates=["day"]))
    drawn = all_axes(folder, draw)
    assert count_found(rows, drawn) == 0
    (line,) = drawn[0].lines
    assert np.ptp(np.diff(line.get_xdata())) < 1e-6
    assert {label.get_text() for label in drawn[0].get_xticklabels()} & {"Jul", "Aug"}


def test_show_rows_is_said_on_the_page(copy, quick_report):
    folder = copy("process")
    assert "holds rows" in quick_report(folder, "--show-rows")[1]
    assert "holds rows" not in quick_report(folder)[1]


def test_a_fault_is_not_blamed_on_a_file(copy, quick_report, monkeypatch, capsys):
    def faulty(view):
        yield {}["/secret/key"]

    monkeypatch.setitem(report.DRAWINGS, "the predictions", faulty)
    status, text = quick_report(copy("process"))
    assert (status, "KeyError" in capsys.readouterr().err) == (1, True)
    assert "lacks the predictions, because of a fault in driftback-post" in text
    assert 'id="bands"' in text
    assert not re.search("secret|damaged", text)


@pytest.mark.parametrize("name", ["plane", "wgan", "cnp"])
def test_lost_files_are_no_fault(tmp_path, quick_report, name):
    folder = shutil.copytree(ROOT / "tests/program/stored/0.2.0/finished" / name, tmp_path / name)
    for lost in ["deck.toml", "summary.json", "**/[0d]*.h5", "*.h5"]:
        for path in folder.glob(lost):
            path.write_text('path = "/secret/x" {[')
        status, text = quick_report(folder)
        assert (status, "secret" in text) == (0, False)


def test_a_steady_state_gives_no_warning(driftback):
    driftback.run(INPUTS / "double-well.toml", "forward=", "fokker_planck={steady=true}")
    assert post(driftback, "report", "out").stderr == ""
    assert "ensemble" in figures_in(driftback)


@pytest.mark.parametrize("dangling", [False, True])
def test_the_page_is_not_written_through_a_link(copy, tmp_path, monkeypatch, dangling):
    folder, target = copy("process"), tmp_path / "target"
    if not dangling:
        target.write_text("")
    (folder / "report.html").symlink_to(target)
    monkeypatch.setattr(sys, "argv", ["driftback-post", "report", str(folder)])
    assert command.main() == 2
    assert not target.exists() if dangling else target.read_text() == ""
