"""An audit hook is traced only if its `__cantrace__` is true, and the `gc` module cannot reach the list of hooks."""

import gc
import sys


def hook(event, arguments):
    pass


def count_traced_hook_calls():
    names = []
    sys.settrace(lambda frame, event, argument: names.append(frame.f_code.co_name))
    sys.audit("sample")
    sys.settrace(None)
    return names.count("hook")


sys.addaudithook(hook)
print(count_traced_hook_calls())
hook.__cantrace__ = True
print(count_traced_hook_calls())
print(any(type(referrer) is list for referrer in gc.get_referrers(hook)))
