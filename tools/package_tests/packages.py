"""The packages in `packages.toml`, and their installation."""

import hashlib
import shutil
import tomllib
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from tools.harness.cli import HarnessError
from tools.harness.installer import INSTALL_TIMEOUT_SECONDS, install_cpython, install_directory, run_pip
from tools.harness.process import run_command

PACKAGES_PATH = Path(__file__).with_name("packages.toml")


@dataclass(frozen=True)
class Package:
    """A table of `packages.toml`, whose first lines describe the fields."""

    name: str
    binding: str
    requirements: str
    module: str
    tests: str
    exclude: str = ""
    sdist: dict[str, str] = field(default_factory=dict)
    removes_sources: bool = False
    options: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    known_failures: dict[str, str] = field(default_factory=dict)

    def get_version(self) -> str:
        return self.requirements.split()[0].partition("==")[2]

    def list_test_files(self, root: Path) -> list[str]:
        included, excluded = (
            {path for pattern in patterns.split() for path in root.glob(pattern)}
            for patterns in (self.tests, self.exclude)
        )
        return sorted(str(path.relative_to(root)) for path in included - excluded)

    def find_failure_cause(self, test_id: str) -> str | None:
        """Returns the key of `known_failures` that has a pattern for `test_id`."""
        name = test_id.partition("[")[0]
        for cause, patterns in self.known_failures.items():
            if any(fnmatchcase(name, f"*{pattern}") for pattern in patterns.split()):
                return cause
        return None


def read_packages() -> dict[str, Package]:
    tables = tomllib.loads(PACKAGES_PATH.read_text("utf-8"))
    common_requirements = tables.pop("requirements")
    return {
        name: Package(name, **table | {"requirements": f"{table['requirements']} {common_requirements}"})
        for name, table in tables.items()
    }


def compute_digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:8]


def install_package(package: Package) -> Path:
    """Returns a directory that has the wheels in `site-packages`, and the paths of `package.sdist`."""
    requirements = package.requirements.split()

    def build_directory(staging_directory: Path) -> Path:
        root = staging_directory / "root"
        run_pip(root / "site-packages", ["--no-deps", "--no-compile", "--only-binary=:all:", *requirements])
        if package.removes_sources:
            for extension in (root / "site-packages").rglob("*.so"):
                extension.with_name(f"{extension.name.partition('.')[0]}.py").unlink(missing_ok=True)
        if package.sdist:
            source_directory = _unpack_sdist(requirements[0], staging_directory)
            for source, destination in package.sdist.items():
                shutil.copytree(source_directory / source, root / destination)
        return root

    digest = compute_digest(requirements, package.sdist, package.removes_sources)
    return install_directory(f"package-{package.name}-{digest}", build_directory)


def _unpack_sdist(requirement: str, staging_directory: Path) -> Path:
    # pip has no command that only unpacks. This one may fail for lack of a build backend, but keeps the files.
    options = ["--no-deps", "--no-binary=:all:", "--no-build-isolation", "--no-clean"]
    command = [*install_cpython(), "-m", "pip", "download", *options, requirement]
    result = run_command(command, staging_directory, INSTALL_TIMEOUT_SECONDS, {"TMPDIR": str(staging_directory)})
    for source_directory in staging_directory.glob("pip-download-*/*/"):
        return source_directory
    raise HarnessError(f"cannot download the sdist of {requirement}\n{result.stderr}")
