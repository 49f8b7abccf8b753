"""A deterministic profiler, whose results `pstats` reads. Enabling it disables the JIT."""

import _lsprof
import marshal
import sys
from collections.abc import Callable
from contextlib import suppress
from types import CodeType
from typing import Any, Self

__all__ = ["Profile", "run", "runctx"]

# A function's file, first line and name.
type Label = tuple[str, int, str]


def label(code: CodeType | str) -> Label:
    """Returns the key of a function in `Profile.stats`. A builtin is given as its description."""
    return ("~", 0, code) if isinstance(code, str) else (code.co_filename, code.co_firstlineno, code.co_name)


def add_counts(totals: tuple[float, ...], entry: Any) -> tuple[float, ...]:
    """Adds the call count, primitive call count, self time and cumulative time of `entry` to `totals`."""
    counts = entry.callcount, entry.callcount - entry.reccallcount, entry.inlinetime, entry.totaltime
    return tuple(total + count for total, count in zip(totals or (0, 0, 0, 0), counts, strict=True))


class Profile(_lsprof.Profiler):
    """Profile(timer=None, timeunit=0.0, subcalls=True, builtins=True) measures the calls made while it is enabled."""

    def __enter__(self) -> Self:
        self.enable()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.disable()

    def create_stats(self) -> None:
        self.disable()
        self.snapshot_stats()

    def snapshot_stats(self) -> None:
        """Stores the measurements so far in `stats`. Functions with equal labels are combined."""
        totals: dict[Label, tuple[float, ...]] = {}
        callers: dict[Label, dict[Label, tuple[float, ...]]] = {}
        for entry in self.getstats():
            function = label(entry.code)
            totals[function] = add_counts(totals.get(function, ()), entry)
            for call in entry.calls or ():
                by_caller = callers.setdefault(label(call.code), {})
                by_caller[function] = add_counts(by_caller.get(function, ()), call)
        self.stats = {
            function: (primitive_count, call_count, *times, callers.get(function, {}))
            for function, (call_count, primitive_count, *times) in totals.items()
        }

    def print_stats(self, sort: Any = -1) -> None:
        import pstats

        keys = sort if isinstance(sort, tuple) else (sort,)
        pstats.Stats(self).strip_dirs().sort_stats(*keys).print_stats()

    def dump_stats(self, file: str) -> None:
        self.create_stats()
        with open(file, "wb") as stream:
            marshal.dump(self.stats, stream)

    def runcall[**P, R](self, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        # A `with` statement would record a call of `__exit__`.
        self.enable()
        try:
            return function(*args, **kwargs)
        finally:
            self.disable()

    def runctx(self, cmd: Any, globals: dict[str, Any], locals: Any) -> Self:
        self.runcall(exec, cmd, globals, locals)
        return self

    def run(self, cmd: Any) -> Self:
        namespace = vars(sys.modules["__main__"])
        return self.runctx(cmd, namespace, namespace)


def runctx(statement: Any, globals: dict[str, Any], locals: Any, filename: str | None = None, sort: Any = -1) -> None:
    """Profiles `statement`, and writes the statistics to `filename`, or prints them if it is None."""
    profile = Profile()
    try:
        with suppress(SystemExit):
            profile.runctx(statement, globals, locals)
    finally:
        if filename is None:
            profile.print_stats(sort)
        else:
            profile.dump_stats(filename)


def run(statement: Any, filename: str | None = None, sort: Any = -1) -> None:
    namespace = vars(sys.modules["__main__"])
    runctx(statement, namespace, namespace, filename, sort)


def main() -> None:
    import argparse
    import os
    import runpy

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--outfile", type=os.path.abspath, help="save the results in this file")
    parser.add_argument("-s", "--sort", default="cumulative", help="the column to sort by (%(default)s)")
    parser.add_argument("-m", dest="is_module", action="store_true", help="the program is a module")
    parser.add_argument("program")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    sys.argv[:] = options.program, *options.arguments
    if not options.is_module:
        sys.path.insert(0, os.path.dirname(options.program))
    statement = (
        "run_module(program, None, '__main__', True)" if options.is_module else "run_path(program, None, '__main__')"
    )
    runctx(statement, vars(runpy), {"program": options.program}, options.outfile, options.sort)


if __name__ == "__main__":
    main()
