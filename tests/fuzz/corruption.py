"""Seeded random corruption of a byte string."""

import random

BOUNDARY_VALUES = [b"\0", b"\xff", b"\x7f", b"\x80", b"\xff\xff\xff\x7f", b"\xff\xff\xff\xff", b"\0\0\0\x80"]


def corrupt_bytes(rng: random.Random, original: bytes) -> bytes:
    data = bytearray(original)
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        offset = rng.randrange(len(data) + 1)
        match rng.randrange(8):
            case 0:
                del data[offset:]
            case 1:
                del data[offset : offset + rng.randint(1, 8)]
            case 2:
                data[offset:offset] = original[rng.randrange(len(original)) :][: rng.randint(1, 16)]
            case 3:
                boundary_value = rng.choice(BOUNDARY_VALUES)
                data[offset : offset + len(boundary_value)] = boundary_value
            case 4:
                data[offset : offset + 1] = rng.randbytes(1)
            case _:
                data[offset : offset + 1] = bytes(byte ^ 1 << rng.randrange(8) for byte in data[offset : offset + 1])
    return bytes(data)
