"""The bundles and reports in the model store.

A bundle's folder is named after its hash, so two writers of one folder write the same bytes. Its manifest is
written last and removed first: a folder without one is no bundle.
"""

import hashlib
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import orjson

from models.bundle import MANIFEST, Bundle
from models.errors import ModstreamError
from stream.settings import StoreSettings
from stream.store import Missing, Store

# It has no separator in it, so no version leads out of the store.
VERSION = r"[A-Za-z0-9][A-Za-z0-9._+-]{0,99}-[0-9a-f]{12}"
BUNDLES, REPORTS = "bundles", "reports"


class Shelf:
    """Calls block, and raise only ModstreamError."""

    def __init__(self, store: Store) -> None:
        self.store = store

    @classmethod
    def from_settings(cls, settings: StoreSettings) -> Self:
        return cls(Store(settings.model_store))

    def put(self, bundle: Bundle) -> str:
        """Returns its version. Putting a bundle again mends a damaged copy."""
        folder = _folder(bundle.version)
        hashed = [path.name for path in bundle.folder.iterdir() if path.name in bundle.manifest.hashes]
        for name in (*hashed, MANIFEST):
            self.store.write(f"{folder}/{name}", (bundle.folder / name).read_bytes())
        return bundle.version

    @contextmanager
    def open(self, version: str, sha256: str | None = None) -> Iterator[Bundle]:
        """A verified copy, which nothing that befalls the store can change. `sha256` is the manifest's.

        The copy is deleted after the block. A `Moderator` that was loaded from it goes on working.
        """
        folder = _folder(version)
        if not (names := self.store.names(folder)):
            raise Missing(f"the model store has no {folder}: it was pruned, or put in another store")
        try:
            with TemporaryDirectory(prefix="modstream-") as copy:
                for name in names:
                    Path(copy, name).write_bytes(self.store.read(f"{folder}/{name}"))
                yield _verified(Path(copy), version, sha256)
        except OSError as error:
            raise ModstreamError(f"cannot work on a temporary copy of {version}: {error.strerror}") from None

    def stored_at(self) -> dict[str, datetime]:
        """When each whole bundle was put, by version, oldest first."""
        times = {}
        for version in self._folders():
            with suppress(Missing):
                times[version] = self.store.written_at(f"{_folder(version)}/{MANIFEST}")
        return dict(sorted(times.items(), key=lambda each: each[1]))

    def versions(self) -> list[str]:
        return list(self.stored_at())

    def prune(self, protected: Collection[str], keep: int) -> list[str]:
        """Removes and returns the bundles that are neither `protected` nor among the `keep` newest."""
        whole = self.versions()
        old = [version for version in whole[: max(0, len(whole) - keep)] if version not in protected]
        for version in old:
            self.store.remove(f"{_folder(version)}/{MANIFEST}")
            self.store.remove(_folder(version))
        for version in set(self._folders()) - {*whole, *protected}:
            files = [f"{_folder(version)}/{name}" for name in self.store.names(_folder(version))]
            if files and all(map(self.store.is_abandoned, files)):
                self.store.remove(_folder(version))
        self.store.sweep()
        return old

    def put_report(self, report: Mapping[str, Any]) -> str:
        """Returns its name. It has `schema_version`, `model` (or None), `decision` and `reasons`."""
        name = f"{REPORTS}/{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}_{report['model'] or 'none'}.json"
        self.store.write(name, orjson.dumps(report, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY))
        return name

    def report_names(self) -> dict[str, str | None]:
        """The version that each report is about, by its name, oldest first."""
        found = (re.fullmatch(rf"[\dT.]+Z_(?:({VERSION})|none)\.json", n) for n in self.store.names(REPORTS))
        return {f"{REPORTS}/{each[0]}": each[1] for each in found if each}

    def report(self, name: str) -> dict[str, Any]:
        with suppress(orjson.JSONDecodeError):
            if isinstance(report := orjson.loads(self.store.read(name)), dict):
                return report
        raise ModstreamError(f"{name} in the model store is damaged")

    def reports(self, version: str | None = None) -> list[dict[str, Any]]:
        """All, or those about one version. Oldest first."""
        return [self.report(name) for name, about in self.report_names().items() if version in (None, about)]

    def _folders(self) -> list[str]:
        return [name for name in self.store.names(BUNDLES) if re.fullmatch(VERSION, name)]


def manifest_hash(bundle: Bundle) -> str:
    """The manifest holds the hash of every other file, so this stands for the whole bundle."""
    return hashlib.sha256((bundle.folder / MANIFEST).read_bytes()).hexdigest()


def _folder(version: str) -> str:
    if not re.fullmatch(VERSION, version):
        raise ModstreamError(f"{version!r} is not a model's version: see `modstream model list`")
    return f"{BUNDLES}/{version}"


def _verified(copy: Path, version: str, sha256: str | None) -> Bundle:
    try:
        bundle = Bundle.open(copy)
    except ModstreamError as error:
        raise ModstreamError(str(error).replace(str(copy), _folder(version))) from None
    if bundle.version != version or sha256 not in (None, manifest_hash(bundle)):
        raise ModstreamError(f"the model bundle in {_folder(version)} is not the one that was announced")
    return bundle
