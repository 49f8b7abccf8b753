"""The kinds of benchmark program, and how each is prepared for a run."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from tools.harness.installer import install_pyperformance, install_requirements
from tools.harness.process import Command

# With the program's own call of `run` and that of `register_checked`, this is about two seconds of CPython's work.
FUNCTION_ROUND_COUNT = 13


@dataclass(frozen=True)
class Invocation:
    """The arguments to pass to a Python, and how to interpret its run."""

    arguments: Command
    expected_output: str = ""
    site_directory: Path | None = None
    # Whether the last line of output is that of `pyperf.run_rounds`.
    has_rounds: bool = False
    measures_memory: bool = True


class Program(Protocol):
    @property
    def name(self) -> str: ...

    def prepare_invocation(self, working_directory: Path) -> Invocation:
        """Installs what the program needs, and writes its files in the empty `working_directory`."""


@dataclass(frozen=True)
class SourceProgram:
    """A file NAME.py that prints the contents of NAME.out."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.stem

    def read_expected_output(self) -> str:
        return self.path.with_suffix(".out").read_text("utf-8")


class FunctionProgram(SourceProgram):
    """Defines `run()`, which is timed in rounds."""

    def prepare_invocation(self, working_directory: Path) -> Invocation:
        trailer = f"pyperf.register_checked(run)\npyperf.run_rounds(1, {FUNCTION_ROUND_COUNT})"
        script = _write_timed_script(self.path, working_directory, trailer)
        return Invocation([script], self.read_expected_output(), has_rounds=True)


class WorkloadProgram(SourceProgram):
    """Imports the packages in the adjacent requirements.txt, and is timed as a whole process."""

    def prepare_invocation(self, working_directory: Path) -> Invocation:
        site_directory = install_requirements(self.path.with_name("requirements.txt"), pure_python=True)
        return Invocation([self.path], self.read_expected_output(), site_directory)


@dataclass(frozen=True)
class PyperformanceProgram:
    benchmark: str
    loop_count: int
    round_count: int
    arguments: Sequence[str]

    @property
    def name(self) -> str:
        return "_".join([self.benchmark, *(argument.lstrip("-").replace("-", "_") for argument in self.arguments)])

    def prepare_invocation(self, working_directory: Path) -> Invocation:
        directory = shutil.copytree(install_pyperformance() / f"bm_{self.benchmark}", working_directory / self.name)
        trailer = f"if __name__ == '__main__': pyperf.run_rounds({self.loop_count}, {self.round_count})"
        script = _write_timed_script(directory / "run_benchmark.py", directory, trailer)
        requirements = directory / "requirements.txt"
        site_directory = install_requirements(requirements, pure_python=False) if requirements.exists() else None
        return Invocation([script, *self.arguments], site_directory=site_directory, has_rounds=True)


@dataclass(frozen=True)
class StartupProgram:
    source: str

    @property
    def name(self) -> str:
        return f"-c {self.source!r}"

    def prepare_invocation(self, working_directory: Path) -> Invocation:
        # Measuring memory adds a process, whose cost is significant in a run of a few milliseconds.
        return Invocation(["-c", self.source], measures_memory=False)


def load_pyperformance_list(path: Path) -> list[Program]:
    """Each line of `path` has a benchmark's name, its loops per round, its round count and its arguments."""
    return [
        PyperformanceProgram(benchmark, int(loop_count), int(round_count), arguments)
        for benchmark, loop_count, round_count, *arguments in map(str.split, path.read_text().splitlines())
    ]


def _write_timed_script(source: Path, output_directory: Path, trailer: str) -> Path:
    """Writes `source` followed by `trailer`, and the pyperf module that they import, in `output_directory`."""
    shutil.copy(Path(__file__).with_name("pyperf.py"), output_directory)
    script = output_directory / f"timed_{source.name}"
    script.write_text(f"{source.read_text('utf-8')}\nimport pyperf\n{trailer}\n", "utf-8")
    return script
