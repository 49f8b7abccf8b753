"""Corrupt CPython bytecode is rejected, or executes without a crash. Arguments: seed, iteration count."""

import builtins
import contextlib
import dis
import marshal
import os
import random
import resource
import signal
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import Any

from corruption import corrupt_bytes

CPU_TIMEOUT_SECONDS = 0.5
# The number of corrupt modules that one child process executes.
BATCH_SIZE = 25
# Besides the exceptions, the builtins that `constructs.py` needs. None of them performs I/O or imports.
ALLOWED_BUILTINS = """__build_class__ all any bool int iter list locals next range repr sorted str super tuple
vars""".split()

rng, iteration_count = random.Random(int(sys.argv[1])), int(sys.argv[2])
module_data = (Path(__file__).parents[1] / "bytecode/constructs.pyc").read_bytes()[16:]
module_code = marshal.loads(module_data)
check_names = [name for name in module_code.co_names if name.startswith("check_")]
allowed_builtins = {
    name: value
    for name, value in vars(builtins).items()
    if name in ALLOWED_BUILTINS or isinstance(value, type) and issubclass(value, BaseException)
}


def iter_paths(code: CodeType) -> Iterator[list[int]]:
    """Yield the constant indices that lead from `code` to itself and to each nested code object."""
    yield []
    for index, constant in enumerate(code.co_consts):
        if isinstance(constant, CodeType):
            yield from ([index, *path] for path in iter_paths(constant))


def corrupt_instructions(wordcode: bytes) -> bytes:
    """Change whole instructions, which passes the decoder more often than changing bytes does."""
    data = bytearray(wordcode)
    offsets = [offset for offset in range(0, len(data), 2) if data[offset]]
    uncached_offsets = [offset for offset in offsets if data[offset + 2 : offset + 3] != b"\0"]
    for _ in range(rng.choice([1, 1, 2, 3])):
        offset, other_offset = rng.choice(uncached_offsets), rng.choice(uncached_offsets)
        match rng.randrange(5):
            case 0:
                data[offset], data[offset + 1] = rng.randrange(1, 121), rng.randrange(4)
            case 1:
                data[offset], data[offset + 1] = dis.opmap[rng.choice(["SWAP", "COPY", "NOP"])], rng.randrange(1, 5)
            case 2:
                data[offset : offset + 2] = data[other_offset : other_offset + 2]
            case _:
                offset = rng.choice(offsets)
                data[offset + 1] = (data[offset + 1] + rng.choice([-4, -2, -1, 1, 2, 4])) % 256
    return bytes(data)


def corrupt_code(code: CodeType, path: list[int]) -> CodeType:
    constants = list(code.co_consts)
    if path:
        constants[path[0]] = corrupt_code(constants[path[0]], path[1:])
        return code.replace(co_consts=tuple(constants))
    changes: dict[str, Any]
    match rng.randrange(10):
        case 0:
            field = rng.choice(["co_code", "co_linetable", "co_exceptiontable"])
            changes = {field: corrupt_bytes(rng, getattr(code, field) or b"\x80\x02\x02\x00")}
        case 1:
            changes = {"co_exceptiontable": corrupt_bytes(rng, code.co_exceptiontable or b"\x80\x02\x02\x00")}
        case 2:
            changes = {"co_flags": code.co_flags ^ 1 << rng.randrange(10)}
        case 3:
            changes = {"co_consts": tuple(rng.choice([item, item, [], ("a", 1), *constants]) for item in constants)}
        case _:
            changes = {"co_code": corrupt_instructions(code.co_code)}
    return code.replace(**changes)


def execute_checks(code: CodeType, name: str) -> None:
    """Execute the module `code`, and then its checks that may use the top-level definition `name`."""
    namespace = {"__name__": "constructs", "__builtins__": allowed_builtins}
    with contextlib.suppress(BaseException):
        exec(code, namespace)
    for check_name in [name] if name.startswith("check_") else check_names:
        with contextlib.suppress(BaseException):
            ascii(eval(f"{check_name}()", namespace))


def execute_in_child(batch: list[tuple[CodeType, str]]) -> int:
    """Execute `batch` in a child process and return its exit code: 0, `-SIGPROF` on timeout, or that of a crash."""
    if (child_pid := os.fork()) == 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        warnings.simplefilter("ignore")
        sys.unraisablehook = sys.displayhook = lambda _: None
        for code, name in batch:
            signal.setitimer(signal.ITIMER_PROF, CPU_TIMEOUT_SECONDS)
            execute_checks(code, name)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1])


paths = list(iter_paths(module_code))
batch, rejected_count, executed_count = [], 0, 0
for iteration in range(iteration_count):
    path = rng.choice(paths)
    try:
        if rng.random() < 0.02:
            code = marshal.loads(corrupt_bytes(rng, module_data))
        else:
            code = corrupt_code(module_code, path)
    except EOFError, ValueError, TypeError:
        rejected_count += 1
    else:
        if isinstance(code, CodeType):
            batch.append((code, module_code.co_consts[path[0]].co_name if path else ""))
    if len(batch) == BATCH_SIZE or iteration == iteration_count - 1:
        exit_code = execute_in_child(batch)
        assert exit_code in (0, -signal.SIGPROF), f"seed {sys.argv[1]}, iteration {iteration}: exit code {exit_code}"
        executed_count += len(batch) * (exit_code == 0)
        batch.clear()
assert rejected_count > 0 and executed_count > 0, (rejected_count, executed_count)
print(iteration_count, "iterations passed")
