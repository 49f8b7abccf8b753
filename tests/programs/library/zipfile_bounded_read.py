"""Reading one byte of a zip member decompresses a bounded amount for every compression method."""

import io
import zipfile

SIZE = 2**18
for name in "ZIP_DEFLATED", "ZIP_BZIP2", "ZIP_LZMA":
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", getattr(zipfile, name)) as archive:
        archive.writestr("zeros", bytes(SIZE))
    with zipfile.ZipFile(buffer) as archive, archive.open("zeros") as reader:
        print(name, reader.read(1), len(reader._readbuffer), len(reader.read()) == SIZE - 1)
