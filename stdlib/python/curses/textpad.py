"""A text editing widget with Emacs-style key bindings, and a function that draws a frame."""

import curses
import curses.ascii
from collections.abc import Callable

# The maximum length of one character in a locale's encoding, in bytes.
_MAX_CHARACTER_SIZE = 4

# Maps each alternative key to the control character that has the same binding.
_KEY_ALIASES = {
    curses.KEY_LEFT: curses.ascii.STX,
    curses.KEY_RIGHT: curses.ascii.ACK,
    curses.KEY_UP: curses.ascii.DLE,
    curses.KEY_DOWN: curses.ascii.SO,
    curses.KEY_BACKSPACE: curses.ascii.BS,
    curses.ascii.DEL: curses.ascii.BS,
}


def rectangle(win: curses.window, uly: int, ulx: int, lry: int, lrx: int) -> None:
    """Draw a frame in `win`, with its upper-left corner at (`uly`, `ulx`) and its lower-right at (`lry`, `lrx`)."""
    inner_height, inner_width = lry - uly - 1, lrx - ulx - 1
    win.vline(uly + 1, ulx, curses.ACS_VLINE, inner_height)
    for row in (uly, lry):
        win.hline(row, ulx + 1, curses.ACS_HLINE, inner_width)
    win.vline(uly + 1, lrx, curses.ACS_VLINE, inner_height)
    for row, column, corner in (
        (uly, ulx, curses.ACS_ULCORNER),
        (uly, lrx, curses.ACS_URCORNER),
        (lry, lrx, curses.ACS_LRCORNER),
        (lry, ulx, curses.ACS_LLCORNER),
    ):
        win.addch(row, column, corner)


class Textbox:
    """An editor for the contents of the window `win`.

    A typed character overwrites the cell at the cursor, or shifts the following cells if `insert_mode` is true.
    While the attribute `stripspaces` is true, cursor movement and `gather` skip the trailing spaces of a row.

    Ctrl-A, Ctrl-E      Move to the start or the end of the row.
    Ctrl-B, Ctrl-F      Move left or right, wrapping between rows. Also `KEY_LEFT` and `KEY_RIGHT`.
    Ctrl-P, Ctrl-N      Move up or down. Also `KEY_UP` and `KEY_DOWN`.
    Ctrl-J              Move to the start of the next row, or finish if the window has one row.
    Ctrl-D              Delete the character at the cursor.
    Ctrl-H              Delete the previous character. Also `KEY_BACKSPACE` and `DEL`.
    Ctrl-K              Clear the rest of the row, or delete the row if it is blank.
    Ctrl-O              Insert a blank row.
    Ctrl-L              Refresh the window.
    Ctrl-G              Finish.
    """

    def __init__(self, win: curses.window, insert_mode: bool = False) -> None:
        self.win = win
        self.insert_mode = insert_mode
        self._update_bounds()
        self.stripspaces = 1
        self.lastcmd: int | None = None
        win.keypad(True)

    def edit(self, validate: Callable[[int], int | None] | None = None) -> str:
        """Process keys until one finishes the edit, and return the result of `gather`.

        `validate` receives each key and returns the key to process, or a false value to discard it.
        """
        while True:
            key = validate(self.win.getch()) if validate else self.win.getch()
            if key:
                if not self.do_command(key):
                    return self.gather()
                self.win.refresh()

    def do_command(self, ch: int) -> int:
        """Process the key `ch`. Return 0 if it finishes the edit, and 1 otherwise."""
        self._update_bounds()
        self.lastcmd = ch
        row, column = self.win.getyx()
        match _KEY_ALIASES.get(ch, ch):
            case curses.ascii.BEL:
                return 0
            case curses.ascii.NL if self.maxy == 0:
                return 0
            case curses.ascii.ACK if column < self.maxx:
                self.win.move(row, column + 1)
            case curses.ascii.ACK | curses.ascii.NL if row < self.maxy:
                self.win.move(row + 1, 0)
            case curses.ascii.STX:
                self._move_left(row, column)
            case curses.ascii.SOH:
                self.win.move(row, 0)
            case curses.ascii.ENQ:
                self.win.move(row, self._find_last_column(row))
            case curses.ascii.DLE if row > 0:
                self._move_vertically(row - 1, column)
            case curses.ascii.SO if row < self.maxy:
                self._move_vertically(row + 1, column)
            case curses.ascii.BS:
                self._move_left(row, column)
                self.win.delch()
            case curses.ascii.EOT:
                self.win.delch()
            case curses.ascii.VT if column == 0 and self._find_text_end(row) == 0:
                self.win.deleteln()
            case curses.ascii.VT:
                self.win.move(row, column)
                self.win.clrtoeol()
            case curses.ascii.SI:
                self.win.insertln()
            case curses.ascii.FF:
                self.win.refresh()
            case _ if ch <= 0xFF and not curses.ascii.iscntrl(ch):
                self._insert_printable_char(ch)
        return 1

    def gather(self) -> str:
        """Return the window's text. Each row ends with a newline, unless the window has one row.

        If `stripspaces` is true, blank rows are omitted, and other rows keep at most one trailing space.
        """
        self._update_bounds()
        terminator = "\n" if self.maxy else ""
        lines = []
        for row in range(self.maxy + 1):
            last_column = self._find_last_column(row)
            if last_column or not self.stripspaces:
                cells = b"".join(self.win.instr(row, column, 1) for column in range(last_column + 1))
                lines.append(cells.decode(self.win.encoding, "replace") + terminator)
        return "".join(lines)

    def _update_bounds(self) -> None:
        """Set `maxy` and `maxx` to the last row and column of the window, which may have been resized."""
        row_count, column_count = self.win.getmaxyx()
        self.maxy, self.maxx = row_count - 1, column_count - 1

    def _find_text_end(self, row: int) -> int:
        """Return the column after the text of `row`, at most `maxx`.

        This moves the cursor to the last non-space cell of `row`, or to column 0 if there is none.
        """
        for column in range(self.maxx, -1, -1):
            if self.win.instr(row, column, 1) != b" ":
                return min(column + 1, self.maxx)
        return 0

    def _find_last_column(self, row: int) -> int:
        """Return the column at which `row` ends, which depends on `stripspaces`."""
        return self._find_text_end(row) if self.stripspaces else self.maxx

    def _move_left(self, row: int, column: int) -> None:
        if column > 0:
            self.win.move(row, column - 1)
        elif row > 0:
            self.win.move(row - 1, self._find_last_column(row - 1))

    def _move_vertically(self, row: int, column: int) -> None:
        self.win.move(row, column)
        # As in CPython, if `column` is within the text, the cursor stays where `_find_text_end` moves it.
        end_column = self._find_text_end(row)
        if column > end_column:
            self.win.move(row, end_column)

    # CPython's `test_curses` calls this method by name.
    def _insert_printable_char(self, key: int) -> None:
        """Write `key` at the cursor. In insert mode, shift all the following cells of the window by one."""
        self._update_bounds()
        if self._is_at_last_cell():
            # `addch` would fail or scroll here, because it advances the cursor.
            # One byte of a multibyte sequence decodes to an empty string, and is discarded.
            if character := bytes([key]).decode(self.win.encoding, "ignore"):
                self.win.insch(character)
        elif not self.insert_mode:
            self.win.addch(key)
        else:
            displaced_cell = self._read_cell()
            self.win.addch(key)
            cursor = self.win.getyx()
            while not self._is_at_last_cell():
                cell, displaced_cell = displaced_cell, self._read_cell()
                self.win.addch(*cell)
            self.win.insch(*displaced_cell)
            self.win.move(*cursor)

    def _is_at_last_cell(self) -> bool:
        row, column = self.win.getyx()
        return row >= self.maxy and column >= self.maxx

    def _read_cell(self) -> tuple[str, int]:
        """Return the character and the attributes at the cursor."""
        # `inch` truncates a non-ASCII character to 8 bits, so it provides only the attributes.
        text = self.win.instr(_MAX_CHARACTER_SIZE).decode(self.win.encoding, "replace")
        return text[:1] or " ", self.win.inch() & curses.A_ATTRIBUTES
