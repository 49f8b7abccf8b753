import gc
import sys
import tracemalloc

import lifetime
from checks import assert_equal, call_on_thread


class Holder:
    pass


def collect_garbage(create_garbage):
    call_on_thread(create_garbage)
    for _ in range(3):
        gc.collect()


def create_chain():
    first, second, third = lifetime.Node(), lifetime.Node(), lifetime.Node()
    first.number, second.number, third.number = 1, 2, 3
    third.referent, second.referent = second, {"node": first}


def create_frozen_cycles():
    class Model:
        validator = lifetime.FrozenNode()

    Model.validator.referent = Model
    holder, node = Holder(), lifetime.FrozenNode()
    holder.nodes, node.referent = (node,), [holder]


def create_long_chain():
    holder = None
    for _ in range(100):
        node = lifetime.Node()
        node.referent, holder = holder, Holder()
        holder.node = node


collect_garbage(create_chain)
assert_equal(lifetime.get_counts(), (0, 0, 321))
collect_garbage(create_frozen_cycles)
assert_equal(lifetime.get_counts()[0], 0)
collect_garbage(create_long_chain)
assert_equal(lifetime.get_counts()[0], 0)

# Only the `tp_new` of `Node` counts an instance.
mixed_node = type("MixedNode", (lifetime.Mixin, lifetime.Node), {})()
assert_equal(lifetime.get_counts()[0], 1)

node = lifetime.Node()
node.referent = holder = Holder()
assert_equal(node.pass_temporary("ignore"), 0)
assert gc.is_tracked(node)
assert_equal(gc.get_referents(node), [lifetime.Node, holder])
assert any(referrer is node for referrer in gc.get_referrers(holder))

assert_equal(lifetime.trace_block(1000), -2)
tracemalloc.start()
for size, expected_sizes in (1000, [1000]), (2000, [2000]), (0, []):
    lifetime.trace_block(size)
    assert_equal([trace.size for trace in tracemalloc.take_snapshot().traces if trace.domain == 5], expected_sizes)
tracemalloc.stop()

reported_classes = []
sys.excepthook = lambda cls, value, traceback: reported_classes.append(cls)
lifetime.print_exception(lambda: 1 / 0)
assert_equal((reported_classes, sys.last_type), ([ZeroDivisionError], ZeroDivisionError))
sys.excepthook = sys.__excepthook__
lifetime.print_exception(sys.exit)
raise AssertionError("PyErr_Print did not exit")
