"""Finds the source, submodules and data files of the standard library."""

import importlib.resources
import inspect
import json
import linecache
import os
import pkgutil
import sys
import traceback

print(inspect.getsource(json.loads).splitlines()[0])
print(inspect.getsource(os.path.isabs).splitlines()[0])
print(linecache.getline(json.decoder.__file__, 1), end="")
print([module.name for module in pkgutil.iter_modules(json.__path__)])
print(importlib.resources.files("pydoc_data").joinpath("_pydoc.css").read_text(encoding="utf-8")[:2])
print(pkgutil.get_data("venv", "scripts/common/activate")[:11])
print({"os", "json", "sys", "math"} <= sys.stdlib_module_names, repr(sys), os.__spec__.origin)
try:
    json.loads("{")
except ValueError as error:
    print(traceback.extract_tb(error.__traceback__)[1].line)
