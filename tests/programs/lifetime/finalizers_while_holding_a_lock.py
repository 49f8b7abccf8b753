"""A thread that holds a lock still observes the effects of finalizers, even when one of them needs that lock."""

import gzip
import os
import socket
import tempfile
import threading

lock = threading.Lock()
finalized = threading.Event()


class NeedsLock:
    def __del__(self):
        with lock:
            finalized.set()


def drop_objects(path):
    NeedsLock()
    gzip.open(path, "wt").write("complete")
    return socket.socketpair()[0]


def generate_under(reentrant_lock):
    with reentrant_lock:
        yield


def acquire_and_report(reentrant_lock):
    print("acquired by another thread:", reentrant_lock.acquire(timeout=60))


with tempfile.TemporaryDirectory() as directory:
    path = os.path.join(directory, "data.gz")
    peer = drop_objects(path)
    with lock, peer, gzip.open(path, "rt") as stream:
        print(stream.read(), peer.recv(1))
print("finalized:", finalized.wait(60))

reentrant_lock = threading.RLock()
next(generate_under(reentrant_lock))
thread = threading.Thread(target=acquire_and_report, args=[reentrant_lock])
thread.start()
thread.join()
