"""An object that only a builtin holds is not finalized by the collections that run while the thread waits."""

import time

events = []


class Resource:
    is_closed = False

    def __del__(self):
        self.is_closed = True


def create_resource(index):
    time.sleep(0.03)
    return Resource()


class Lines:
    def __iter__(self):
        try:
            yield from (0.03, 0.03, 0.03)
        finally:
            events.append("exhausted")


print([resource.is_closed for resource in list(map(create_resource, range(4)))])
print([resource.is_closed for resource in tuple(create_resource(index) for index in range(4))])
print(len(list(map(time.sleep, Lines()))), events)
