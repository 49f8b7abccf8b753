"""Programs that end or are inspected in unusual ways. The argument names one."""

import os
import signal
import subprocess
import sys
import threading
import time

import gantry_profiler
from cpu_clock import get_cpu_time


def spin(seconds=0.1):
    end_time = get_cpu_time() + seconds
    while get_cpu_time() < end_time:
        pass


def spin_elsewhere():
    end_time = get_cpu_time() + 0.1
    while get_cpu_time() < end_time:
        pass


def fork_worker(seconds=0.1):
    """Returns the id of a child process that has called `spin`, and is now blocked."""
    reader, writer = os.pipe()
    if pid := os.fork():
        os.read(reader, 1)
        return pid
    spin(seconds)
    os.write(writer, b"x")
    time.sleep(600)


def stop_worker(pid, signal_number=signal.SIGTERM):
    os.kill(pid, signal_number)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal_number


def terminate_self():
    spin()
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    signal.signal(signal.SIGTERM, signal.signal(signal.SIGTERM, signal.SIG_IGN))
    os.kill(os.getpid(), signal.SIGTERM)
    print("not terminated", flush=True)


def terminate_blocked_main_thread():
    spin()
    threading.Thread(target=os.kill, args=(os.getpid(), signal.SIGTERM)).start()
    threading.Event().wait()


def handle_termination():
    signal.signal(signal.SIGTERM, lambda *_: spin())
    os.kill(os.getpid(), signal.SIGTERM)


def terminate_worker():
    stop_worker(fork_worker())


def kill_worker():
    spin()
    stop_worker(fork_worker(0), signal.SIGKILL)


def exit_abruptly():
    spin()
    os._exit(0)


def replace_program():
    spin()
    os.execlp("true", "true")


def recycle_workers():
    for _ in range(20):
        if not os.fork():
            spin(0.02)
            os._exit(0)
        os.wait()


def close_descriptors_and_change_user():
    os.chmod(os.environ["TMPDIR"], 0o755)
    if not os.fork():
        os.closerange(3, 1000)
        if os.getuid() == 0 and subprocess.call(["test", "-x", os.environ["TMPDIR"]], user=65534) == 0:
            os.setuid(65534)
        spin()
        os._exit(0)
    os.wait()


def take_snapshots():
    pid = fork_worker()
    # Without the session's variable, the command finds the session from the process id alone.
    command = [sys.executable, f"--profile-snapshot={pid}"]
    subprocess.run([*command, "--profile=command.json"], check=True, env={})
    subprocess.run([*command, "--profile-seconds=0.01", "--profile=interval.json"], check=True, env={})
    gantry_profiler.save_snapshot("api.json")
    stop_worker(pid)


def profile_regions():
    # The thread exists before the profile starts.
    barrier = threading.Barrier(2)
    thread = threading.Thread(target=lambda: (barrier.wait(), spin()))
    thread.start()
    spin_elsewhere()
    with gantry_profiler.Profile("outer.json") as outer:
        barrier.wait()
        thread.join()
        with gantry_profiler.Profile() as inner:
            spin_elsewhere()
    spin()
    inner.save("inner.json")
    assert outer.format_report().startswith("Profile: ")


def misuse_regions():
    profile = gantry_profiler.Profile()
    operations = [profile.stop, profile.format_report, lambda: (profile.start(), profile.start())]
    operations += [lambda: gantry_profiler.Profile("missing/report.html"), lambda: gantry_profiler.save_snapshot("x")]
    for operation in operations:
        try:
            operation()
        except (RuntimeError, OSError) as error:
            print(f"{type(error).__name__}: {error}")


def generate_code():
    """Prints how many of the namespaces of generated functions are still alive."""
    import gc
    import weakref

    class Marker:
        pass

    markers = weakref.WeakSet()
    for _ in range(50):
        markers.add(marker := Marker())
        with gantry_profiler.Profile():
            exec("for number in range(100): number + 1", {"marker": marker})
    gc.collect()
    print(len(markers))


def vary_deep_stacks():
    """Gives each sample about 900 frames that no other sample has."""

    def descend(path, depth):
        if depth == 0:
            return spin(0.0035)
        if path & 1:
            return descend(path >> 1, depth - 1)
        return descend(path >> 1, depth - 1)

    for path in range(400):
        descend(path, 900)


globals()[sys.argv[1]]()
