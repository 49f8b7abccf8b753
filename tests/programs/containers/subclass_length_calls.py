"""Which builtin operations call the __len__ of a list or tuple subclass that they iterate over."""

import json
import operator
import types

calls = []


class Recorder:
    def __len__(self):
        calls.append("__len__")
        return super().__len__()

    def __iter__(self):
        calls.append("__iter__")
        return super().__iter__()


def create_mapping(keys):
    return type("Mapping", (), {"keys": lambda self: keys, "__getitem__": lambda self, key: 1})()


operations = {
    "list": list,
    "json.dumps": json.dumps,
    "slice assignment": lambda items: operator.setitem([0, 0, 0], slice(1, 2), items),
    "extended slice assignment": lambda items: operator.setitem([0] * 4, slice(None, None, 2), items),
    "dict of a mapping": lambda items: dict(create_mapping(items)),
    "keyword unpacking": lambda items: types.SimpleNamespace(**create_mapping(items)),
}
for base in list, tuple:
    for name, operation in operations.items():
        calls.clear()
        operation(type("Subclass", (Recorder, base), {})("ab"))
        print(base.__name__, name, calls)
