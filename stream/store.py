"""Files in a folder or at an fsspec URL, each of which is there whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from posixpath import basename, dirname

import fsspec
from fsspec.implementations.local import LocalFileSystem

from models.errors import ModstreamError

# Where a file is written before it is moved into place.
_PARTIAL = ".partial"
# What is unfinished after this long was left by a writer that died.
ABANDONED_AFTER = timedelta(hours=1)
# Left to itself, S3's client tries a silent server for minutes. Fetching a bundle begins with a listing.
LIST_SECONDS = 20


class Missing(ModstreamError):
    pass


class Store:
    """Names are relative, with `/`. Calls block, and raise only ModstreamError. Reading creates nothing."""

    def __init__(self, url: str) -> None:
        try:
            # Other processes write here, so no listing may be remembered.
            self._files, root = fsspec.url_to_fs(url, use_listings_cache=False)
            self._root = root.rstrip("/")
        except ImportError as error:
            mend = "install modstream's `s3` extra" if url.startswith("s3") else " ".join(str(error).split())
            raise ModstreamError(f"the model store needs another package: {mend}") from None
        except Exception as error:
            raise ModstreamError(
                f"bad setting: model_store: not a folder or a usable fsspec URL ({type(error).__name__})"
            ) from None

    def read(self, name: str) -> bytes:
        """Raises `Missing` if there is no such file."""
        with self._at(name, "read") as path:
            return bytes(self._files.cat_file(path))

    def write(self, name: str, content: bytes, private: bool = False) -> None:
        """In a local folder, only this user can read a `private` file."""
        with self._at(name, "write") as path:
            if self._files.async_impl:
                # An object store, which shows an object only once it has all of it.
                self._files.pipe_file(path, content)
                return
            partial = f"{self._root}/{_PARTIAL}/{uuid.uuid4().hex}"
            for each in (partial, path):
                self._files.makedirs(dirname(each), exist_ok=True)
            if private and isinstance(self._files, LocalFileSystem):
                os.close(os.open(partial, os.O_CREAT | os.O_WRONLY, 0o600))
            self._files.pipe_file(partial, content)
            self._flush(partial)
            self._files.mv(partial, path)
            self._flush(dirname(path))

    def names(self, folder: str) -> list[str]:
        """The files and folders directly in `folder`, sorted. It need not be there."""
        limit = {"timeout": LIST_SECONDS} if self._files.async_impl else {}
        with suppress(Missing), self._at(folder, "list") as path:
            # A folder made in S3's console is an object, and is listed within itself.
            paths = {each.rstrip("/") for each in self._files.ls(path, detail=False, **limit)} - {path}
            return sorted(map(basename, paths))
        return []

    def written_at(self, name: str) -> datetime:
        """Raises `Missing` if there is no such file."""
        with self._at(name, "read") as path:
            written: datetime = self._files.modified(path)
        return written.astimezone(UTC)

    def remove(self, name: str) -> None:
        """A file, or a folder of files. It need not be there."""
        with suppress(Missing), self._at(name, "remove") as path:
            for each in self._files.find(path):
                self._files.rm_file(each)
            if self._files.isdir(path):
                self._files.rmdir(path)

    def is_abandoned(self, name: str) -> bool:
        with suppress(Missing):
            return datetime.now(UTC) - self.written_at(name) > ABANDONED_AFTER
        return False

    def sweep(self) -> None:
        """Removes what writers that died left half written."""
        for name in self.names(_PARTIAL):
            if self.is_abandoned(f"{_PARTIAL}/{name}"):
                self.remove(f"{_PARTIAL}/{name}")

    def _flush(self, path: str) -> None:
        """So that what was written outlives a power cut."""
        if isinstance(self._files, LocalFileSystem):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    @contextmanager
    def _at(self, name: str, verb: str) -> Iterator[str]:
        """Gives the full path. No error shows it or a library's message, since a URL may hold a password."""
        try:
            yield f"{self._root}/{name}"
        except Exception as error:  # Each kind of store has errors of its own.
            if isinstance(error, FileNotFoundError) and verb != "write":
                raise Missing(f"the model store has no {name}") from None
            number = error.errno if isinstance(error, OSError) else None
            why = os.strerror(number) if number else type(error).__name__
            raise ModstreamError(f"cannot {verb} {name} in the model store: {why}") from None
