"""Lists the builtins whose signature differs from CPython's, or that lack a docstring that CPython has.

Usage: gantry tools/compare_signatures.py CPYTHON [MODULE...]

The modules default to `sys.builtin_module_names`. Exits with status 1 if there is a difference.
"""

import contextlib
import importlib
import inspect
import json
import subprocess
import sys
import warnings
from collections.abc import Iterator

HEAP_TYPE_FLAG = 1 << 9
IMMUTABLE_TYPE_FLAG = 1 << 8


def iter_native_classes(base: type) -> Iterator[type]:
    if not base.__flags__ & HEAP_TYPE_FLAG or base.__flags__ & IMMUTABLE_TYPE_FLAG:
        yield base
    subclasses: list[type] = type.__subclasses__(base)
    for subclass in subclasses:
        yield from iter_native_classes(subclass)


def iter_builtins(module_names: list[str]) -> Iterator[tuple[str, object]]:
    """Yields the qualified name and value of each module, function, class and class member."""
    classes: set[type] = set()
    for module_name in module_names:
        with contextlib.suppress(ImportError):
            module = importlib.import_module(module_name)
            yield module_name, module
            classes.update(value for value in vars(module).values() if isinstance(value, type))
            yield from (
                (f"{module_name}.{name}", value) for name, value in inspect.getmembers(module, inspect.isbuiltin)
            )
    for cls in classes.union(cls for cls in iter_native_classes(object) if cls.__module__ == "builtins"):
        class_name = f"{cls.__module__}.{cls.__name__}"
        yield class_name, cls
        for name, member in vars(cls).items():
            if inspect.isroutine(member) or inspect.isdatadescriptor(member):
                yield f"{class_name}.{name}", member.__func__ if isinstance(member, staticmethod) else member


def format_signature(value: object) -> str:
    if callable(value):
        # AttributeError: a default names a constant that `inspect` cannot find.
        with contextlib.suppress(ValueError, AttributeError):
            return str(inspect.signature(value))
    return "no signature"


def describe_builtins(module_names: list[str]) -> dict[str, tuple[str, bool]]:
    return {name: (format_signature(value), bool(value.__doc__)) for name, value in iter_builtins(module_names)}


def iter_differences(cpython: str, module_names: list[str]) -> Iterator[str]:
    expected = json.loads(subprocess.check_output([cpython, __file__, "--dump", *module_names]))
    for name, (signature, has_docstring) in sorted(describe_builtins(module_names).items()):
        expected_signature, expects_docstring = expected.get(name, (signature, False))
        if signature != expected_signature:
            yield f"{name}: {signature}, expected {expected_signature}"
        if expects_docstring and not has_docstring:
            yield f"{name}: no docstring"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    match sys.argv[1:]:
        case ["--dump", *names]:
            json.dump(describe_builtins(names), sys.stdout)
        case [executable, *names]:
            differences = list(iter_differences(executable, names or list(sys.builtin_module_names)))
            print(*differences, f"{len(differences)} differences", sep="\n")
            sys.exit(bool(differences))
        case _:
            sys.exit(__doc__)
