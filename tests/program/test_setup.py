"""tools/setup and tools/build on other systems, with stand-ins for the commands that they call."""

import shutil
import subprocess

import pytest
from program import ROOT

BASICS = (
    "bash sh env dirname sed tr grep mkdir mktemp rm cat cmp cp cksum sort tail touch chmod ln nproc true"
)

# Each acts on the files in $STATE: `installed` and `in-apt` list packages, and the others are switches.
STAND_INS = {
    "uname": "echo Linux",
    "id": "echo 1000",
    "sudo": '[ "$1" = -n ] && shift; exec "$@"',
    "dpkg-query": 'sed "s/^/installed /" "$STATE/installed"',
    "dpkg": '[ "$(printf "%s\\n" "$2" "$4" | sort -V | sed -n 1p)" = "$4" ]',
    "apt-cache": 'sed -n "s/^$2 /  Candidate: /p" "$STATE/in-apt" | grep . || echo "  Candidate: 1.0"',
    "apt-get": """case $* in
        indextargets*) echo lists ;;
        *install*) shift 3; printf '%s\\n' "$@" >>"$STATE/installed" ;;
    esac""",
    "cmake": """case $0:$* in
        */.deps/conda/*) ;;
        *--build*/build\\ *) mkdir -p "$2"; cp "$STATE/probe" "$2" ;;
        *--preset* | *--build* | *cache.cmake*) ;;
        *) [ -e "$STATE/suffices" ] || { echo "no Kokkos"; exit 1; } ;;
    esac""",
}
UNPACK = 'echo "set(DRIFTBACK_UNPACKED \\"$(pwd -P)/$1\\")" >"$1/cache.cmake"'
CONDA = """while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin" && cp "$STATE/bin/cmake" "$STATE/python" "$2/bin"
"""
PYTHON = """[ "$2" = venv ] || exit 0
mkdir -p "$4/bin" && cp "$0" "$4/bin/python" && cp "$0" "$4/bin/pip"
"""


class System:
    def __init__(self, folder):
        self.state = folder
        self.checkout = folder / "a checkout"
        self.deps = self.checkout / ".deps"
        for name in ["tools", "cmake"]:
            shutil.copytree(ROOT / name, self.checkout / name)
        (self.checkout / "tests").mkdir()
        for name in ["environment.yml", "tests/requirements.txt"]:
            shutil.copy(ROOT / name, self.checkout / name)
        (folder / "bin").mkdir()
        for name in BASICS.split():
            (folder / "bin" / name).symlink_to(shutil.which(name))
        for name, body in STAND_INS.items():
            self.command(f"bin/{name}", body)
        self.command(self.checkout / "tools/unpack-kokkos", UNPACK)
        self.command("python", PYTHON)
        self.command("probe", "true")
        for name in ["installed", "in-apt"]:
            self.write(name)

    def write(self, name, text=""):
        (self.state / name).write_text(text)

    def command(self, name, body):
        self.write(name, f'#!/bin/sh\necho "$0 $*" >>"$STATE/calls"\n{body}\n')
        (self.state / name).chmod(0o755)

    def has_python_packages(self):
        (self.deps / "venv/bin").mkdir(parents=True)
        for name in ["pip", "python"]:
            self.command(self.deps / "venv/bin" / name, "true")

    def __call__(self, tool, *words, on, status=0, **variables):
        """Runs a tool, and returns the lines that it said. `calls` is then what it called."""
        self.write("os-release", f'ID="{on}"\nID_LIKE=debian\n')
        self.write("calls")
        place = {
            "PATH": self.state / "bin",
            "STATE": self.state,
            "DRIFTBACK_OS_RELEASE": self.state / "os-release",
        }
        command = [self.checkout / "tools" / tool, *words]
        result = subprocess.run(command, env=place | variables, text=True, capture_output=True, timeout=60)
        assert result.returncode == status, result.stderr
        self.calls = (self.state / "calls").read_text()
        return result.stderr.splitlines()

    def installed(self):
        return (self.state / "installed").read_text().split()


@pytest.fixture
def system(tmp_path):
    return System(tmp_path.resolve())


def test_only_linux_is_taken(system):
    system.command("bin/uname", "echo Darwin")
    assert system("setup", on="", status=1) == ["error: driftback needs Linux, and this is Darwin"]


def test_debian_gets_its_packages_and_kokkos_once(system):
    system.has_python_packages()
    system("setup", "test", on="debian")
    assert {"libpetsc-real-dev", "chromium"} <= set(system.installed())
    assert "probe" in system.calls
    assert system("setup", "test", on="debian") == []
    assert "cmake" not in system.calls.replace("g++ cmake", "")
    assert "apt-" not in system.calls

    for preset, unpacked in {"release": True, "cuda": False, "cuda-kernels": False}.items():
        system("build", preset, on="debian")
        assert ("-C .deps/cache.cmake" in system.calls) == unpacked


def test_a_kokkos_that_does_not_load_is_named_and_not_used(system):
    system.command("probe", "echo 'GLIBC_2.99 not found'; exit 1")
    said = system("setup", on="debian", status=1)
    assert said[-5:-3] == ["the unpacked Kokkos does not load on this system:", "  GLIBC_2.99 not found"]
    assert not (system.deps / "cache.cmake").exists()


@pytest.mark.parametrize("lack", ["CMake 4.4 or higher is required", "g++ 16 or later, since c++ is 12.2.0"])
def test_an_old_cmake_or_compiler_is_replaced_from_conda(system, lack):
    system.command("bin/cmake", f'case $0 in */.deps/conda/*) ;; *) echo "{lack}"; exit 1 ;; esac')
    system.command("bin/micromamba", CONDA)
    system("setup", on="debian")
    assert "unpack-kokkos" not in system.calls
    assert " gxx >=16 cmake >=4.4 " in system.calls


@pytest.mark.parametrize(("kokkos", "taken"), [("3.4.01-2", False), ("4.6.02-1", True)])
def test_ubuntu_gets_what_its_apt_has(system, kokkos, taken):
    system.has_python_packages()
    system.write("suffices")
    system.write("in-apt", f"liblemon-dev (none)\nlibkokkos-dev {kokkos}\n")
    assert "apt has no suitable liblemon-dev" in system("setup", "test", on="ubuntu")
    assert "libgtest-dev" in system.installed()
    assert not {"liblemon-dev", "chromium"} & set(system.installed())
    assert ("libkokkos-dev" in system.installed()) == taken
    assert system("setup", "test", on="ubuntu") == []
    assert "apt-" not in system.calls


@pytest.mark.parametrize("name", ["ubuntu", "rocky"])
def test_with_no_conda_three_lines_say_what_to_do(system, name):
    said = [
        line for line in system("setup", on=name, status=1) if "apt" not in line and "installing" not in line
    ]
    assert len(said) == 3
    assert "micromamba" in said[1]
    assert "no Kokkos" in (system.deps / "setup.log").read_text()
    assert "unpack-kokkos" not in system.calls


def test_a_user_who_cannot_be_root_goes_on_with_what_is_there(system):
    system.command("bin/sudo", "exit 1")
    system.write("suffices")
    (said,) = system("setup", on="debian")
    assert "sudo -v" in said
    assert "apt-get" not in system.calls
    assert "unpack-kokkos" not in system.calls


def test_modules_that_suffice_are_used_until_they_are_unloaded(system):
    system.command("bin/micromamba", CONDA)
    system.write("suffices")
    assert system("setup", on="rocky", Kokkos_ROOT="/opt/kokkos") == []
    assert not (system.deps / "conda").exists()
    (system.state / "suffices").unlink()
    system("setup", on="rocky")
    assert (system.deps / "conda").exists()


@pytest.mark.parametrize("conda", ["micromamba", "conda"])
def test_conda_makes_up_for_the_system_and_the_build_uses_it(system, conda):
    system.command(f"bin/{conda}", CONDA)
    system("setup", "test", on="rocky")
    (call,) = [line for line in system.calls.splitlines() if " create " in line]
    assert "--override-channels --channel conda-forge" in call
    assert " petsc >=3.18" in call
    assert "#" not in call and "nodefaults" not in call
    assert f"{system.deps}/conda/bin/python -m venv" in system.calls
    assert system("setup", "test", on="rocky") == []

    stale = system.checkout / "build/release/CMakeCache.txt"
    stale.parent.mkdir(parents=True)
    for cmake, kept in {system.deps / "conda/bin/cmake": True, "/usr/bin/cmake": False}.items():
        stale.write_text(f"CMAKE_COMMAND:INTERNAL={cmake}\n")
        system("build", on="rocky")
        assert f"{system.deps}/conda/bin/cmake --preset release" in system.calls
        assert stale.exists() == kept

    system.write(system.checkout / "environment.yml", "dependencies:\n  - cmake\n")
    system("setup", on="rocky")
    assert "--prefix" in system.calls


def test_an_environment_that_was_left_half_made_is_made_again(system):
    system.command("bin/mamba", CONDA + "exit 1")
    system("setup", on="rocky", status=1)
    system.command("bin/mamba", CONDA)
    system("setup", on="rocky")
    assert "--prefix" in system.calls
