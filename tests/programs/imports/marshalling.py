"""Round-trips values and code through marshal, and rejects corrupt data."""

import marshal

shared = [1]
shared.append(shared)
values = [None, True, -7, 2**70, -(2**31) - 1, 1.5, 2j, "é\udc80", b"b", (1, [2]), {"k": {3}}, frozenset([4]), ...]
for version in range(marshal.version + 1):
    print(version, marshal.loads(marshal.dumps(values, version)) == values)
print(marshal.dumps([1, 2**40, "ab", 0.5], 2).hex())
copy = marshal.loads(marshal.dumps(shared))
print(copy[1] is copy)

data = marshal.dumps(compile("(lambda x: x * 2)(21)", "here.py", "eval"))
print(eval(marshal.loads(data)), marshal.loads(data).co_filename)
for corrupt_data in [b"", b"\x01", b"r\0\0\0\0", data[:20]]:
    try:
        marshal.loads(corrupt_data)
    except (EOFError, ValueError) as error:
        print(type(error).__name__)
