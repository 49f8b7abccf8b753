"""CPython does not explain a file for another ABI."""

import importlib.util
import os

from checks import assert_equal, assert_raises


def copy_library(path):
    with open("multi_phase.so", "rb") as source, open(path, "wb") as target:
        target.write(source.read())


def import_from_package():
    from package import old_module  # noqa: F401


os.makedirs("package", exist_ok=True)
copy_library("renamed.so")
for path in ("old_module", "package/old_module", "checks"):
    copy_library(f"{path}.cpython-313-x86_64-linux-gnu.so")
importlib.invalidate_caches()

error = assert_raises(ImportError, "PyMissing_Function", importlib.import_module, "missing_symbol")
assert_equal((error.name, os.path.basename(error.path)), ("missing_symbol", "missing_symbol.so"))
assert_raises(ImportError, "export function (PyInit_renamed)", importlib.import_module, "renamed")

expected_text = "old_module.cpython-313-x86_64-linux-gnu.so was built for another ABI"
assert_raises(ModuleNotFoundError, expected_text, importlib.import_module, "old_module")
assert_raises(ImportError, expected_text, import_from_package)
assert_equal(importlib.util.find_spec("old_module"), None)
assert_equal(str(assert_raises(ModuleNotFoundError, "", importlib.import_module, "old")), "No module named 'old'")

# The extension is preferred to its source only if that source needs Cython.
for source, expected_suffix in ("value = 1\n", ".py"), ("import cython\n", ".so"):
    copy_library("compiled.so")
    with open("compiled.py", "w") as file:
        file.write(source)
    importlib.invalidate_caches()
    assert_equal(os.path.splitext(importlib.util.find_spec("compiled").origin)[1], expected_suffix)
