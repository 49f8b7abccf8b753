"""Trace functions, profile functions and monitoring, including when enabled inside hot code."""

import gc
import sys

# Runs the weak-reference callbacks of the import locks, which a later collection would add to the events.
gc.collect()
events = []


def record_event(frame, event, argument):
    events.append(f"{event[0]}{frame.f_lineno - frame.f_code.co_firstlineno}")
    return record_event


def flush_events():
    print(*events)
    events.clear()


def generate_numbers():
    yield 1
    raise KeyError


def run_workload(flag):
    try:
        for number in generate_numbers():
            flag += number
    except KeyError:
        pass
    if flag:
        flag = 0
    else:
        flag = 1


for _ in range(3000):
    run_workload(0)
sys.settrace(record_event)
run_workload(0)
sys.settrace(None)
flush_events()


def attach_in_hot_loop(count):
    for index in range(count):
        if index == count - 1:
            sys._getframe().f_trace = record_event
            sys.settrace(record_event)
            run_workload(-1)
    return index


attach_in_hot_loop(20000)
sys.settrace(None)
flush_events()

sys.setprofile(lambda frame, event, argument: events.append(event))
run_workload(len(""))
sys.setprofile(None)
flush_events()

monitoring = sys.monitoring
monitoring.use_tool_id(3, "test")
monitoring.register_callback(3, monitoring.events.LINE, lambda code, line: events.append(line) or monitoring.DISABLE)
monitoring.set_local_events(3, run_workload.__code__, monitoring.events.LINE)
for flag in 0, 0, -1:
    run_workload(flag)
    flush_events()
monitoring.free_tool_id(3)
