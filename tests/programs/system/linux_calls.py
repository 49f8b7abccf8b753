"""Scheduling, timers, and reading and writing at an offset."""

import os
import pickle
import time

parameters = os.sched_getparam(0)
os.sched_setparam(0, parameters)
print(type(parameters), pickle.loads(pickle.dumps(os.sched_param(3))), os.sched_param(sched_priority=4).sched_priority)
print(os.sched_get_priority_min(os.SCHED_FIFO), os.sched_get_priority_max(os.SCHED_OTHER))

timer = os.timerfd_create(time.CLOCK_MONOTONIC)
print(os.timerfd_settime(timer, initial=0.001), os.read(timer, 8), os.timerfd_gettime_ns(timer))
os.timerfd_settime_ns(timer, initial=10**12, interval=2_500_000_000)
print(os.timerfd_gettime(timer)[1])

file, (reader, writer) = os.open("data", os.O_RDWR | os.O_CREAT), os.pipe()
os.remove("data")
buffers = [bytearray(2), bytearray(9)]
print(os.pwritev(file, [b"abc", b"def"], 1), os.preadv(file, buffers, 2), buffers)
print(os.splice(file, writer, 4, offset_src=3), os.read(reader, 9))
