"""Puts a release folder in place all at once, and checks one against its manifest."""

import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchrefresh.errors import InputError
from benchrefresh.files import json_bytes
from benchrefresh.hashing import bytes_digest, file_digest

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


def write_release(folder: Path, files: Mapping[str, bytes], manifest: Mapping[str, Any]) -> None:
    hashes = {name: bytes_digest(content) for name, content in sorted(files.items())}
    files = {**files, MANIFEST: json_bytes({"format": FORMAT_VERSION, **manifest, "files": hashes})}
    recover(folder)
    if all((folder / name).is_file() and (folder / name).read_bytes() == content for name, content in files.items()):
        return
    folder = folder.resolve()
    draft, previous = _beside(folder, "new"), _beside(folder, "old")
    draft.mkdir(parents=True)
    try:
        for name, content in files.items():
            with (draft / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        if folder.exists():
            folder.rename(previous)
        draft.rename(folder)
    finally:
        recover(folder)


def recover(folder: Path) -> None:
    """Undoes what a crash in the middle of `write_release` left."""
    folder = folder.resolve()
    if _beside(folder, "old").exists() and not folder.exists():
        _beside(folder, "old").rename(folder)
    for state in ("new", "old"):
        shutil.rmtree(_beside(folder, state), ignore_errors=True)


def _beside(folder: Path, state: str) -> Path:
    return folder.with_name(f".{folder.name}.{state}")


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        newer = manifest["format"] > FORMAT_VERSION
    except (OSError, ValueError, LookupError, TypeError):
        raise InputError(f"{path}: missing or damaged. Write the release again with `benchrefresh run`.") from None
    if newer:
        raise InputError(f"{path}: written by a newer benchrefresh (format {manifest['format']}). Upgrade to read it.")
    return manifest


def altered_files(folder: Path, manifest: Mapping[str, Any]) -> list[str]:
    return [
        name
        for name, expected in manifest["files"].items()
        if not (folder / name).is_file() or file_digest(folder / name) != expected
    ]
