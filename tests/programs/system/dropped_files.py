"""A file that is dropped without being closed loses no data, and does not leak its file descriptor."""

import gc
import gzip
import os
import resource
import tempfile
import warnings

warnings.simplefilter("ignore", ResourceWarning)


class WriteOnFinalize:
    def __init__(self, file):
        self.file = file

    def __del__(self):
        self.file.write("written by __del__")


def drop_wrappers(text_path, gzip_path):
    WriteOnFinalize(open(text_path, "w"))
    gzip.open(gzip_path, "wt").write("through three layers")


with tempfile.TemporaryDirectory() as directory:
    text_path, gzip_path = os.path.join(directory, "first"), os.path.join(directory, "second")
    open(text_path, "w").write("flushed immediately")
    print(os.path.getsize(text_path), open(text_path).read())

    drop_wrappers(text_path, gzip_path)
    gc.collect()
    print(open(text_path).read(), "/", gzip.open(gzip_path, "rt").read())

    resource.setrlimit(resource.RLIMIT_NOFILE, (40, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    for _ in range(200):
        open(gzip_path, "ab").write(b"x")
    print(open(gzip_path, "rb").read().endswith(b"x" * 200))
