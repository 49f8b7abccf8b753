"""Imports the standard library embedded in the executable, which is on `sys.path` as a virtual subdirectory of it."""

import _imp
import sys
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from importlib.resources.abc import TraversableResources
    from types import CodeType, ModuleType

    from _typeshed.importlib import PathEntryFinderProtocol


class EmbeddedLoader(SourceFileLoader):
    def get_code(self, fullname: str | None) -> CodeType:
        return _imp.load_embedded_code(self.path)

    def get_resource_reader(self, name: str | None = None) -> TraversableResources:  # type: ignore[override]
        from _embedded_resources import EmbeddedReader

        return EmbeddedReader(self.path.rpartition("/")[0])


class EmbeddedFinder:
    """Finds modules in the embedded directory `path`. The class itself is the path hook."""

    def __init__(self, path: str) -> None:
        if not _imp.is_embedded_directory(path):
            raise ImportError("not in the embedded library", path=path)
        self.path = path

    def __repr__(self) -> str:
        return f"EmbeddedFinder({self.path!r})"

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> ModuleSpec | None:
        base = f"{self.path}/{fullname.rpartition('.')[2]}"
        if _imp.is_embedded_file(origin := f"{base}/__init__.py"):
            locations = [base]
        elif _imp.is_embedded_file(origin := f"{base}.py"):
            locations = None
        else:
            return None
        spec = ModuleSpec(fullname, EmbeddedLoader(fullname, origin), origin=origin)
        spec.submodule_search_locations = locations
        spec.has_location = True
        return spec

    def invalidate_caches(self) -> None:
        pass

    def iter_modules(self, prefix: str = "") -> Iterator[tuple[str, bool]]:
        for entry in _imp.list_embedded_directory(self.path):
            if _imp.is_embedded_file(f"{self.path}/{entry}/__init__.py"):
                yield prefix + entry, True
            elif entry.endswith(".py") and entry != "__init__.py":
                yield prefix + entry.removesuffix(".py"), False


def create_zip_importer(path: str) -> PathEntryFinderProtocol:
    """A path hook that defers importing `zipimport` until `path` is not a directory, then replaces itself."""
    from _frozen_importlib_external import _path_isdir  # type: ignore[attr-defined]

    if _path_isdir(path):
        raise ImportError("not a Zip file", path=path)
    from zipimport import zipimporter

    sys.path_hooks[:] = [zipimporter if hook is create_zip_importer else hook for hook in sys.path_hooks]
    return zipimporter(path)


def install_path_hooks() -> None:
    sys.path_hooks[:0] = [EmbeddedFinder, create_zip_importer]
