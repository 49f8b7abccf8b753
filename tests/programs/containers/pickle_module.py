"""Pickles match CPython's bytes in every protocol, and unpickling preserves reference cycles."""

import io
import pickle
from collections import deque


class Node:
    def __init__(self):
        self.links = [self]


def compute_checksum(data):
    return len(data), int.from_bytes(data) % 1000000007


cyclic = ([],)
cyclic[0].append(cyclic)
small = [None, True, -1, 300, 2**31, -(2**63), 0.1, "é\n\U0001f600\ud800", b"\xff", bytearray(b"a"), (), (1, 2, 3, 4)]
small += [{1: 2}, {1, 2}, frozenset(), deque([1], 2), range(3), type(None), len]
large = [list(range(1001)), dict.fromkeys(range(1000)), set(range(1000)), "x" * 70000]
for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
    data = [pickle.dumps(value, protocol) for value in (small, large, (cyclic, Node()))]
    print(protocol, *map(compute_checksum, data))
    file = io.BytesIO(b"".join(data) + b"rest")
    assert pickle.load(file) == small and pickle.load(file) == large
    cycle, node = pickle.Unpickler(file).load()
    assert cycle[0][0] is cycle and node.links[0] is node and file.read() == b"rest"

for operation in [lambda: pickle.dumps({"key": [iter(cyclic).__next__, io]}), lambda: pickle.loads(data[0][:-9])]:
    try:
        operation()
    except (TypeError, pickle.UnpicklingError) as error:
        print(error, getattr(error, "__notes__", None))
