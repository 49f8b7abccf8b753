"""Corrupt marshal data is rejected, or loads and executes without a crash. Arguments: seed, iteration count."""

import _imp
import builtins
import contextlib
import marshal
import os
import random
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from types import CodeType
from typing import Any

from corruption import corrupt_bytes

CPU_TIMEOUT_SECONDS = 0.5
# The builtins that `sample.py` needs. None of them performs I/O or imports.
ALLOWED_BUILTINS = ["__build_class__", "KeyError", "float", "int", "len", "range", "str"]

rng, iteration_count = random.Random(int(sys.argv[1])), int(sys.argv[2])
shared = ["shared", 2**100]
shared.append(shared)
values = [None, True, ..., -5, 1.5, 2j, "é\ud800", b"xy", ("a", "a"), {1: {2}}, frozenset("b"), -(2**40)]
code = compile(Path(__file__).with_name("sample.py").read_text("utf-8"), "sample.py", "exec")
samples = [marshal.dumps(values, version) for version in range(marshal.version + 1)]
code_data = marshal.dumps(code)
samples += [marshal.dumps([shared, shared, slice(1, 2)]), code_data]


def replace_code_unit(transform: Callable[[bytes], bytes]) -> bytes:
    """Return `code_data` with `transform` applied to its code unit, and a length and checksum that match the result.

    With a stale checksum, `marshal.loads` would reject the data before it reached the decoder or the verifier.
    """
    # The layout is a tag byte, a 4-byte length, the encoded unit, an 8-byte checksum and the filename.
    unit_end = 5 + int.from_bytes(code_data[1:5], "little")
    unit = transform(code_data[5:unit_end])
    checksum: bytes = _imp.source_hash(0, unit)
    return code_data[:1] + len(unit).to_bytes(4, "little") + unit + checksum + code_data[unit_end + 8 :]


def generate_corrupt_data() -> bytes:
    if rng.random() < 0.3:
        return replace_code_unit(lambda unit: corrupt_bytes(rng, unit))
    return corrupt_bytes(rng, rng.choice(samples))


def exercise_value(value: Any) -> None:
    ascii(value)
    marshal.dumps(value)
    if isinstance(value, CodeType):
        ascii((value.co_code, value.co_names, value.co_varnames, list(value.co_lines()), list(value.co_positions())))
        for constant in value.co_consts:
            exercise_value(constant)


def execute_in_child(code: CodeType) -> int:
    """Execute `code` in a child process and return its exit code: 0, `-SIGPROF` on timeout, or that of a crash.

    The timer kills the child instead of raising, because a corrupt exception table can catch every exception.
    """
    if (child_pid := os.fork()) == 0:
        signal.setitimer(signal.ITIMER_PROF, CPU_TIMEOUT_SECONDS)
        allowed_builtins = {name: getattr(builtins, name) for name in ALLOWED_BUILTINS}
        with contextlib.suppress(BaseException):
            exec(code, {"__name__": "sample", "__builtins__": allowed_builtins})
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1])


assert replace_code_unit(bytes) == code_data, "the layout or checksum of a marshaled code object has changed"
rejected_count = executed_count = 0
for iteration in range(iteration_count):
    try:
        value = marshal.loads(generate_corrupt_data())
    except EOFError, ValueError, TypeError:
        rejected_count += 1
        continue
    exercise_value(value)
    if isinstance(value, CodeType):
        exit_code = execute_in_child(value)
        assert exit_code in (0, -signal.SIGPROF), f"seed {sys.argv[1]}, iteration {iteration}: exit code {exit_code}"
        executed_count += exit_code == 0
assert rejected_count > 0 and executed_count > 0, (rejected_count, executed_count)
print(iteration_count, "iterations passed")
