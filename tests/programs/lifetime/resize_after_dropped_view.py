"""A dead temporary in another thread's frame does not keep a memoryview's exporter locked."""

import threading


def drop_view_and_wait():
    max(0, 0, 0, 0, len(memoryview(buffer)))
    is_dropped.set()
    may_exit.wait()


buffer, is_dropped, may_exit = bytearray(3000), threading.Event(), threading.Event()
thread = threading.Thread(target=drop_view_and_wait)
thread.start()
is_dropped.wait()
try:
    del buffer[:1000]
finally:
    may_exit.set()
    thread.join()
print(len(buffer))

records = []
for index in range(1000):
    records.append([memoryview(buffer)[:1].tobytes(), index])
    del buffer[:1]
print(len(buffer), len(records))

view = memoryview(buffer)
try:
    del buffer[:1]
except BufferError as error:
    print(error)
print(len(view))
