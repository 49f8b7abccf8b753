"""faulthandler dumps the stack on a registered signal, and reports a crash."""

import faulthandler
import os
import signal
import subprocess
import sys
import tempfile


def send_signal():
    signal.raise_signal(signal.SIGUSR1)


calls = []
signal.signal(signal.SIGUSR1, lambda number, frame: calls.append(number))
for chain in [False, True]:
    with tempfile.TemporaryFile("w+") as file:
        faulthandler.register(signal.SIGUSR1, file, all_threads=False, chain=chain)
        send_signal()
        print(faulthandler.unregister(signal.SIGUSR1), faulthandler.unregister(signal.SIGUSR1))
        file.seek(0)
        print([line.split()[-1] for line in file], len(calls))
send_signal()
print(len(calls))

for number in [signal.SIGSEGV, 0]:
    try:
        faulthandler.register(number)
    except (RuntimeError, ValueError) as error:
        print(type(error).__name__, error)

source = "import faulthandler; faulthandler.enable(all_threads=False, c_stack=False); faulthandler._sigsegv()"
result = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, check=False)
print(result.returncode, result.stderr.replace(os.linesep, "|"))
