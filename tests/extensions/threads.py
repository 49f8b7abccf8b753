import gc
import threading

import sample
from checks import assert_equal

CALL_COUNT = 10
local, results = threading.local(), []
requests, responses = threading.Semaphore(0), threading.Semaphore(0)


def record_call(index):
    has_stale_data = hasattr(local, "box")
    local.box = box = sample.Box(index)
    box.payload = [str(index)]
    # The main thread collects while this thread's stack has the only references.
    requests.release()
    responses.acquire()
    gc.collect(0)
    results.append((box.payload, has_stale_data, threading.get_ident() == caller.ident))


caller = threading.Thread(target=sample.call_from_thread, args=(record_call, CALL_COUNT), daemon=True)
caller.start()
for _ in range(CALL_COUNT):
    requests.acquire()
    gc.collect()
    responses.release()
caller.join()
assert_equal(results, [([str(index)], False, False) for index in range(CALL_COUNT)])
