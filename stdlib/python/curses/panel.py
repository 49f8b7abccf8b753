"""Windows with a stacking order, which may overlap: the contents of `_curses_panel`."""

from _curses_panel import *  # noqa: F403
