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


def test_cmake_refuses_a_kokkos_without_threads_unless_asked(tmp_path):
    (tmp_path / "KokkosConfigVersion.cmake").write_text("set(PACKAGE_VERSION 5)")
    (tmp_path / "KokkosConfig.cmake").write_text(
        "set(Kokkos_DEVICES SERIAL)\nadd_library(Kokkos::kokkos INTERFACE IMPORTED)"
    )
    command = ["cmake", "-S", ROOT, "-B", tmp_path / "build", f"-DKokkos_DIR={tmp_path}"]
    command += ["-DDRIFTBACK_KERNELS_ONLY=ON", "-DBUILD_TESTING=OFF"]
    refusal = subprocess.run(command, capture_output=True, text=True)
    assert refusal.returncode != 0
    assert "a Kokkos with OpenMP" in refusal.stderr
    subprocess.run([*command, "-DDRIFTBACK_ALLOW_SERIAL=ON"], capture_output=True, check=True)
