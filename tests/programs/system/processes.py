"""Child processes, pipes and signals."""

import os
import signal
import subprocess
import time

uppercased = subprocess.run(["tr", "a-z", "A-Z"], input="lowercase", capture_output=True, text=True, check=True)
print(uppercased.stdout)
script = "echo $WORD; pwd; exit 3"
print(subprocess.run(script, shell=True, cwd="/", env={"WORD": "word"}, stdout=subprocess.PIPE, check=False))
try:
    subprocess.run(["/no/such/program"], check=False)
except FileNotFoundError as error:
    print(error)

with subprocess.Popen(["sleep", "30"], start_new_session=True) as sleep_process:
    sleep_process.terminate()
print(sleep_process.returncode == -signal.SIGTERM)

reader, writer = os.pipe()
if (child_pid := os.fork()) == 0:
    os.write(writer, b"from the child")
    os._exit(5)
print(os.read(reader, 100), os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1]))

# The interrupted read is retried if the signal handler returns normally.
signal.signal(signal.SIGALRM, lambda number, frame: os.write(writer, signal.Signals(number).name.encode()))
signal.setitimer(signal.ITIMER_REAL, 0.01)
print(os.read(reader, 100))

signal.signal(signal.SIGALRM, signal.default_int_handler)
for blocking_call in lambda: time.sleep(30), lambda: [None for _ in iter(int, 1) if False]:
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        blocking_call()
    except KeyboardInterrupt:
        print("interrupted")

print(time.strftime("%Y-%m-%d %H:%M é", time.gmtime(86400 * 365)), time.asctime(time.gmtime(0)))
