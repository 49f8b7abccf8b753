"""A pytest plugin that appends one unbuffered line per event to $PYTEST_EVENT_LOG, so that a crash loses no result."""

import gc
import os
import re
import socket
from typing import Any, NoReturn

log_descriptor = os.open(os.environ["PYTEST_EVENT_LOG"], os.O_WRONLY | os.O_APPEND)
unsuccessful_ids: set[str] = set()


def write_event(event: str, value: object) -> None:
    os.write(log_descriptor, f"{event} {value}\n".encode(errors="backslashreplace"))


def reject_network_access(*args: object, **kwargs: object) -> NoReturn:
    raise OSError(f"network access is disabled in package tests: {args}")


def pytest_configure() -> None:
    socket.getaddrinfo = socket.socket.connect = reject_network_access  # type: ignore[method-assign]


def pytest_collectstart(collector: Any) -> None:
    if collector.nodeid.endswith(".py"):
        write_event("collecting", collector.nodeid)


def pytest_collection_finish(session: Any) -> None:
    # Parametrized session fixtures interleave the files, but a restart after a crash skips whole files.
    session.items.sort(key=lambda item: item.nodeid.partition("::")[0])
    # Some suites call `gc.collect` after every test.
    gc.freeze()


def pytest_runtest_logstart(nodeid: str) -> None:
    write_event("running", nodeid.partition("::")[0])


def pytest_runtest_logreport(report: Any) -> None:
    if not report.passed or hasattr(report, "wasxfail"):
        unsuccessful_ids.add(report.nodeid)
    if report.when == "teardown" and report.nodeid not in unsuccessful_ids:
        # Addresses differ between runs.
        write_event("passed", re.sub(r" at 0x[0-9a-f]+", "", report.nodeid))


def pytest_sessionfinish(exitstatus: int) -> None:
    write_event("finished", int(exitstatus))
