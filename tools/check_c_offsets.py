"""Checks the table in capi/src/abi/offsets.rs against CPython 3.14's headers, for x86-64 and for aarch64."""

import re
import tempfile
from pathlib import Path

from tools.harness.cli import REPOSITORY_ROOT, require_executable, run_main
from tools.harness.installer import install_cpython
from tools.harness.process import run_checked

TABLE_PATH = REPOSITORY_ROOT / "capi/src/abi/offsets.rs"
COMPILERS = ["x86_64-linux-gnu-gcc", "aarch64-linux-gnu-gcc"]
NAME_PATTERN = r'(\w+)(?: as "([^"]+)")?'
TIMEOUT_SECONDS = 60


def list_assertions() -> list[str]:
    table = TABLE_PATH.read_text("utf-8").partition("\nassert_offsets! {")[2]
    return [
        f'_Static_assert(offsetof({c_struct or struct}, {c_field or field}) == {offset}, "{struct}.{field}");\n'
        for struct, c_struct, fields in re.findall(NAME_PATTERN + r" \{([^}]*)\}", table)
        for field, c_field, offset in re.findall(NAME_PATTERN + r" = (\d+)", fields)
    ]


def main() -> int:
    include_directory = Path(install_cpython()[0]).parents[1] / "include/python3.14"
    assertions = list_assertions()
    with tempfile.TemporaryDirectory() as working_directory:
        source_path = Path(working_directory, "offsets.c")
        includes = [f"#include <{header}>\n" for header in ("Python.h", "datetime.h", "stddef.h")]
        source_path.write_text("".join(includes + assertions))
        for name in COMPILERS:
            compiler = require_executable(name, "install it with APT")
            command = [compiler, "-fsyntax-only", f"-I{include_directory}", str(source_path)]
            run_checked(command, source_path.parent, TIMEOUT_SECONDS)
            print(f"{name}: {len(assertions)} offsets match")
    return 0


if __name__ == "__main__":
    run_main(main)
