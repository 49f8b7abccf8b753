"""Checks the translation of CPython's bytecode, on code that CPython 3.14 compiles.

Translates every module of CPython's standard library. Then runs each NAME.py under the given directories from its
bytecode, and compares its output with NAME.out. Installs CPython on first use.
"""

import argparse
import difflib
import tempfile
from pathlib import Path

from tools.harness.cli import REPOSITORY_ROOT, add_gantry_option, resolve_command, run_main
from tools.harness.installer import install_cpython
from tools.harness.process import run_checked, run_command

TIMEOUT_SECONDS = 600
FIXTURE_DIRECTORY = REPOSITORY_ROOT / "tests/bytecode"

COMPILE_FILE = """
import py_compile, sys
mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
py_compile.compile(sys.argv[1], sys.argv[2], doraise=True, invalidation_mode=mode)
"""
COMPILE_LIBRARY = """
import marshal, pathlib, sysconfig
root = pathlib.Path(sysconfig.get_path("stdlib"))
paths = [path for path in root.rglob("*.py") if "site-packages" not in path.parts]
modules = [marshal.dumps(compile(path.read_bytes(), path, "exec")) for path in paths]
pathlib.Path("library").write_bytes(marshal.dumps(modules))
"""
TRANSLATE_LIBRARY = """
import marshal, pathlib
modules = marshal.loads(pathlib.Path("library").read_bytes())
pathlib.Path("returned").write_bytes(marshal.dumps([marshal.dumps(marshal.loads(data)) for data in modules]))
"""
COMPARE_LIBRARY = """
import marshal, pathlib
sent, returned = (marshal.loads(pathlib.Path(name).read_bytes()) for name in ("library", "returned"))
assert list(map(marshal.loads, sent)) == list(map(marshal.loads, returned))
print(len(sent), "modules translate, and are unchanged when CPython loads them back")
"""
# Unlike running the .pyc file, this keeps `__file__`, the loader and `sys.path` as they are for the source.
RUN_PROGRAM = """
def load_program():
    import importlib.machinery, marshal, os, sys
    _, bytecode_path, path = sys.argv
    sys.argv[:], sys.path[0] = [path], os.path.dirname(path)
    globals().update(__file__=path, __cached__=None, __loader__=importlib.machinery.SourceFileLoader(__name__, path))
    with open(bytecode_path, "rb") as file:
        return marshal.loads(file.read()[16:])
exec(globals().pop("load_program")())
"""


def update_fixtures(cpython: list[str]) -> None:
    run_checked([*cpython, "-c", COMPILE_FILE, "constructs.py", "constructs.pyc"], FIXTURE_DIRECTORY, TIMEOUT_SECONDS)
    for program in "constructs.pyc", "code_objects.py":
        output = run_checked([*cpython, "-B", program], FIXTURE_DIRECTORY, TIMEOUT_SECONDS)
        (FIXTURE_DIRECTORY / program).with_suffix(".out").write_text(output, "utf-8")


def check_library(cpython: list[str], gantry: list[str]) -> None:
    with tempfile.TemporaryDirectory() as directory:
        for python, source in (cpython, COMPILE_LIBRARY), (gantry, TRANSLATE_LIBRARY), (cpython, COMPARE_LIBRARY):
            print(run_checked([*python, "-c", source], Path(directory), TIMEOUT_SECONDS), end="")


def check_program(cpython: list[str], gantry: list[str], program: Path) -> bool:
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        bytecode_path, working_directory = directory / "program.pyc", directory / "work"
        working_directory.mkdir()
        run_checked([*cpython, "-c", COMPILE_FILE, program, bytecode_path], directory, TIMEOUT_SECONDS)
        command: list[str | Path] = [*gantry, "-B", "-c", RUN_PROGRAM, bytecode_path, program]
        result = run_command(command, working_directory, TIMEOUT_SECONDS, {"PYTHONUTF8": "1"})
    expected = program.with_suffix(".out").read_text("utf-8")
    has_passed = result.status == 0 and result.stdout == expected
    if not has_passed:
        differences = difflib.unified_diff(expected.splitlines(), result.stdout.splitlines(), n=0, lineterm="")
        print(f"{program}: {result.format_failure()}", *list(differences)[2:], sep="\n", flush=True)
    return has_passed


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tools.cpython_bytecode", description=__doc__)
    parser.add_argument("directories", nargs="*", type=Path, metavar="DIRECTORY")
    parser.add_argument("--no-library", action="store_true", help="skip the standard library")
    parser.add_argument("--update", action="store_true", help="only rewrite the fixtures in tests/bytecode")
    add_gantry_option(parser)
    options = parser.parse_args()
    cpython = install_cpython()
    if options.update:
        update_fixtures(cpython)
        return 0
    gantry = resolve_command(options.gantry)
    if not options.no_library:
        check_library(cpython, gantry)
    programs = [path for directory in options.directories for path in sorted(directory.resolve().rglob("*.py"))]
    passed_count = sum(check_program(cpython, gantry, program) for program in programs)
    print(f"{passed_count} of {len(programs)} programs pass")
    return 0 if passed_count == len(programs) else 1


if __name__ == "__main__":
    run_main(main)
