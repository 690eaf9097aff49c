"""driftback-post, and the package that reads runs."""

import csv
import io
import re
import shutil
import subprocess
import sys
import tomllib
import warnings
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from program import ENVIRONMENT, EXECUTABLE, INPUTS, RING, ROOT, kill, wait_for
from test_restarts import OFTEN, checkpoints, start

from driftback import FileError, FileWarning, open_run
from driftback.estimates import with_error
from driftback.pictures.densities import density_of
from driftback.samples import snapshots

BIN = Path(sys.executable).parent
PATH = f"{EXECUTABLE.parent}:{BIN}:{ENVIRONMENT['PATH']}"
SMALL = ["particles=3000", "forward.snapshots=3", "reverse.snapshots=3", "measure.points=64"]
SCALED_DOWN = {
    "forward": "forward.steps=500",
    "train": "train.steps=40 train.audit_steps=[10] train.hidden=[16,16]",
    "wgan": "wgan.steps=8 wgan.hidden=[16,16]",
    "measure": "measure.points=32",
    "bound": "bound.points=32 bound.times=16 bound.samples=256",
    "cnp": "cnp.steps=20 cnp.test_tasks=64",
}
FIGURES = {
    "forward": {"ensemble", "paths", "moments"},
    "fokker_planck": {"ensemble", "moments"},
    "domain": {"survival"},
    "train": {"score-training"},
    "encode": {"encoding", "likelihood"},
    "reverse": {"ensemble", "marginals", "plan"},
    "wgan": {"generator", "critic", "wgan-training", "marginals", "plan"},
    "measure": {"distances"},
    "bound": {"bound", "bound-terms"},
    "cnp": {"bands", "process-scores"},
}


def shell(driftback, *words, status=0, **environment):
    environment = ENVIRONMENT | {"PATH": PATH, "OMP_NUM_THREADS": "1"} | environment
    environment.pop("DRIFTBACK", None)
    result = subprocess.run(words, cwd=driftback.folder, env=environment, capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result


def post(driftback, *words, **options):
    return shell(driftback, BIN / "driftback-post", *words, **options)


def figures_in(driftback, page="out/report.html"):
    return set(re.findall(r'<figure id="([^"]*)"><div', (driftback.folder / page).read_text()))


@pytest.mark.parametrize("deck", sorted(INPUTS.glob("*.toml")), ids=lambda path: path.stem)
def test_every_deck_runs_and_has_a_report(driftback, deck):
    sections = tomllib.loads(deck.read_text())
    overrides = [word for name in sections for word in SCALED_DOWN.get(name, "").split()]
    if "bound" not in sections:
        overrides = [word for word in overrides if "audit_steps" not in word]
    driftback.run(deck, "particles=600", *overrides, ranks=2)
    own = ("600 p", "a neural process", str(ROOT), *sections)  # no library has anything to say
    assert all(line.startswith(own) for line in driftback.last.stderr.splitlines())
    result = post(driftback, "report", "out")
    assert result.stderr == ""
    assert re.search(r"\d", result.stdout.splitlines()[0])
    assert figures_in(driftback) >= set().union({"throughput"}, *(FIGURES.get(name, ()) for name in sections))


def test_the_tutorial(driftback):
    shutil.copytree(INPUTS, driftback.folder / "inputs")
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    for language, code in blocks:
        output = shell(driftback, *{"sh": ["bash", "-ec"], "python": ["python", "-c"]}[language], code).stdout
    assert "height" in output
    assert "distances-over-time" in figures_in(driftback, "runs/moons/report.html")
    assert (
        (driftback.folder / "runs/steps-figures/against-reverse.steps.pdf").read_bytes().startswith(b"%PDF")
    )
    with (driftback.folder / "runs/steps.csv").open() as file:
        found = {int(row["reverse.steps"]): float(row["measure.gelbrich"]) for row in csv.DictReader(file)}
    assert found[4] > found[8] > found[16] > found[32]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_slider_works_offline_and_names_stay_text(driftback):
    names = ["</text></svg><script>console.error(1)</script>", r"$\bad$ <img src=//localhost/x>"]
    rows = np.random.default_rng(1).normal(size=(20, 2))
    driftback.write("t.csv", "\n".join(",".join(map(str, row)) for row in [names, *rows]))
    data = "data={kind='file', path='" + str(driftback.folder / "t.csv") + "', bandwidth=0.3}"
    driftback.run(RING, data, *SMALL, "forward.observables={'<b>high</b>' = 'x1 > 0'}")
    assert post(driftback, "report", "out", "--figures", "png,svg").stderr == ""
    assert (driftback.folder / "out/report-figures/ensemble-02.png").read_bytes().startswith(b"\x89PNG")

    address = (driftback.folder / "out/report.html").as_uri()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        events = []
        for kind in ["console", "pageerror"]:
            page.on(kind, lambda event: events.append(event))
        page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
        page.goto(address)
        frame = page.locator("#ensemble .frame:visible")
        first = frame.screenshot()
        assert all(text in frame.text_content() for text in [*names, "reverse, t = 0"])
        page.locator("#ensemble input").press("ArrowRight")
        assert "reverse, t = 0.5" in frame.text_content()
        assert page.locator("#ensemble output").text_content() == "t = 0.5"
        assert frame.screenshot() != first
        assert page.locator("td", has_text="<b>high</b>").count() == 1
        assert page.locator("script, img, b").count() == 1
    assert events == [address]


def test_datasets_are_lazy_and_hold_what_the_files_do(driftback):
    summary = driftback.run(RING, *SMALL, "measure=")
    run = open_run(driftback.folder / "out")
    assert (run.summary, run.deck["particles"], run.finished) == (summary, 3000, True)
    assert set(run) == {"forward", "reverse", "forward_series", "reverse_series", "data_sample"}
    position = run.reverse.position
    assert position.time.values.tolist() == [1, 0.5, 0]
    stored = np.array([driftback.positions(f"out/reverse/000{k}.h5") for k in range(3)])
    assert np.array_equal(position[::-1, -5::-7, 1], stored[::-1, -5::-7, 1])
    assert np.array_equal(position.sel(time=0, component=["y", "x"])[[9, 2]], stored[2, [9, 2], ::-1])
    assert run.data_sample.position.std().item() == pytest.approx(np.sqrt(2.01), rel=0.01)
    (driftback.folder / "out/reverse/0000.h5").unlink()
    assert np.array_equal(position[1:], stored[1:])
    with pytest.raises(FileError, match=r"0000\.h5 is missing"):
        position.load()


def test_pictured_densities_are_those_of_the_law(driftback):
    data = "data={kind='gaussian', mean=[1, 0, -1], std=[0.5, 0.7, 0.6]}"
    sde = "sde={kind='formula', drift=[0, 0, 0], diffusion=0.5}"
    driftback.run(
        RING,
        data,
        sde,
        "reverse=",
        "measure=",
        "score=",
        "forward.steps=4",
        "fokker_planck.cells=40",
        "fokker_planck.points=16",
    )
    run = open_run(driftback.folder / "out")
    for stage in ["forward", "fokker_planck"]:
        edges, values = density_of(snapshots(run, stage)[-1], [2, 0], np.array([[-4, 2], [-2, 4]]))
        z, x = ((edge[1:] + edge[:-1]) / 2 for edge in edges)
        exact = np.outer(np.exp(-((z + 1) ** 2) / 1.22), np.exp(-((x - 1) ** 2))) / (
            2 * np.pi * np.sqrt(0.61 * 0.5)
        )
        assert np.abs(values - exact).sum() / exact.sum() < 0.1  # counting alone gives 0.07


def test_a_live_run_and_a_killed_one_open(driftback):
    job = start(driftback, *SMALL, "reverse.steps=1e7", "reverse.pilot=0", OFTEN)
    assert wait_for((driftback.folder / "out/reverse/0000.h5").exists, job)
    before = checkpoints(driftback)
    assert wait_for(lambda: len(set(checkpoints(driftback)) - set(before)) > 1, job)
    with warnings.catch_warnings(action="error", category=FileWarning):
        for _ in range(20):
            live = open_run(driftback.folder / "out")
            assert (live.finished, list(live.summary), live.forward.sizes["time"]) == (False, ["forward"], 3)
    kill(job)
    result = post(driftback, "report", "out")
    assert (result.stderr, result.stdout[:23]) == ("", "The run is not finished")
    assert figures_in(driftback) >= {"ensemble", "paths"}
    assert not figures_in(driftback) & {"marginals", "plan"}
    driftback.run(RING, *SMALL, "reverse.steps=10", "measure=", out="short")
    rows = csv.DictReader(io.StringIO(post(driftback, "table", "out", "short").stdout))
    assert [row["reverse.steps"] for row in rows] == ["10000000", "10"]


def test_bad_files_are_named_and_the_rest_is_drawn(driftback):
    driftback.run(RING, *SMALL)
    out = driftback.folder / "out"
    (out / "forward/0001.h5").write_bytes((out / "forward/0001.h5").read_bytes()[:9000])
    (out / "reverse/0001.h5").unlink()
    (out / "reverse_series.h5").unlink()
    with h5py.File(out / "forward/0002.h5", "r+") as file:
        file.attrs["format"] = 99
    expected = [
        "forward/0001.h5 cannot be read",
        "reverse/0001.h5 is missing",
        "reverse_series.h5 is missing",
        "format is 99",
    ]
    for text in [post(driftback, "report", "out").stderr, (out / "report.html").read_text()]:
        assert [text.count(message) for message in expected] == [1] * 4
    assert figures_in(driftback) >= {"ensemble", "paths", "distances", "plan"}

    for name in ["summary.json", "deck.toml"]:
        (out / name).write_text("{[")
    errors = post(driftback, "report", "out", PATH=str(BIN)).stderr
    assert "summary.json is damaged" in errors
    assert "deck.toml is damaged" in errors
    assert "the program driftback was not found" in (out / "report.html").read_text()
    assert figures_in(driftback) >= {"ensemble", "paths"}

    with h5py.File(out / "reverse/0000.h5", "r+") as file:
        file["position"][0, 7] = np.nan
        del file["position"].attrs["checksum"]
    assert post(driftback, "report", "out").stderr.count("reverse/0000.h5 cannot be read") == 1
    assert figures_in(driftback) >= {"ensemble", "paths"}


def test_bad_requests_change_nothing(driftback):
    assert "nowhere is not a folder" in post(driftback, "report", "nowhere", status=2).stderr
    driftback.run(RING, *SMALL, "measure=")
    assert "such as out" in post(driftback, "report", ".", status=2).stderr
    assert (
        "has no column 'z', but x, y" in post(driftback, "report", "out", "--columns", "Y,z", status=2).stderr
    )
    for command in ["report", "table"]:
        assert (
            "mine"
            in post(driftback, command, "out", "--out", driftback.write("mine", "kept"), status=2).stderr
        )
        assert (driftback.folder / "mine").read_text() == "kept"


def test_several_runs_are_told_apart_by_their_keys(driftback):
    runs = {}
    for drift in ["-x", "-2*x"]:
        for steps in [10, 1000]:
            overrides = [
                "particles=500",
                f"sde.drift={drift}",
                f"forward.steps={steps}",
                "forward.observables={'=a' = 'x^2'}",
            ]
            name = f"@{len(runs)}"
            runs[name] = driftback.run(INPUTS / "ito.toml", *overrides, out=name)["forward"]["observables"][
                "=a"
            ]
    rows = list(csv.DictReader(io.StringIO(post(driftback, "table", *runs).stdout)))
    assert list(rows[0])[:4] == ["run", "finished", "sde.drift", "forward.steps"]
    assert [(row["run"], row["sde.drift"], row["forward.steps"]) for row in rows[1:3]] == [
        ("'@1", "'-x", "1000"),
        ("'@2", "'-2*x", "10"),
    ]
    for row, estimate in zip(rows, runs.values(), strict=True):
        assert float(row["forward.observables.=a"]) == estimate["value"]
        assert float(row["forward.observables.=a.stderr"]) == estimate["stderr"]
    assert "differ in sde.drift, forward.steps." in post(driftback, "report", *runs).stdout
    assert figures_in(driftback, "@0/report.html") == {"against-forward.steps"}
    assert "drift=-2*x</text>" in (driftback.folder / "@0/report.html").read_text()
    post(driftback, "report", "@0", "@2")
    assert figures_in(driftback, "@0/report.html") == {"against-runs"}


def test_a_run_of_the_first_release_has_a_report(driftback):
    assert post(driftback, "report", ROOT / "tests/program/stored/0.1.0", "--out", "old.html").stderr == ""
    assert "ensemble" in figures_in(driftback, "old.html")


def test_the_wheel_works_away_from_the_checkout(driftback):
    shell(driftback, "pip", "wheel", "--no-deps", "--no-build-isolation", ROOT / "postprocess")
    (wheel,) = driftback.folder.glob("*.whl")
    assert wheel.name.split("-")[1] == driftback.run(INPUTS / "ito.toml", "particles=100")["version"]
    zipfile.ZipFile(wheel).extractall(driftback.folder / "site")
    assert (driftback.folder / "site/driftback/py.typed").exists()
    code = "import driftback.command as c; print(c.__file__); c.main()"
    assert (
        "site/driftback" in shell(driftback, "python", "-c", code, "report", "out", PYTHONPATH="site").stdout
    )
    assert "ensemble" in figures_in(driftback)


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.25831, 0.0131, "0.258 ± 0.013"),
        (-1234.5, 56, "-1234 ± 56"),
        (1.2345e9, 2.1e7, "1.234e+09 ± 2.1e+07"),
        (0.5, 0, "0.5"),
    ],
)
def test_a_value_has_the_digits_that_its_error_allows(value, error, text):
    assert with_error(value, error) == text
