"""Memoryviews, arrays, structs, and the resize restriction on a buffer with active exports."""

import struct
from array import array

data = bytearray(range(24))
view = memoryview(data)
print(view[20:2:-5].tolist(), view.cast("H")[1], view.cast("B", (2, 3, 4))[1, 2, 3], view.cast("i", (3, 2))[::2].shape)
view[::6] = b"abcd"
print(bytes(view[:7]), view[1:3] == b"\x01\x02", view.toreadonly().readonly)
try:
    data.append(0)
except BufferError as error:
    print(error)
view.release()
data.append(0)


def compute_checksum(block):
    return sum(memoryview(block)[1:])


for _ in range(20):
    data.append(compute_checksum(data) % 256)
for _ in range(3):
    with memoryview(data) as full_view:
        tail = bytes(full_view[-1:])
    data += tail
del data[:20]
data[1:3] = data
print(len(data), data[:6])


class Exporter:
    def __buffer__(self, flags):
        print("export")
        return memoryview(b"data")

    def __release_buffer__(self, view):
        print("release", view.tobytes())


with memoryview(Exporter()) as exported:
    print(exported[0])
print(b"-".join([Exporter(), b"bytes"]))

numbers = array("h", [1, -2, 3])
numbers += numbers
del numbers[::4]
numbers.insert(1, 7)
print(numbers, numbers[::-1], array("f", [0.1])[0], array("w", "hi") * 2, memoryview(numbers).format)
try:
    numbers[0] = 1 << 15
except OverflowError as error:
    print(error)

record = struct.pack(">hI3s?e", -2, 7, b"abcd", True, 1.5)
print(record.hex(), struct.unpack(">hI3s?e", record), struct.calcsize("bq0i"), list(struct.iter_unpack("<H", b"abcd")))
