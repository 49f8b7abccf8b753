"""Buffered and text streams match an in-memory model of the file under random reads, writes and seeks."""

import io
import os
import random
import tempfile

rng = random.Random(7)


def check_binary(path, buffer_size):
    model = io.BytesIO()
    with open(path, "w+b", buffering=buffer_size) as file:
        for _ in range(300):
            size = rng.randrange(20)
            method, arguments = rng.choice([
                ("write", [bytes(rng.choices(b"ab\n", k=size))]),
                ("read", [size]),
                ("readline", [size]),
                ("readinto", [bytearray(size)]),
                ("seek", [size * 2]),
                ("seek", [0, os.SEEK_END]),
                ("tell", []),
                ("flush", []),
            ])
            assert getattr(file, method)(*arguments) == getattr(model, method)(*arguments), method
    with open(path, "rb") as file:
        assert file.read() == model.getvalue()


def check_positions(encoding, newline):
    data = "añ\r\nb\rç\n\r\nend\r".encode(encoding)
    file = io.TextIOWrapper(io.BytesIO(data), encoding=encoding, newline=newline)
    file._CHUNK_SIZE = 5
    text = file.read()
    file.seek(0)
    positions = []
    for _ in text:
        positions.append(file.tell())
        file.read(1)
    for index, position in enumerate(positions):
        file.seek(position)
        assert file.read() == text[index:], (encoding, newline, index)
    file.seek(0)
    return list(file), file.newlines


with tempfile.TemporaryDirectory() as directory:
    for buffer_size in 2, 7, 64:
        check_binary(os.path.join(directory, "data"), buffer_size)

for newline in None, "", "\n", "\r", "\r\n":
    results = [check_positions(encoding, newline) for encoding in ("utf-8", "latin-1", "utf-16")]
    assert results[0] == results[1] == results[2]
    print(ascii(newline), ascii(results[0]))

text = io.StringIO("abc")
text.seek(5)
text.write("é\n")
print(ascii(text.getvalue()), text.tell())

for operation in lambda: io.BytesIO().seek(-1), lambda: io.TextIOBase().write("x"), lambda: open(os.devnull, "rw"):
    try:
        operation()
    except ValueError as error:
        print(type(error).__name__, error)
