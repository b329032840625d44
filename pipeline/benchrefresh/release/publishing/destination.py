"""What publishing needs of a place."""

import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

from benchrefresh.common.errors import InputError
from benchrefresh.release.folder import MANIFEST, Stored, altered_files, read_manifest, write_files
from benchrefresh.release.manifest import Manifest


class Version(NamedTuple):
    manifest: Manifest | None  # None if something other than a release has taken the name
    complete: bool = True


class Destination(Protocol):
    def address(self, version: str) -> str: ...

    def name(self, version: str) -> str | Path:
        """As `previous` would give it."""

    def versions(self) -> dict[str, Version]: ...

    def card(self) -> bytes:
        """The card that is there now, where each version replaces the last."""

    def put(self, version: str, files: Mapping[str, Stored]) -> None: ...


class LocalFolder:
    def __init__(self, folder: Path) -> None:
        if (folder / MANIFEST).exists():
            raise InputError(f"{folder} is itself a release. Name the folder that is to hold one for each version.")
        self.folder = folder

    def address(self, version: str) -> str:
        return str(self.folder / version)

    def name(self, version: str) -> Path:
        return self.folder / version

    def versions(self) -> dict[str, Version]:
        entries = sorted(self.folder.iterdir()) if self.folder.exists() else []
        return {entry.name: _version(entry) for entry in entries if not entry.name.startswith(".")}

    def card(self) -> bytes:
        return b""

    def put(self, version: str, files: Mapping[str, Stored]) -> None:
        target, draft = self.folder / version, self.folder / f".{version}.{uuid.uuid4().hex}"
        if target.exists():
            raise InputError(f"{target} has changed since it was published. Remove it, and publish again.")
        try:
            write_files(draft, files)
            draft.rename(target)  # fails if another publisher has filled the name meanwhile
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _version(entry: Path) -> Version:
    try:
        manifest = read_manifest(entry)
    except InputError:
        return Version(None)
    return Version(manifest, complete=not altered_files(entry, manifest))
