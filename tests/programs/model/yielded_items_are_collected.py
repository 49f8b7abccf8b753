"""A suspended generator holds no reference to an item that it has yielded."""

import gc
import weakref


class Item:
    pass


def pop_items(items):
    try:
        while items:
            yield items.pop()
    finally:
        print("closed")


items = [Item(), Item()]
references = [weakref.ref(items[0]), weakref.ref(items[1])]
generator = pop_items(items)
next(generator)
gc.collect()
print([reference() is None for reference in references], next(generator) is references[0]())
generator.close()
