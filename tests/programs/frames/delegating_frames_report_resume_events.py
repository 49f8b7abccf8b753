"""Resuming through `yield from` or `await` reports trace, profile and monitoring events for each delegating frame."""

import sys
import types


@types.coroutine
def yield_twice():
    yield 1
    yield 2

def delegate_generator():
    yield from yield_twice()

async def delegate_coroutine():
    await yield_twice()

def resume_until_finished(iterator):
    try:
        while True:
            iterator.send(None)
    except StopIteration:
        pass

def record_event(code, event):
    if code.co_name.startswith(("yield_", "delegate_")):
        events.append(f"{event}:{code.co_name}")

monitoring = sys.monitoring
monitoring.use_tool_id(3, "recorder")
monitoring.register_callback(3, monitoring.events.PY_RESUME, lambda code, *rest: record_event(code, "PY_RESUME"))
monitoring.register_callback(3, monitoring.events.PY_YIELD, lambda code, *rest: record_event(code, "PY_YIELD"))
for function in delegate_generator, delegate_coroutine:
    for install_hook in sys.settrace, sys.setprofile:
        events = []
        install_hook(lambda frame, event, argument: record_event(frame.f_code, event))
        resume_until_finished(function())
        install_hook(None)
        print(install_hook.__name__, *events)
    events = []
    monitoring.set_events(3, monitoring.events.PY_RESUME | monitoring.events.PY_YIELD)
    resume_until_finished(function())
    monitoring.set_events(3, 0)
    print("monitoring", *events)
