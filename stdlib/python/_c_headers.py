"""Finds CPython's C headers, which building an extension module requires.

If there are none, `sysconfig` reports this module as a wrapper of the compiler, so that it can explain the failure.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_VARIABLE = "GANTRY_PYTHON_INCLUDE"
_VERSION = "{}.{}".format(*sys.version_info)


def _iter_prefixes() -> Iterator[str]:
    yield sys.base_prefix
    for directory in os.get_exec_path():
        if os.path.exists(executable := f"{directory}/python{_VERSION}"):
            yield os.path.dirname(os.path.dirname(os.path.realpath(executable)))
    yield from ("/usr/local", "/usr")


def _has_headers(directory: str) -> bool:
    try:
        with open(f"{directory}/patchlevel.h", "rb") as file:
            return f'"{_VERSION}.'.encode() in file.read() and os.path.exists(f"{directory}/Python.h")
    except OSError:
        return False


def find_header_directory() -> str | None:
    """Returns the directory that has `Python.h` for this version of Python, or None."""
    if directory := os.environ.get(_VARIABLE):
        return os.path.abspath(directory) if _has_headers(directory) else None
    return next(filter(_has_headers, (f"{prefix}/include/python{_VERSION}" for prefix in _iter_prefixes())), None)


def get_wrapper_command() -> str:
    """Returns the shell words that run `run_compiler` on the words that follow."""
    executable = sys.executable
    if not all(character.isalnum() or character in "/._-" for character in executable):
        import shlex

        executable = shlex.quote(executable)
    return f"{executable} -I -S -m _c_headers"


def run_compiler(command: list[str]) -> int:
    """Runs `command` and returns its exit status. Explains a failure that is due to the missing headers."""
    import subprocess

    try:
        result = subprocess.run(command, stderr=subprocess.PIPE, check=False)
    except OSError as error:
        print(f"error: cannot run the compiler {command[0]!r}: {error.strerror}", file=sys.stderr)
        return 127
    sys.stderr.buffer.write(result.stderr)
    if result.returncode != 0 and b"Python.h" in result.stderr:
        directory = os.environ.get(_VARIABLE)
        cause = f"{_VARIABLE}={directory} does not contain them" if directory else "Gantry found none"
        print(
            f"error: building an extension module requires CPython {_VERSION}'s C headers, and {cause}. Install them "
            f"(python{_VERSION}-dev on Debian), or set {_VARIABLE} to the directory that contains Python.h.",
            file=sys.stderr,
        )
    return result.returncode


if __name__ == "__main__":
    sys.exit(run_compiler(sys.argv[1:]))
