"""Plants a hot spot at the location that the argument names, and prints the CPU time of that and of the whole run."""

import copy
import multiprocessing
import sys
import threading
import time
from multiprocessing import forkserver, resource_tracker
from pathlib import Path

from cpu_clock import get_cpu_time

SETTINGS = {"limits": list(range(50)), "tags": [{"name": str(number)} for number in range(20)]}


def sum_remainders():
    total = 0
    for number in range(200_000):
        total += number % 7
    return total


def sum_in_background():
    total = 0
    for number in range(200_000):
        total += number % 5
    return total


def format_prices():
    price = 1 / 3
    for _ in range(2000):
        text = f"{price!r} {price:.40f} {price:,.30e}"
    return text


def copy_settings():
    for _ in range(20):
        copy.deepcopy(SETTINGS)


def run_for(function, seconds, get_time=get_cpu_time):
    """Calls `function` for at least `seconds` of this thread's CPU time, and returns the time that it used."""
    start_time = time.thread_time()
    end_time = get_time() + seconds
    while get_time() < end_time:
        function()
    return time.thread_time() - start_time


def run_worker(seconds, connection):
    times = run_for(sum_remainders, seconds), time.thread_time()
    connection.send(times)


def run_short_threads(seconds):
    times = []
    while sum(times) < seconds:
        thread = threading.Thread(target=lambda: times.append(run_for(sum_remainders, 0.0015, time.thread_time)))
        thread.start()
        thread.join()
    return sum(times)


def measure_helper_processes():
    """Returns the CPU time of the processes that `multiprocessing` has started for itself."""
    process_ids = resource_tracker._resource_tracker._pid, forkserver._forkserver._forkserver_pid
    # The first field is the time that the main thread has run, in nanoseconds.
    return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in process_ids if pid) / 1e9


def main(location):
    receiver, sender = multiprocessing.Pipe()
    # The hot spot must outweigh start-up, however slow the build is.
    seconds = max(0.4, 4 * time.thread_time())
    run_for(sum_in_background, seconds / 3)
    if location in ("thread", "fork", "spawn", "forkserver"):
        worker_class = threading.Thread if location == "thread" else multiprocessing.get_context(location).Process
        worker = worker_class(target=run_worker, args=(seconds, sender))
        worker.start()
        hot_seconds, worker_seconds = receiver.recv()
        worker.join()
    elif location == "short_threads":
        hot_seconds = worker_seconds = run_short_threads(seconds)
    else:
        function = {"f-string": format_prices, "library": copy_settings}[location]
        hot_seconds, worker_seconds = run_for(function, seconds), 0
    print(hot_seconds, worker_seconds + time.thread_time() + measure_helper_processes())


if __name__ == "__main__":
    main(sys.argv[1])
