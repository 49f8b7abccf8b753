import importlib.util
import sys

import multi_phase
import sample
from checks import assert_equal

assert_equal((sample.__name__, sample.Box.__module__), ("sample", "sample"))
del sys.modules["sample"]
assert importlib.import_module("sample").Box is sample.Box

assert_equal((multi_phase.increment_counter(), multi_phase.increment_counter()), (11, 12))
second_module = importlib.util.module_from_spec(multi_phase.__spec__)
assert not hasattr(second_module, "is_executed")
second_module.__spec__.loader.exec_module(second_module)
assert second_module.is_executed
assert_equal((second_module.increment_counter(), multi_phase.increment_counter()), (11, 13))
