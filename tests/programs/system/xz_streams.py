"""`lzma` round-trips in each format, incrementally and inside archives, and rejects invalid input."""

import io
import lzma
import zipfile

DATA = b"".join(b"%d bottles\n" % number for number in range(3000))
FILTER_CHAIN = [
    {"id": lzma.FILTER_DELTA, "dist": 2},
    {"id": lzma.FILTER_X86},
    {"id": lzma.FILTER_LZMA2, "preset": 1, "lc": 2},
]

print(lzma.compress(b"", preset=0).hex())
for container in lzma.FORMAT_XZ, lzma.FORMAT_ALONE:
    compressed, decompressor = lzma.compress(DATA, container, preset=1), lzma.LZMADecompressor()
    print(decompressor.check, decompressor.decompress(compressed + b"rest", 10), decompressor.check)
    print(decompressor.decompress(b"") == DATA[10:], decompressor.eof, decompressor.unused_data)
print(
    lzma.decompress(lzma.compress(DATA, lzma.FORMAT_RAW, filters=FILTER_CHAIN), lzma.FORMAT_RAW, filters=FILTER_CHAIN)
    == DATA
)

archive = io.BytesIO()
with zipfile.ZipFile(archive, "w", zipfile.ZIP_LZMA) as writer:
    writer.writestr("member", DATA)
print(zipfile.ZipFile(archive).read("member") == DATA)

for invalid_call in (
    lambda: lzma.decompress(b"not compressed at all"),
    lambda: lzma.decompress(compressed, memlimit=100),
    lambda: lzma.compress(DATA, filters=[{"id": lzma.FILTER_LZMA2, "colour": 1}]),
    lambda: lzma.compress(DATA, filters=[{"id": 77}]),
    lambda: lzma.compress(DATA, lzma.FORMAT_RAW),
):
    try:
        invalid_call()
    except (lzma.LZMAError, ValueError) as error:
        print(repr(error))
