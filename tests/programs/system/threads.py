"""Threads share objects under locks, have thread-local attributes, and preempt a busy loop."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor

local = threading.local()
local.name = "main"
lock = threading.Lock()
entries = []
results = queue.SimpleQueue()


def run_worker(number):
    assert not hasattr(local, "name")
    local.name = number
    for step in range(200):
        with lock:
            entries.append([str(step)])
    results.put((local.name, threading.current_thread().name))


threads = [threading.Thread(target=run_worker, args=[number], name=f"worker {number}") for number in range(4)]
for thread in threads:
    thread.start()
print(sorted(results.get() for _ in threads), local.name)
for thread in threads:
    thread.join()
print(sum(int(entry[0]) for entry in entries), threading.active_count())

done = []
threading.Timer(0.01, done.append, [True]).start()
while not done:
    pass

with ThreadPoolExecutor(3) as pool:
    print(list(pool.map(pow, range(6), [2] * 6)), repr(pool.submit(divmod, 1, 0).exception()))

with lock:
    print(lock.acquire(timeout=0.01), lock.locked())

threading.Thread(target=threading.Event().wait, daemon=True).start()
threading.Timer(0.01, print, ["waited for at exit"]).start()
