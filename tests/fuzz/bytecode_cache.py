"""A module with a corrupt bytecode cache imports with its source's behavior. Arguments: seed, iteration count."""

import importlib
import random
import shutil
import sys
from pathlib import Path

from corruption import corrupt_bytes

rng, iteration_count = random.Random(int(sys.argv[1])), int(sys.argv[2])
shutil.copy(Path(__file__).with_name("sample.py"), "cached.py")
sys.path.insert(0, str(Path.cwd()))
sys.dont_write_bytecode = False
module = importlib.import_module("cached")
cache_path, expected = Path(module.__cached__), module.RESULT
original = cache_path.read_bytes()
for _ in range(iteration_count):
    cache_path.write_bytes(data := corrupt_bytes(rng, original))
    del sys.modules["cached"]
    assert importlib.import_module("cached").RESULT == expected, data
print(iteration_count, "iterations passed")
