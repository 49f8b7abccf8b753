"""`gc.get_referrers` follows the program's references, and not those of inline caches or type feedback."""

import gc
import sys


class Item:
    def get_self(self):
        return self


def yield_item(item):
    yield item


def call_method(item):
    return item.get_self()


def list_referrer_types(target):
    return sorted(type(referrer).__name__ for referrer in gc.get_referrers(target) if referrer is not globals())


item = Item()
for _ in range(3):
    call_method(item)
generator = yield_item(item)
next(generator)
containers = [item], {item}, {"key": item}
targets = [item, call_method, call_method.__code__, Item.get_self, yield_item.__code__]
for target in targets:
    print(list_referrer_types(target))
print(item in gc.get_referrers(Item), gc.get_referents(call_method.__code__))
numbers = [987654321]
print(any(referrer is numbers for referrer in gc.get_referrers(numbers[0])))

print(sys.getrefcount(None), sys.getrefcount(item) >= 2)
gc.collect()
block_count = sys.getallocatedblocks()
items = [Item() for _ in range(1000)]
print(900 < sys.getallocatedblocks() - block_count < 5000)
