import gc
import weakref

import sample
from checks import assert_equal, call_on_thread

CYCLE_COUNT = 50


class Marker:
    pass


def create_cycle():
    box, marker = sample.Box(7), Marker()
    box.payload = lambda: (box, marker)
    return box, weakref.ref(marker)


def create_c_cycle():
    first, second = sample.Box(1), sample.Box(2)
    first.payload, second.payload = second, [first]


def create_and_collect(create_garbage):
    call_on_thread(lambda: [create_garbage() for _ in range(CYCLE_COUNT)])
    for _ in range(3):
        gc.collect()


live_box, live_reference = create_cycle()
references = []
create_and_collect(lambda: references.append(create_cycle()[1]))
assert_equal(sample.get_destructor_count(), CYCLE_COUNT)
assert_equal([reference() for reference in references], [None] * CYCLE_COUNT)
assert_equal(live_box.payload(), (live_box, live_reference()))

create_and_collect(create_c_cycle)
assert_equal(sample.get_destructor_count(), 3 * CYCLE_COUNT)
