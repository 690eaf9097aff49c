"""The program away from its checkout."""

import json
import platform
import shutil
import subprocess

import pytest
from program import ENVIRONMENT, EXECUTABLE, RING, ROOT, results


def test_the_archive_runs_the_ring_with_nothing_from_the_checkout(driftback, tmp_path):
    def call(*words, **environment):
        options = {"cwd": tmp_path, "check": True, "text": True, "capture_output": True}
        return subprocess.run(words, env=ENVIRONMENT | environment, **options)

    call("cpack", "--config", EXECUTABLE.parent / "CPackConfig.cmake", "-B", tmp_path)
    (archive,) = tmp_path.glob("*.tar.gz")
    prefix = tmp_path / "another place"
    prefix.mkdir()
    call("tar", "--extract", "--strip-components=1", "--file", archive, "--directory", prefix)

    overrides = ["particles=2000", "measure.points=100"]
    deck = prefix / "share/driftback/inputs/ring.toml"
    loaded = call(
        prefix / "bin/driftback", "run", deck, *overrides, "--out", "installed", LD_DEBUG="libs"
    ).stderr
    assert "calling init" in loaded
    # Libraries from a conda environment count as the system's.
    assert f"calling init: {ROOT}/" not in loaded.replace(f"{ROOT}/.deps/conda/", "")
    installed = json.loads((tmp_path / "installed/summary.json").read_text())
    assert results(installed) == results(driftback.run(RING, *overrides))
    assert (prefix / "bin/driftback-job").exists()


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-user"
)
def test_a_processor_without_the_instructions_is_named():
    result = subprocess.run(
        ["qemu-x86_64", "-cpu", "Nehalem", EXECUTABLE, "info"], capture_output=True, text=True
    )
    assert result.returncode == 1
    assert "built for processors with avx" in result.stderr
