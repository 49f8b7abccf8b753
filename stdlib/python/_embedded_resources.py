"""Implements the `importlib.resources` reader for the embedded library's files."""

import _imp
import errno
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources._common import _write_contents, as_file  # type: ignore[attr-defined]
from importlib.resources.abc import Traversable, TraversableResources
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any


class EmbeddedPath(Traversable):
    def __init__(self, path: str) -> None:
        self._path = path

    def __str__(self) -> str:
        return self._path

    @property
    def name(self) -> str:
        return os.path.basename(self._path)

    def is_dir(self) -> bool:
        return _imp.is_embedded_directory(self._path)

    def is_file(self) -> bool:
        return _imp.is_embedded_file(self._path)

    def iterdir(self) -> Iterator[EmbeddedPath]:
        return map(self.joinpath, _imp.list_embedded_directory(self._path))

    def joinpath(self, *descendants: str | os.PathLike[str]) -> EmbeddedPath:
        return EmbeddedPath(os.path.normpath(os.path.join(self._path, *descendants)))

    def open(self, mode: str = "r", *args: Any, **kwargs: Any) -> IO[Any]:
        if mode not in ("r", "rb"):
            raise ValueError(f"the embedded library cannot be opened in mode {mode!r}")
        content = _imp.read_embedded_file(self._path)
        if content is None:
            error_number = errno.EISDIR if self.is_dir() else errno.ENOENT
            raise OSError(error_number, os.strerror(error_number), self._path)
        return io.BytesIO(content) if mode == "rb" else io.TextIOWrapper(io.BytesIO(content), *args, **kwargs)

    def read_bytes(self) -> bytes:
        with self.open("rb") as file:
            return bytes(file.read())

    def read_text(self, encoding: str | None = None, errors: str | None = None) -> str:
        with self.open(encoding=encoding, errors=errors) as file:
            return str(file.read())


@as_file.register(EmbeddedPath)  # type: ignore[attr-defined, untyped-decorator]
@contextmanager
def _extract_to_temporary_directory(path: EmbeddedPath) -> Iterator[Path]:
    """Yields a temporary copy of `path` with the same file name, which `ensurepip` requires for its wheel."""
    with TemporaryDirectory() as directory:
        yield _write_contents(Path(directory), path)


class EmbeddedReader(TraversableResources):
    def __init__(self, directory: str) -> None:
        self._directory = directory

    def files(self) -> EmbeddedPath:
        return EmbeddedPath(self._directory)
