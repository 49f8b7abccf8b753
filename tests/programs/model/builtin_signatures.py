"""`inspect.signature` supports builtins, which currying and documentation libraries require."""

import inspect

for function in map, filter, reversed, enumerate, sorted:
    print(function.__name__, inspect.signature(function))
