"""Terminal handling for character-cell displays: the contents of `_curses`, and `wrapper`."""

import _curses
import os as _os
import sys as _sys
from _curses import *  # noqa: F403
from _curses import cbreak, echo, endwin, nocbreak, noecho, setupterm

# `from curses import *` must export the constants that `initscr` adds, so there is no `__all__`, and the other
# imports have private names.
from collections.abc import Callable as _Callable
from contextlib import suppress as _suppress


def initscr() -> _curses.window:  # type: ignore[no-redef]
    """Initialize the library, define `LINES`, `COLS` and the `ACS_*` constants, and return the full-screen window."""
    # For an unknown terminal type, `setupterm` raises `curses.error`, whereas ncurses' `initscr` exits the process.
    setupterm(_os.environ.get("TERM", "unknown"), _sys.__stdout__.fileno() if _sys.__stdout__ else -1)
    screen = _curses.initscr()
    _export_constants("LINES", "COLS", *(name for name in dir(_curses) if name.startswith("ACS_")))
    return screen


def start_color() -> None:  # type: ignore[no-redef]
    """Enable colors, and define `COLORS` and `COLOR_PAIRS`. Call `initscr` first."""
    _curses.start_color()
    _export_constants("COLORS", "COLOR_PAIRS")


def wrapper[Result](func: _Callable[..., Result], /, *args: object, **kwds: object) -> Result:
    """Return `func(screen, *args, **kwds)`, and restore the terminal modes even if `func` raises an exception.

    `func` runs in cbreak mode, with echo disabled, keypad decoding enabled and colors enabled if available.
    """
    screen = initscr()
    try:
        noecho()
        cbreak()
        screen.keypad(True)
        with _suppress(_curses.error):
            start_color()
        return func(screen, *args, **kwds)
    finally:
        screen.keypad(False)
        echo()
        nocbreak()
        endwin()


def _export_constants(*names: str) -> None:
    """Copy the attributes `names`, which `_curses` defines during initialization, to this module."""
    globals().update({name: getattr(_curses, name) for name in names})
