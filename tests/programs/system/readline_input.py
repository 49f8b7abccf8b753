"""input() edits lines on a terminal once readline is imported, with and without the system's library."""

import os
import pty
import subprocess
import sys
import tempfile
from pathlib import Path

CHILD = r"""
import os, readline, signal, sys

# Opening the terminal makes it the controlling terminal, which sends SIGINT.
os.close(os.open(os.ttyname(0), os.O_RDWR))

def complete(text, state):
    if state == 0:
        print(text, readline.get_begidx(), readline.get_endidx(), ascii(readline.get_line_buffer()), file=sys.stderr)
    return [text + "ple", None][state]

def read_line():
    try:
        print(ascii(input("prompt> ")), file=sys.stderr)
    except (EOFError, KeyboardInterrupt) as error:
        print(type(error).__name__, file=sys.stderr)
    print("<done>", flush=True)

if sys.argv[2] == "missing" and "Gantry" in sys.version:
    assert readline._READLINE_LIBRARY_VERSION == "rustyline"
signal.signal(signal.SIGINT, signal.default_int_handler)
readline.set_completer(complete)
readline.parse_and_bind("tab: complete")
readline.add_history("first")
read_line()
read_line()
readline.set_startup_hook(lambda: readline.insert_text("  "))
read_line()
readline.set_startup_hook()
read_line()
read_line()
readline.set_history_length(3)
readline.write_history_file(sys.argv[1])
"""
KEYS = [b"\x10\x01>\r", "é ap\t\r".encode(), b"x\r", b"abc\x03", b"\x04"]


def run_session(history_path, library_state, environment):
    controller, terminal = pty.openpty()
    command = [sys.executable, "-c", CHILD, history_path, library_state]
    options = {"stdin": terminal, "stdout": terminal, "stderr": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(command, env=environment, encoding="utf-8", **options) as child:
        output = b""
        for keys in KEYS:
            while b"prompt> " not in output:
                output += os.read(controller, 4096)
            os.write(controller, keys)
            for _ in range(1 + keys.count(b"\t")):
                print(child.stderr.readline(), end="")
            # The line may have been redrawn, so only a prompt after the marker is new.
            while b"<done>" not in output:
                output += os.read(controller, 4096)
            output = output.partition(b"<done>")[2]
    print(child.returncode, ascii(Path(history_path).read_text("utf-8")))
    os.close(controller)
    os.close(terminal)


with tempfile.TemporaryDirectory() as directory:
    environment = os.environ | {"TERM": "xterm", "LC_ALL": "C.UTF-8", "INPUTRC": os.devnull}
    run_session(f"{directory}/history", "installed", environment)
    if "Gantry" in sys.version:
        # An invalid library earlier on the search path makes loading fail.
        for name in "libreadline.so.7", "libreadline.so.8":
            Path(directory, name).touch()
        environment["LD_LIBRARY_PATH"] = directory
    run_session(f"{directory}/history", "missing", environment)
