"""A frozen object keeps what is stored in it later alive, and is collected again after gc.unfreeze()."""

import gc
import weakref


class Node:
    pass


def fill(owner, rows):
    owner.child = Node()
    rows[-1] = Node()
    return weakref.ref(owner.child), weakref.ref(rows[-1])


def create_cycle():
    node = Node()
    node.cycle = node
    return node


owner, rows, cycles = Node(), [None] * 5000, [create_cycle()]
cycle_reference = weakref.ref(cycles[0])
gc.freeze()
print(gc.get_freeze_count() > 0, any(item is owner for item in gc.get_objects()))
references = fill(owner, rows)
cycles.clear()
gc.collect()
gc.collect()
print(references[0]() is owner.child, references[1]() is rows[-1], cycle_reference() is not None)
gc.unfreeze()
gc.collect()
print(gc.get_freeze_count(), cycle_reference())
