"""Shares a project's replies through DVC.

Each pack has a pointer of its own for git, so that branches merge with no conflict and `dvc pull` fetches them all.
The store itself stays outside git and DVC, where no checkout can roll it back.
"""

import os
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

from benchrefresh.common import progress
from benchrefresh.common.files import write_bytes
from benchrefresh.common.settings.loading import yaml_text
from benchrefresh.models.store.packs import merged_packs, pack_name, write_pack
from benchrefresh.models.store.replies import open_store

POINTERS = "replies"
PRIVATE_REMOTE = "private"


def under_dvc(root: Path) -> bool:
    root = root.resolve()
    return any((each / ".dvc" / "config").is_file() for each in (root, *root.parents))


def share(root: Path, store_path: Path, *, private: bool = False) -> None:
    """Puts new replies where `git add` and `dvc push` find them. Does nothing in a project that is not under DVC."""
    if not (store_path.exists() and under_dvc(root)):
        return
    with open_store(store_path) as store:
        pack = write_pack(store.connection, store_path, [*map(pack_name, _pointers(root))])
    if pack is None:
        return
    tracked = False
    try:
        tracked = track(root, pack, root / POINTERS / f"{pack_name(pack)}.dvc", private)
    finally:
        if not tracked:
            pack.unlink()


def track(root: Path, path: Path, pointer: Path, private: bool) -> bool:
    """Has DVC take a file or a folder. A `private` one is pushed only to the remote of that name."""
    pointer, before = pointer.resolve(), pointer.read_bytes() if pointer.exists() else None
    content = YAML(typ="safe").load(before) if before else {"outs": [{"hash": "md5"}]}
    content["outs"][0]["path"] = Path(os.path.relpath(path.resolve(), pointer.parent)).as_posix()
    content["outs"][0] |= {"remote": PRIVATE_REMOTE} if private else {}
    write_bytes(pointer, yaml_text(content).encode())
    # DVC fills in the hash, and copies the content to the cache that it pushes from.
    command = [sys.executable, "-m", "dvc", "commit", "--force", str(pointer)]
    complaint = "interrupted"
    try:
        done = subprocess.run(command, cwd=root, capture_output=True, text=True, errors="replace", check=False)
        complaint = done.stderr.strip() or "no reason given" if done.returncode else ""
    finally:
        if complaint:
            if before:
                write_bytes(pointer, before)
            else:
                pointer.unlink()
            progress.warn(f"DVC did not take {path.name}, so `dvc push` will not share it yet: {complaint}")
    return not complaint


def unpulled(root: Path, store_path: Path) -> list[Path]:
    """The pointers to replies that somebody has paid for, and that this store lacks."""
    if not (pointers := _pointers(root)):
        return []
    with open_store(store_path, read_only=True) as store:
        merged = merged_packs(store.connection)
    return [pointer for pointer in pointers if pack_name(pointer) not in merged]


def _pointers(root: Path) -> list[Path]:
    return sorted((root / POINTERS).glob("*.dvc"))
