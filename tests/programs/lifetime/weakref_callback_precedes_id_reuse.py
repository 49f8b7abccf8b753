"""No object gets the id of a dead one before its callback has run, even while a held lock defers callbacks."""

import threading
import weakref


class Target:
    pass


references, lock, collision_count = {}, threading.Lock(), 0
for _ in range(4):
    with lock:
        for _ in range(15_000):
            target = Target()
            if (key := id(target)) in references:
                collision_count += 1
            else:
                references[key] = weakref.ref(target, lambda _, key=key: references.pop(key))
print(collision_count)
