"""A standard library source file can be read under RLIMIT_FSIZE, which limits only writing."""

import json.decoder
import linecache
import os
import resource


def read_source():
    with open(json.decoder.__file__, "rb", buffering=0) as stream:
        buffer = bytearray(5)
        results = [stream.read(3), stream.readinto(buffer), buffer, stream.tell(), stream.seek(-9, os.SEEK_END)]
        results += [stream.read(), stream.read(1), stream.seek(5, os.SEEK_CUR), stream.read(), stream.seekable()]
    linecache.clearcache()
    return results, linecache.getlines(json.decoder.__file__)


expected = read_source()
original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
for size_limit in 1024, 0:
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, original_limits[1]))
    try:
        actual = read_source()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)  # stdout may be a regular file.
    print(size_limit, actual == expected)
