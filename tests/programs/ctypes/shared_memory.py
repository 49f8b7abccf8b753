"""`multiprocessing.Value` and `Array` share C data with a child process."""

import ctypes
import multiprocessing


class Point(ctypes.Structure):
    _fields_ = (("x", ctypes.c_double), ("y", ctypes.c_double))


def update_values(counter, points):
    with counter.get_lock():
        counter.value += 1
    points[1].y = 9


context = multiprocessing.get_context("fork")
counter, points = context.Value("B", 41), context.Array(Point, [(1, 2), (3, 4)])
process = context.Process(target=update_values, args=(counter, points))
process.start()
process.join()
print(counter.value, [(point.x, point.y) for point in points])
