"""`curses` and `curses.panel` on a pseudo-terminal."""

import curses
import curses.panel
import curses.textpad
import io
import os
import sys
import threading

results = []


def record_error(function, *arguments):
    try:
        function(*arguments)
    except Exception as error:
        results.append(f"{type(error).__name__}: {error}")


def read_terminal():
    while b"DONE" not in output:
        output.extend(os.read(controller, 4096))


def draw_windows(screen):
    results.append((screen.getmaxyx(), curses.LINES, curses.COLORS, curses.tparm(curses.tigetstr("cup"), 1, 2)))
    curses.init_pair(1, curses.COLOR_RED, curses.COLOR_BLUE)
    window = curses.newwin(3, 12, 1, 2)
    window.box()
    window.addnstr(1, 1, "hello world", 5, curses.A_BOLD | curses.color_pair(1))
    window.derwin(1, 4, 1, 7).insstr(b"sub")
    results.append((window.instr(1, 1, 10), hex(window.inch(1, 1)), window.inch(0, 0) == curses.ACS_ULCORNER))
    record_error(window.addstr, 9, 9, "outside")
    record_error(window.addch, "ab")
    record_error(curses.init_pair, 1, curses.COLORS, 0)
    record_error(curses.newpad(2, 2).refresh)

    file = io.BytesIO()
    window.putwin(file)
    file.seek(0)
    results.append(curses.getwin(file).instr(1, 1, 5))

    lower, upper = curses.panel.new_panel(window), curses.panel.new_panel(curses.newwin(2, 2))
    results.append((lower.above() is upper, upper.above(), curses.panel.bottom_panel().window() is window))
    del upper
    results.append(curses.panel.top_panel() is lower)
    curses.panel.update_panels()
    curses.doupdate()

    os.write(controller, b"a" + curses.tigetstr("kcuu1") + b"typed\x07")
    results.append((screen.getkey(), screen.getch() == curses.KEY_UP))
    results.append(curses.textpad.Textbox(curses.newwin(1, 10)).edit())
    screen.nodelay(True)
    record_error(screen.get_wch)


record_error(curses.beep)
os.environ.update(TERM="xterm", LINES="10", COLUMNS="40")
output = bytearray()
controller, terminal = os.openpty()
sys.stdout.flush()
saved_stdout = os.dup(1)
os.dup2(terminal, 0)
os.dup2(terminal, 1)
reader = threading.Thread(target=read_terminal)
reader.start()
try:
    curses.wrapper(draw_windows)
finally:
    os.write(terminal, b"DONE")
    reader.join()
    os.dup2(saved_stdout, 1)
print(*results, b"hello" in output, sep="\n")
