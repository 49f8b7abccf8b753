"""Finalizers that run on behalf of a waiting thread can wait themselves, start processes and outlive their cause."""

import os
import signal
import socket
import threading
import time

lock, finalized = threading.Lock(), threading.Event()


class WaitsTwice:
    def __del__(self):
        time.sleep(0.001)
        with lock:
            print("blocked signals:", signal.pthread_sigmask(signal.SIG_BLOCK, []))
        finalized.set()


def drop_instance():
    WaitsTwice()


def drop_later(holder):
    time.sleep(0.3)
    holder.clear()


drop_instance()
with lock:
    os.system("true")
    time.sleep(0.1)
print("finalized:", finalized.wait(60))

# The thread that drops the socket exits at once, so only the waiting thread is left.
receiver, *senders = socket.socketpair()
threading.Thread(target=drop_later, args=[senders]).start()
with receiver:
    print(receiver.recv(1))
