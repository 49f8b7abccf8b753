"""A finalizer can dereference a weak reference without a callback to an object in the same collection.

The reference is cleared afterwards.
"""

import gc
import gzip
import io
import weakref


class Owner:
    def __init__(self):
        self.self_reference = weakref.ref(self)

    def __del__(self):
        print("reachable in __del__:", self.self_reference() is self)


class Sink(io.BytesIO):
    def close(self):
        pass


def drop_owner():
    return Owner().self_reference


def drop_archive(sink):
    gzip.GzipFile(fileobj=sink, mode="wb").write(b"flushed")


reference, sink = drop_owner(), Sink()
drop_archive(sink)
gc.collect()
print(reference(), gzip.decompress(sink.getvalue()))
