"""What earlier releases stored opens, whole, and the runs that they stopped go on.

Only the tests with "python" in their names need the Python package.
"""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import h5py
import networks
import numpy as np
import pytest
from program import ENVIRONMENT, EXECUTABLE, ROOT, Z_LIMIT, wait_for

STORED = ROOT / "tests/program/stored"
FINISHED, STOPPED, DATA, COMPARED = (
    STORED / "0.2.0" / name for name in ["finished", "stopped", "data", "compared"]
)
RESUME = ["--out", "out", "--resume"]

# Each stopped run, with its stage, how far it is in it, and the ranks that it goes on with.
STOPS = {
    "ensemble-pilot": ("forward", (0,), 2),
    "ensemble-forward": ("forward", (1, 100, 150), 2),
    "ensemble-reverse": ("reverse", (1, 20, 30), None),
    "ensemble-measure": ("measure", (2,), 2),
    "walls-forward": ("forward", (1, 20, 20), 2),
    "float32-reverse": ("reverse", (1, 6, 6), None),
    "grid-fokker_planck": ("fokker_planck", (1, 4), None),
    "grid-reverse": ("reverse", (1, 10, 10), None),
    "plane-backward": ("fokker_planck", (3, 3), 2),
    "score-train": ("train", (9,), 2),
    "score-encode": ("encode", (1, 8192, 8192), None),
    "score-bound": ("bound", (2,), None),
    "typed-reverse": ("reverse", (1, 5, 10), None),
    "table-reverse": ("reverse", (1, 10, 10), None),
    "wgan-wgan": ("wgan", (8,), 2),
    "cnp-cnp": ("cnp", (16,), None),
}
# The stored decks name tables that have since moved.
MOVED = {
    "table": [f"data.path={DATA / 'table.csv'}"],
    "cnp": [f"cnp.context={DATA / 'context.csv'}", f"cnp.targets={DATA / 'targets.csv'}"],
}

# Both relative and absolute. Builds round differently, but the runs are short, their SDEs stable, their
# activations smooth and their grids' steps fixed. So a change in the last bit moves results by under 1e-13
# in float64, and computing float32 in float64 or changing the grid's preconditioner by under 3e-6. Other
# random numbers would move them by about 1e-2.
TIGHT, LOOSE = 1e-9, 1e-4
TOLERANCES = {
    "ensemble": TIGHT,
    "walls": TIGHT,
    "table": TIGHT,
    "typed": TIGHT,
    "float32": LOOSE,
    "score": LOOSE,
    "wgan": LOOSE,
    "cnp": LOOSE,
    "grid": LOOSE,
    "plane": LOOSE,
}
THREE_DIGITS = re.compile(r"covariance_stderr$")
# The stored ones are from 64 particles and an assumed order, so they agree with a new pilot's only in size.
PILOTED = re.compile(r"(?<!log_i_)(?<!point_)step_error$")
FREE = {"version", "seconds", "digest", "notes", "reason", "gap"}
REDEFINED = {"loss_of_gaussian", "copied_share", "copied_share_stderr"}
SAMPLED_SERIES = {"w2", "w2_stderr", "w2_floor"}


def read_json(path):
    return json.loads(path.read_text())


def digests_in(summary):
    return {name: stage.get("digest") for name, stage in summary.items() if isinstance(stage, dict)}


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def assert_close(ours, stored, tolerance, where=""):
    """Later releases may add members."""
    if isinstance(stored, dict) and "floor" in stored:  # its batches and its floor's draws are now others
        for key, error in {"value": "stderr", "floor": "floor_stderr"}.items():
            assert abs(ours[key] - stored[key]) < Z_LIMIT * np.hypot(ours[error], stored[error]), where
    elif isinstance(stored, dict):
        for key in stored.keys() - FREE - REDEFINED:
            assert key in ours, where
            assert_close(ours[key], stored[key], tolerance, f"{where}.{key}")
    elif isinstance(stored, list):
        assert len(ours) == len(stored), where
        for pair in zip(ours, stored, strict=True):
            assert_close(*pair, tolerance, where)
    elif isinstance(stored, float) and PILOTED.search(where):
        assert stored / 10 - tolerance <= ours <= 10 * stored + tolerance, where
    elif isinstance(stored, float) and where.endswith("grid_error"):
        assert ours >= stored / 10, where  # the stored ones leave out the box and the steps
    elif isinstance(stored, float):
        relative = 0.011 if THREE_DIGITS.search(where) else tolerance  # the last digit may flip
        assert ours == pytest.approx(stored, rel=relative, abs=tolerance), where
    else:
        assert ours == stored, where


def arrays_in(path):
    if path.suffix == ".safetensors":
        return networks.load(path)[0]
    if path.suffix == ".csv":
        table = np.genfromtxt(path, delimiter=",", names=True)
        return {name: table[name] for name in table.dtype.names}
    with h5py.File(path, locking=False) as file:
        return {name: array[()] for name, array in file.items()}


def assert_same_arrays(ours, stored, tolerance):
    found = arrays_in(ours)
    for name, expected in arrays_in(stored).items():
        where = f"{name} of {stored}"
        assert found[name].shape == expected.shape, where
        if name in SAMPLED_SERIES:
            continue
        if expected.dtype.kind == "f":
            assert found[name].dtype == expected.dtype, where
            np.testing.assert_allclose(found[name], expected, rtol=tolerance, atol=tolerance, err_msg=where)
        else:
            assert np.array_equal(found[name], expected), where


def manifest_in(folder):
    """Of its newest checkpoint."""
    return json.loads(arrays_in(max((folder / "checkpoint").glob("*.h5")))["manifest"].tobytes())


def progress_in(folder):
    return json.loads(manifest_in(folder)["progress"])


def place_of(cursor):
    """A tuple that grows as a stage goes on."""

    def extremes(marks):
        steps = [step for _, step in marks or [(0, 0)]]
        return min(steps), max(steps)

    if "pilot" in cursor:
        return (0,)
    if "steps_taken" in cursor:
        return 1, *extremes(cursor["steps_taken"])
    if "refinement" in cursor:
        return cursor["passes"], cursor["within"]["steps"] if cursor["within"] else 0
    if "pass" in cursor:
        return cursor["pass"], cursor["within"]["steps"] if cursor["within"] else 0
    return (cursor["step"] if "step" in cursor else cursor["next"],)


def stop_at_once(driftback, *arguments):
    """Runs with a stop requested before any work: a full pipe holds the program at its first message."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writer, b"\n" * 4096)
    os.set_blocking(writer, True)
    job = driftback.start("run", *arguments, stderr=writer)
    os.close(writer)

    def listens():
        caught = re.search(r"SigCgt:\s*(\w+)", Path(f"/proc/{job.pid}/status").read_text())[1]
        return int(caught, 16) >> (signal.SIGUSR1 - 1) & 1

    with os.fdopen(reader) as pipe:
        wait_for(listens, job)
        job.send_signal(signal.SIGUSR1)
        errors = pipe.read().strip()
    job.communicate()
    assert job.returncode == 75, errors


def test_a_run_that_version_0_1_0_stopped_goes_on(driftback):
    stored = STORED / "0.1.0"
    shutil.copytree(stored, driftback.folder / "out")
    assert "resuming from" in driftback("run", stored / "deck.toml", *RESUME).stderr
    driftback.run(stored / "deck.toml", out="fresh")
    for name in ["forward/0001.h5", "reverse/0000.h5"]:
        assert driftback.positions(f"out/{name}") == pytest.approx(
            driftback.positions(f"fresh/{name}"), abs=1e-9
        )
    assert driftback.summary()["forward"]["mean_step_error"]["value"] is None
    driftback("export", "out/forward/0000.h5", "start.csv")


@pytest.mark.stack
@pytest.mark.parametrize("name", TOLERANCES)
def test_a_stored_deck_gives_its_results_again_on_two_ranks(driftback, name):
    """Between them the decks reach every stage. DRIFTBACK_REFERENCE is a build on other libraries."""
    deck = [FINISHED / name / "deck.toml", *MOVED.get(name, [])]
    summary = driftback.run(*deck, ranks=2)
    assert_close(summary, read_json(FINISHED / name / "summary.json"), TOLERANCES[name])
    if "DRIFTBACK_REFERENCE" in os.environ and "fokker_planck" not in summary:
        command = [os.environ["DRIFTBACK_REFERENCE"], "run", *deck, "--out", "reference"]
        subprocess.run(command, cwd=driftback.folder, env=ENVIRONMENT, check=True, capture_output=True)
        assert digests_in(summary) == digests_in(driftback.summary("reference"))


@pytest.mark.stack
@pytest.mark.parametrize("name", STOPS)
def test_a_stopped_run_ends_as_the_unbroken_one_did(driftback, name):
    run, stopped, out = name.partition("-")[0], STOPPED / name, driftback.folder / "out"
    shutil.copytree(stopped, out)
    summary = driftback.run(stopped / "deck.toml", *MOVED.get(run, []), "--resume", ranks=STOPS[name][2])
    assert "resuming from" in driftback.last.stderr
    assert_close(summary, read_json(FINISHED / run / "summary.json"), TOLERANCES[run])
    for stage, result in progress_in(stopped)["finished"].items():
        assert summary[stage]["seconds"] == result["seconds"]  # so it was not run again
    for file in files_in(FINISHED / run) - {"deck.toml", "summary.json"}:
        if (stopped / file).exists():
            assert (out / file).read_bytes() == (stopped / file).read_bytes()
        else:
            assert_same_arrays(out / file, FINISHED / run / file, TOLERANCES[run])


@pytest.mark.parametrize("name", [name for name in STOPS if name != "ensemble-measure"])
def test_a_stopped_stage_does_not_start_over(driftback, name):
    """That would give the same results, but a stop at once would find it short of the stored place.

    Only a pilot of format 1 does start over, and measures that have no tests.
    """
    (stage, place, _), stopped, out = STOPS[name], STOPPED / name, driftback.folder / "out"
    before = progress_in(stopped)
    assert (before["stage"], place_of(before["cursor"])) == (stage, place)
    shutil.copytree(stopped, out)
    stop_at_once(driftback, stopped / "deck.toml", *MOVED.get(name.partition("-")[0], []), *RESUME)
    assert files_in(out / "checkpoint") - files_in(stopped / "checkpoint")
    after = progress_in(out)
    assert after["stage"] == stage
    assert place_of(after["cursor"]) >= place


def test_a_run_that_began_with_eulers_default_goes_on_with_it(driftback):
    deck = [ROOT / "inputs/ito.toml", "particles=100"]
    stop_at_once(driftback, *deck, "forward.method=euler", "--out", "out")
    assert driftback.run(*deck, "--resume")["forward"]["method"] == "euler"


@pytest.mark.parametrize(
    "name",
    [
        "0.1.0/forward/0000.h5",
        "0.2.0/finished/ensemble/forward/0001.h5",
        "0.2.0/finished/float32/reverse/0000.h5",
        "0.2.0/finished/walls/forward/0001.h5",
        "0.2.0/finished/score/encode/0001.h5",
        "0.2.0/finished/wgan/wgan/0001.h5",
        "0.2.0/finished/table/data_sample.h5",
    ],
)
def test_a_snapshot_is_exported_whole(driftback, name):
    driftback("export", STORED / name, "points.csv")
    stored = arrays_in(STORED / name)
    columns = dict(zip(stored["component"].astype(str), stored["position"][0].T, strict=True))
    columns |= {extra: stored[extra][0] for extra in ["exit_time", "log_likelihood"] if extra in stored}
    exported = arrays_in(driftback.folder / "points.csv")
    assert list(exported) == list(columns)
    for column, values in columns.items():
        np.testing.assert_array_equal(exported[column].astype(values.dtype), values)


def test_a_checkpoint_is_exported_in_the_units_of_its_table(driftback):
    (checkpoint,) = (STOPPED / "table-reverse/checkpoint").iterdir()
    driftback("export", checkpoint, "points.csv")
    table, exported = arrays_in(DATA / "table.csv"), arrays_in(driftback.folder / "points.csv")
    assert list(exported) == list(table)
    for column, values in zip(table, arrays_in(checkpoint)["generated_position"][0].T, strict=True):
        expected = table[column].mean() + table[column].std() * values
        assert exported[column] == pytest.approx(expected, abs=TIGHT)


@pytest.mark.stack
def test_snapshots_are_as_far_apart_as_they_were(driftback):
    pair = [FINISHED / "ensemble/forward/0000.h5", FINISHED / "ensemble/reverse/0001.h5"]
    stored = read_json(COMPARED / "distances.json")
    output = driftback("compare", *pair, "--metrics", "w2,w1", "--json", "--plan", "plan.h5").stdout
    assert_close(json.loads(output), stored, 1e-7)  # a certificate's bounds depend on the solver's path
    ours, theirs = arrays_in(driftback.folder / "plan.h5"), arrays_in(COMPARED / "plan.h5")
    assert ours.keys() >= theirs.keys()
    for name in ["points_a", "points_b", "weights_a", "weights_b"]:  # the potentials are not unique
        assert ours[name] == pytest.approx(theirs[name], abs=TIGHT)

    output = driftback("compare", *(path.parent for path in pair), "--metrics", "w2", "--json").stdout
    distances = {entry["time"]: entry["w2"]["value"] for entry in json.loads(output)["times"]}
    assert distances == pytest.approx({0: stored["w2"]["value"], 1: 0}, abs=1e-7)


@pytest.mark.parametrize(
    ("name", "array"),
    [
        ("finished/walls/forward/0001.h5", "position"),
        ("finished/float32/reverse/0000.h5", "position"),
        ("stopped/ensemble-forward/checkpoint/*.h5", "forward_position"),
    ],
)
def test_stored_particles_are_data_and_can_be_compared(driftback, name, array):
    (path,) = (STORED / "0.2.0").glob(name)
    points = arrays_in(path)[array][0].astype(float)
    deck = (
        f"particles = 10\n[data]\nkind = 'file'\npath = '{path}'\n[sde]\nkind = 'vp'\n[forward]\nsteps = 2\n"
    )
    data = driftback.run(driftback.write("deck.toml", deck))["data"]
    assert data["rows"] == len(points)
    assert data["mean"] == pytest.approx(points.mean(axis=0), abs=TIGHT)
    assert data["std"] == pytest.approx(points.std(axis=0), abs=TIGHT)

    np.save(driftback.folder / "shifted.npy", points + np.array([3, 4]))
    output = driftback("compare", path, "shifted.npy", "--metrics", "w2", "--json").stdout
    assert json.loads(output)["w2"]["value"] == pytest.approx(5)


@pytest.mark.parametrize(("run", "dropped"), [("score", ["encode=", "bound="]), ("typed", [])])
def test_a_stored_score_samples_as_it_did(driftback, run, dropped):
    stored = FINISHED / run
    overrides = ["train=", *dropped, f"score.path={stored / 'score.safetensors'}"]
    summary = driftback.run(stored / "deck.toml", *overrides)
    assert "train" not in summary
    assert_close(summary["reverse"], read_json(stored / "summary.json")["reverse"], TOLERANCES[run])
    assert_same_arrays(driftback.folder / "out/reverse/0000.h5", stored / "reverse/0000.h5", TOLERANCES[run])


def test_a_stored_neural_process_predicts_as_it_did(driftback):
    stored = FINISHED / "cnp"
    deck = driftback.write("deck.toml", f"[cnp]\npath = '{stored / 'cnp.safetensors'}'\n")
    assert driftback.run(deck, *MOVED["cnp"])["cnp"]["steps"] == 0
    for name in ["predictions.csv", "predictions.h5"]:
        assert_same_arrays(driftback.folder / "out" / name, stored / name, LOOSE)


def assert_holds(dataset, path):
    """Every array of the file, but for the dimensions that have no coordinate."""
    with h5py.File(path, locking=False) as file:
        for name, array in file.items():
            if b"not a netCDF variable" not in array.attrs.get("NAME", b""):
                expected = array.asstr()[()] if array.dtype.kind in "OS" else array[()]
                np.testing.assert_array_equal(dataset[name], expected, err_msg=f"{name} of {path}")


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", TOLERANCES)
def test_python_opens_every_array_of_a_finished_run(name):
    from driftback import open_run

    folder = FINISHED / name
    run = open_run(folder)
    assert run.finished
    assert run.summary == read_json(folder / "summary.json")
    assert run.deck == tomllib.loads((folder / "deck.toml").read_text())
    for path in folder.glob("*.h5"):
        assert_holds(run[path.stem], path)
    for path in folder.glob("*/*.h5"):
        assert_holds(run[path.parent.name].isel(time=[int(path.stem)]), path)
    assert run.problems == []


def test_python_opens_the_finished_stages_of_a_stopped_run():
    from driftback import open_run

    run = open_run(STOPPED / "score-bound")
    assert not run.finished
    assert list(run.summary) == ["train", "encode", "reverse"]
    assert run.summary == progress_in(run.path)["finished"]
    assert set(run) == {"data_sample", "train_series", "encode", "reverse", "reverse_series"}
    assert run.problems == []


def test_python_opens_a_plan_that_costs_its_distance():
    from driftback.files import open_labelled

    with open_labelled(COMPARED / "plan.h5") as plan:
        assert_holds(plan, COMPARED / "plan.h5")
        for metric, power in [("w2", 2), ("w1", 1)]:
            a, b = (plan[f"points_{end}"].to_numpy()[plan[f"{metric}_row_{end}"].astype(int)] for end in "ab")
            cost = plan[f"{metric}_mass"].to_numpy() @ np.linalg.norm(a - b, axis=1) ** power
            assert cost ** (1 / power) == pytest.approx(
                read_json(COMPARED / "distances.json")[metric]["value"]
            )


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("finished/walls", {"ensemble", "paths", "moments", "survival"}),
        ("finished/plane", {"ensemble", "moments"}),
        ("finished/score", {"score-training", "encoding", "likelihood", "marginals", "plan", "bound"}),
        ("finished/wgan", {"generator", "critic", "wgan-training"}),
        ("finished/cnp", {"bands", "process-scores"}),
    ],
    ids=["walls", "plane", "score", "wgan", "cnp"],
)
def test_python_reports_on_a_stored_run(driftback, name, figures):
    result = subprocess.run(
        [
            Path(sys.executable).parent / "driftback-post",
            "report",
            STORED / "0.2.0" / name,
            "--out",
            "old.html",
        ],
        cwd=driftback.folder,
        env=ENVIRONMENT | {"DRIFTBACK": str(EXECUTABLE), "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert (
        set(re.findall(r'<figure id="([^"]*)"><div', (driftback.folder / "old.html").read_text())) >= figures
    )
