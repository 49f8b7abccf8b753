"""Command-line options and error reporting."""

import argparse
import os
import shlex
import shutil
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]


class HarnessError(Exception):
    """An error that is reported as a message, without a traceback."""


def add_gantry_option(parser: argparse.ArgumentParser) -> None:
    default = "target/release/gantry"
    parser.add_argument("--gantry", default=default, metavar="COMMAND", help="the command under test (%(default)s)")


def parse_positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a positive integer, got {text!r}")
    return int(text)


def require_executable(name: str, remedy: str) -> str:
    """Returns the absolute path of the executable `name`. If it is missing, the error message ends with `remedy`."""
    path = shutil.which(name)
    if path is None:
        raise HarnessError(f"cannot find the executable {name!r}: {remedy}")
    return os.path.abspath(path)


def resolve_command(command_line: str) -> list[str]:
    """Splits `command_line` and makes its executable absolute, so that it runs from any working directory."""
    executable, *arguments = shlex.split(command_line) or [""]
    return [require_executable(executable, "check the path, or run `cargo build --release`"), *arguments]


def run_main(main: Callable[[], int]) -> NoReturn:
    """Exits with the status that `main` returns, or with 2 if it raises HarnessError."""
    # A shell's background job ignores SIGINT. Child processes would inherit that, and signal tests would fail.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # SIGTERM must unwind too, so that `run_command` kills its process group.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except HarnessError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
