"""Shares a project's replies through DVC.

Each pack has a pointer of its own for git, so that branches merge with no conflict and `dvc pull` fetches them all.
The store itself stays outside git and DVC, where no checkout can roll it back.
"""

import os
import subprocess
import sys
from pathlib import Path

from benchrefresh.common import progress
from benchrefresh.common.files import write_bytes
from benchrefresh.common.settings.loading import yaml_text
from benchrefresh.models.store.packs import merged_packs, pack_name, write_pack
from benchrefresh.models.store.replies import open_store

POINTERS = "replies"


def share(root: Path, store_path: Path) -> None:
    """Puts new replies where `git add` and `dvc push` find them. Does nothing in a project that is not under DVC."""
    root = root.resolve()
    if not (store_path.exists() and any((each / ".dvc" / "config").is_file() for each in (root, *root.parents))):
        return
    with open_store(store_path) as store:
        pack = write_pack(store.connection, store_path, [*map(pack_name, _pointers(root))])
    if pack is None:
        return
    pointer = root / POINTERS / f"{pack_name(pack)}.dvc"
    output = {"hash": "md5", "path": Path(os.path.relpath(pack.absolute(), pointer.parent)).as_posix()}
    write_bytes(pointer, yaml_text({"outs": [output]}).encode())
    # DVC fills in the pack's hash, and copies it to the cache that it pushes from.
    command = [sys.executable, "-m", "dvc", "commit", "--force", str(pointer)]
    complaint = "interrupted"
    try:
        done = subprocess.run(command, cwd=root, capture_output=True, text=True, errors="replace", check=False)
        complaint = done.stderr.strip() or "no reason given" if done.returncode else ""
    finally:
        if complaint:
            pointer.unlink()
            pack.unlink()
            progress.warn(f"DVC did not take the new replies, so `dvc push` will not share them yet: {complaint}")


def unpulled(root: Path, store_path: Path) -> list[Path]:
    """The pointers to replies that somebody has paid for, and that this store lacks."""
    if not (pointers := _pointers(root)):
        return []
    with open_store(store_path, read_only=True) as store:
        merged = merged_packs(store.connection)
    return [pointer for pointer in pointers if pack_name(pointer) not in merged]


def _pointers(root: Path) -> list[Path]:
    return sorted((root / POINTERS).glob("*.dvc"))
