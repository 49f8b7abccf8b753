"""Installs the peers, and other projects' benchmarks and tests, in PEERS_DIRECTORY.

Each `install_` function returns at once if its directory exists. Packages come from the sources that micromamba,
pip and APT are configured with.
"""

import getpass
import hashlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from .cli import HarnessError, require_executable
from .process import Command, run_checked

PEERS_DIRECTORY = Path(os.environ.get("GANTRY_PEERS") or Path.home() / ".cache/python-peers").absolute()
INSTALL_TIMEOUT_SECONDS = 1800

CPYTHON_SPECIFICATION = "python=3.14.8=*_cp314"
PYPERFORMANCE_REQUIREMENT = "pyperformance==1.14.0"
# The Debian suite that has PyPy 8 and CPython 3.14's tests. PyPy needs that suite's shared libraries too.
DEBIAN_SUITE = "forky"
DEBIAN_PACKAGES = """
    pypy3 pypy3-lib libpython3.14-stdlib libpython3.14-testsuite libc6 libffi8 libexpat1 zlib1g libbz2-1.0 libtinfo6
    libncursesw6 libgcc-s1 libssl3t64 libzstd1 liblzma5
""".split()
DEBIAN_SOURCES = Path("/etc/apt/sources.list.d/debian.sources")
DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

# Two test modules import CPython's private extensions at load time. These substitutions let their other tests run.
TEST_PATCHES = [
    ("test_bytes.py", r"(?m)^    _testlimitedcapi = .*", "    _testlimitedcapi = None"),
    ("test_class.py", r"(?ms)^from _testinternalcapi import has_inline_values.*", ""),
]


def install_cpython() -> list[str]:
    """Returns the command that runs CPython."""
    prefix = PEERS_DIRECTORY / "cpython314"
    if not prefix.exists():
        micromamba = require_executable("micromamba", "it installs CPython 3.14; install micromamba and add it to PATH")
        _start_installation(prefix)
        # An environment embeds its prefix, so it cannot be staged and renamed.
        try:
            _run_step([micromamba, "create", "-qy", "-p", prefix, "-c", "conda-forge", CPYTHON_SPECIFICATION, "pip"])
        except BaseException:
            shutil.rmtree(prefix, ignore_errors=True)
            raise
    return [str(prefix / "bin/python")]


def install_pypy() -> list[str]:
    """Returns the command that runs PyPy, through the dynamic loader that was unpacked with it."""
    root = install_directory("debian", _unpack_debian_packages)
    loader = next(root.glob("usr/lib/*-linux-gnu/ld-linux*"))
    return [str(loader), "--library-path", str(loader.parent), str((root / "usr/bin/pypy3").resolve())]


def install_cpython_tests() -> Path:
    """Returns the directory that contains CPython's `test` package."""

    def copy_tests(staging_directory: Path) -> Path:
        source = install_directory("debian", _unpack_debian_packages) / "usr/lib/python3.14/test"
        package = shutil.copytree(source, staging_directory / "root/test", symlinks=True)
        for file_name, pattern, replacement in TEST_PATCHES:
            path = package / file_name
            path.write_text(re.sub(pattern, replacement, path.read_text("utf-8")), "utf-8")
        return package.parent

    return install_directory("cpython-tests", copy_tests)


def install_pyperformance() -> Path:
    """Returns the directory that contains pyperformance's `bm_NAME` directories."""

    def unpack_benchmarks(staging_directory: Path) -> Path:
        run_pip(staging_directory, ["--no-deps", PYPERFORMANCE_REQUIREMENT])
        return staging_directory / "pyperformance/data-files/benchmarks"

    return install_directory("pyperformance", unpack_benchmarks)


def install_requirements(requirements: Path, *, pure_python: bool) -> Path:
    """Returns a PYTHONPATH entry with the packages in the file `requirements`.

    With `pure_python`, the file must list every dependency, and extension modules are deleted.
    """

    def install_packages(staging_directory: Path) -> Path:
        site_directory = staging_directory / "site"
        run_pip(site_directory, ["-r", requirements, *(["--no-deps"] if pure_python else [])])
        if pure_python:
            for extension in list(site_directory.rglob("*.so")):
                extension.unlink()
        return site_directory

    return install_directory(f"site-{hashlib.sha256(requirements.read_bytes()).hexdigest()[:8]}", install_packages)


def install_directory(name: str, build_directory: Callable[[Path], Path]) -> Path:
    """Renames the result of `build_directory(staging_directory)` to `name`, so that a failure installs nothing."""
    destination = PEERS_DIRECTORY / name
    if not destination.exists():
        _start_installation(destination)
        with tempfile.TemporaryDirectory(prefix="staging-", dir=PEERS_DIRECTORY) as staging_directory:
            build_directory(Path(staging_directory)).rename(destination)
    return destination


def _unpack_debian_packages(staging_directory: Path) -> Path:
    """Downloads DEBIAN_PACKAGES with private APT state, and returns the root that they are unpacked in."""
    apt_get = require_executable("apt-get", "PyPy and CPython's tests are Debian packages; use a Debian container")
    for name in "lists/partial", "cache", "empty":
        (staging_directory / name).mkdir(parents=True)
    sources = staging_directory / "sources.list"
    sources.write_text(f"deb [signed-by={DEBIAN_KEYRING}] {_get_debian_mirror()} {DEBIAN_SUITE} main\n")
    settings = {
        "Dir::Etc::sourcelist": sources,
        "Dir::Etc::sourceparts": staging_directory / "empty",
        "Dir::State::lists": staging_directory / "lists",
        "Dir::Cache": staging_directory / "cache",
        "APT::Sandbox::User": getpass.getuser(),
    }
    apt_command = [apt_get, "-qq", *(f"--option={name}={value}" for name, value in settings.items())]
    _run_step([*apt_command, "update"])
    _run_step([*apt_command, "download", *DEBIAN_PACKAGES], staging_directory)
    for archive in staging_directory.glob("*.deb"):
        _run_step(["dpkg-deb", "--extract", archive, staging_directory / "root"])
    return staging_directory / "root"


def _get_debian_mirror() -> str:
    if mirror := os.environ.get("DEBIAN_MIRROR"):
        return mirror
    if DEBIAN_SOURCES.exists() and (match := re.search(r"(?m)^URIs: *(\S+)", DEBIAN_SOURCES.read_text())):
        return match[1]
    raise HarnessError(f"no mirror is configured in {DEBIAN_SOURCES}: set DEBIAN_MIRROR to a Debian mirror's URL")


def _start_installation(destination: Path) -> None:
    print(f"Installing {destination}", file=sys.stderr, flush=True)
    PEERS_DIRECTORY.mkdir(parents=True, exist_ok=True)


def run_pip(target_directory: Path, arguments: Command) -> None:
    _run_step([*install_cpython(), "-m", "pip", "install", "--quiet", "--target", target_directory, *arguments])


def _run_step(command: Command, working_directory: Path = PEERS_DIRECTORY) -> None:
    run_checked(command, working_directory, INSTALL_TIMEOUT_SECONDS)
