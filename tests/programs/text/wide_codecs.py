"""UTF-16 and UTF-32 with pairs, errors and truncation at each offset near the end of a conversion block."""

import zlib

ENCODINGS = ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]

for encoding in ENCODINGS:
    checksum = 0
    for filler in "aé日\U0001f600":
        for length in [0, 1, 63, 64, 85, 86, 127, 128, 254, 255, 256, 257, 511, 512]:
            for special in ["", "\U0010ffff", "\ud800", "\udc00", "\ufeff"]:
                text = filler * length + special + "z" * 300
                data = text.encode(encoding, "surrogatepass")
                assert data.decode(encoding, "surrogatepass") == text
                replaced = data[:-1].decode(encoding, "backslashreplace")
                checksum = zlib.crc32(data + replaced.encode() + text.encode(encoding, "replace"), checksum)
    print(encoding, checksum, "".encode(encoding))
