import array

import sample
from checks import assert_equal, assert_raises, run_repeatedly


@run_repeatedly
def check_buffers(index):
    box = sample.Box(0)
    with memoryview(box) as view:
        assert view.obj is box
        view[1] = index
        sample.increment_bytes(view)
        assert_equal(sample.get_export_count(), 1)
    assert_equal(bytes(box), bytes([1, index + 1, 1, 1]))
    assert_equal(sample.get_export_count(), 0)

    for data in (bytearray([index, 0]), array.array("B", [index, 0])):
        sample.increment_bytes(data)
        sample.release_rebuilt_buffer(data)
        data.append(5)
        assert_equal(list(data), [index + 1, 1, 5])


assert_raises(BufferError, "not writable", sample.increment_bytes, b"abc")
assert_raises(TypeError, "bytes-like object is required", sample.increment_bytes, "abc")
