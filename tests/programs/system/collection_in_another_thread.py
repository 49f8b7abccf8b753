"""gc.collect() in one thread leaves intact the frames of a thread that was preempted while creating an instance."""

import gc
import sys
import threading


class Point:
    def __init__(self, x):
        self.x = x


def collect_repeatedly():
    for _ in range(10):
        gc.collect()
        resumed.wait(0.001)


sys.setswitchinterval(0.0001)
resumed = threading.Event()
thread = threading.Thread(target=collect_repeatedly)
thread.start()
is_correct = True
while thread.is_alive():
    is_correct &= (Point(1).x, Point(2).x, Point(3).x, Point(4).x) == (1, 2, 3, 4)
print(is_correct)
