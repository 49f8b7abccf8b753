"""Imports packages, namespace packages and zip files that the program writes."""

import importlib
import pathlib
import sys
import tempfile
import traceback
import zipfile

FILES = {
    "shop/__init__.py": "__all__ = ['cart', 'VAT']\nVAT = 20",
    "shop/cart.py": "from . import VAT\nfrom .stock import items\ntotal = len(items) * VAT",
    "shop/stock.py": "items = 'abc'\n_private = 1",
    "shop/escape.py": "from .. import anything",
    "namespace_package/part.py": "name = __name__",
    "cycle_a.py": "from cycle_b import b\na = 1",
    "cycle_b.py": "from cycle_a import a\nb = 1",
    "broken.py": "1 / 0",
    "extension.so": "",
}

with tempfile.TemporaryDirectory() as directory:
    root = pathlib.Path(directory)
    for name, text in FILES.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    with zipfile.ZipFile(root / "bundle.zip", "w") as archive:
        archive.writestr("zipped/__init__.py", "value = 42")
    sys.path += [directory, str(root / "bundle.zip")]

    statements = ["from shop import *", "from shop.stock import *", "import namespace_package.part", "import zipped"]
    for statement in statements:
        namespace = {}
        exec(statement, namespace)  # noqa: S102
        print(statement, sorted(namespace.keys() - {"__builtins__"}))
    print(sys.modules["shop"].cart.total, sys.modules["namespace_package"].__spec__.origin, sys.modules["zipped"].value)

    for name in ["shop.escape", "shop.absent", "shop.cart.deeper", "cycle_a"]:
        try:
            importlib.import_module(name)
        except ImportError as error:
            print(type(error).__name__, error.name, str(error).replace(directory, ""))
    try:
        __import__("broken")
    except ZeroDivisionError as error:
        print([pathlib.Path(frame.filename).name for frame in traceback.extract_tb(error.__traceback__)])
    print("broken" in sys.modules)
    try:
        __import__("extension")
    except ImportError as error:
        print(type(error).__name__, error.name)
