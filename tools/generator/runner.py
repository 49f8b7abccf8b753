"""Runs programs sequentially, each in a fork of this process, which avoids the interpreter's startup cost.

The interpreter under test runs this file. Each line of stdin is a timeout in seconds and a program's path.
The program's stdout and stderr are redirected to PATH.out and PATH.err, and its exit status is printed as the response.
"""

import array  # noqa: F401 - preloads the modules that the prelude imports
import collections  # noqa: F401
import itertools  # noqa: F401
import math  # noqa: F401
import os
import signal
import sys
import warnings


def run_program(path: str, timeout: float) -> None:
    signal.setitimer(signal.ITIMER_REAL, timeout)
    for descriptor, suffix in (1, ".out"), (2, ".err"):
        os.dup2(os.open(path + suffix, os.O_WRONLY | os.O_CREAT), descriptor)
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec")
    exec(code, {"__name__": "__main__"})


def handle_request(request: str) -> None:
    timeout, path = request.rstrip("\n").split(" ", 1)
    if child_pid := os.fork():
        print(os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1]), flush=True)
        return
    status = 0
    try:
        run_program(path, float(timeout))
    except BaseException as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
        status = 1
    sys.stdout.flush()
    os._exit(status)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        handle_request(line)
