"""Finds a release's folder, checks it against its manifest, and puts a new one in place all at once."""

import io
import json
import os
import re
import shutil
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from benchrefresh.common import progress, telemetry
from benchrefresh.common.errors import BenchrefreshError, InputError, refuse_newer
from benchrefresh.common.files import json_bytes, json_lines, keep_from_git, save_aside
from benchrefresh.common.hashing import bytes_digest, file_digest
from benchrefresh.release.manifest import FORMAT_VERSION, PILOT_RECORD, Manifest

MANIFEST = "manifest.json"
LOCK = "panel.lock.yaml"
TABLES = ("full", "votes", "ledger", "findings", "audit", "errata", "source")
MAX_RELEASE_BYTES = 50_000_000_000
MOST_IN_MEMORY = 50_000_000
MEND = "Download the release again, or write it again with `benchrefresh run`."
_ON_THE_HUB = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)@(?P<version>\w[\w.-]*)")

Stored = bytes | Path  # a large file stays on disk


def stored_digest(content: Stored) -> str:
    return file_digest(content) if isinstance(content, Path) else bytes_digest(content)


def stored_size(content: Stored) -> int:
    return content.stat().st_size if isinstance(content, Path) else len(content)


def stored_bytes(content: Stored) -> bytes:
    return content.read_bytes() if isinstance(content, Path) else content


def opened(content: Stored) -> BinaryIO:
    return content.open("rb") if isinstance(content, Path) else io.BytesIO(content)


def with_canary(name: str, content: bytes, canary: str | None) -> bytes:
    """Marks a file of data, so that trainers can filter it out. Code holds no item."""
    match canary and Path(name).suffix:
        case ".json":
            return json_bytes({"canary": canary, **json.loads(content)})
        case ".jsonl":
            return json_lines(json.loads(line) | {"canary": canary} for line in content.splitlines())
        case ".yaml":
            return f"# {canary}\n".encode() + content
        case ".md":
            return content + f"\n{canary}\n".encode()
    return content


def with_manifest(files: Mapping[str, Stored], manifest: Manifest) -> dict[str, Stored]:
    hashes = {name: stored_digest(content) for name, content in sorted(files.items())}
    return {MANIFEST: json_bytes(manifest.changed(files=hashes).record()), **files}


def write_files(folder: Path, files: Mapping[str, Stored]) -> None:
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("wb") as file, opened(content) as source:
            shutil.copyfileobj(source, file)
            file.flush()
            os.fsync(file.fileno())


def write_release(folder: Path, files: Mapping[str, Stored], manifest: Manifest) -> None:
    """Files that someone else has put in the folder stay in it, and those that someone has edited are saved aside."""
    files = with_manifest(files, manifest)
    recover(folder)
    altered = _save_edits(folder)
    if not altered and (folder / MANIFEST).is_file() and (folder / MANIFEST).read_bytes() == files[MANIFEST]:
        return
    folder = folder.resolve()
    draft, previous = _beside(folder, "new"), _beside(folder, "old")
    try:
        write_files(draft, files)
        for name in _strangers(folder, files):
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(folder / name, draft / name, follow_symlinks=False)
        if manifest.private or manifest.pilot:
            keep_from_git(draft)
        if folder.exists():
            folder.rename(previous)
        draft.rename(folder)
    finally:
        recover(folder)


def _save_edits(folder: Path) -> list[str]:
    """Returns the files that are not as they were written."""
    try:
        altered = altered_files(folder, read_manifest(folder))
    except InputError:
        return []
    for path in filter(Path.is_file, map(folder.joinpath, altered)):
        progress.warn(save_aside(path, path.read_bytes(), folder.parent / "edited"))
    return altered


def _strangers(folder: Path, coming: Mapping[str, Stored]) -> list[str]:
    """What neither the last release in the folder wrote, nor the one that is coming."""
    try:
        listed = read_manifest(folder).files
    except InputError:
        listed = {}
    found = []
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        if (path.is_dir() and not path.is_symlink()) or name in listed or "__pycache__" in path.parts:
            continue
        if name not in coming:
            found.append(name)
        elif listed and name != MANIFEST:
            raise InputError(f"{path}: the release now has a file of this name, and this one is not its own. Move it.")
    return found


def remove_release(folder: Path) -> None:
    """Removes the files that its manifest lists, and the folders that this leaves empty."""
    if not (folder / MANIFEST).is_file():
        return
    _save_edits(folder)
    for name in (*read_manifest(folder).files, MANIFEST, ".gitignore"):
        (folder / name).unlink(missing_ok=True)
    for path in sorted((folder, *folder.rglob("*")), reverse=True):
        if path.is_dir() and not path.is_symlink() and not any(path.iterdir()):
            path.rmdir()


def recover(folder: Path) -> None:
    """Undoes what a crash in the middle of `write_release` left."""
    folder = folder.resolve()
    if _beside(folder, "old").exists() and not folder.exists():
        _beside(folder, "old").rename(folder)
    for state in ("new", "old"):
        shutil.rmtree(_beside(folder, state), ignore_errors=True)


def last_whole(folder: Path) -> Path:
    """Where the last release is, even after such a crash. Writes nothing."""
    old = _beside(folder.resolve(), "old")
    return old if old.exists() and not folder.exists() else folder


def _beside(folder: Path, state: str) -> Path:
    return folder.with_name(f".{folder.name}.{state}")


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        record = json.loads(path.read_bytes())
        refuse_newer(path, record["format"], FORMAT_VERSION)
        if not (record["files"] and record["counts"]):
            raise ValueError
        return Manifest.model_validate(record | ({"pilot": True} if (folder / PILOT_RECORD).exists() else {}))
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        raise InputError(f"{path}: missing or damaged. {MEND}") from None


def stored_files(folder: Path) -> tuple[Manifest, dict[str, Stored]]:
    """The manifest, and the files that matched its hashes."""
    if not (folder / MANIFEST).is_file():
        project = folder / "data" / "release"
        mend = f"Did you mean {project}?" if project.is_dir() else "Name a folder such as a project's data/release."
        raise InputError(f"{folder}: not a release, as it has no {MANIFEST}. {mend}")
    manifest = read_manifest(folder)
    paths = {name: folder / name for name in manifest.files if (folder / name).is_file()}
    if (size := sum(map(stored_size, paths.values()))) > MAX_RELEASE_BYTES:
        raise InputError(f"{folder}: {size:,} bytes is over the limit of {MAX_RELEASE_BYTES:,} for a release.")
    files = {name: path if stored_size(path) > MOST_IN_MEMORY else path.read_bytes() for name, path in paths.items()}
    for name in (*manifest.files, *(f"{table}.parquet" for table in TABLES), LOCK):
        if name not in files or stored_digest(files[name]) != manifest.files[name]:
            problem = "differs from its hash in the manifest" if name in files else "is missing"
            own = " To add to the card, put a Markdown file in the project's card/ folder." * (name == "README.md")
            raise InputError(f"{folder / name}: {problem}. {MEND}{own}")
    return manifest, files


def altered_files(folder: Path, manifest: Manifest) -> list[str]:
    return [
        name
        for name, expected in manifest.files.items()
        if not (folder / name).is_file() or file_digest(folder / name) != expected
    ]


def is_on_the_hub(name: str | PathLike[str], root: Path = Path()) -> bool:
    """A folder of the same name comes first."""
    return bool(_ON_THE_HUB.fullmatch(Path(name).as_posix())) and not (root / name).exists()


def release_folder(name: str | PathLike[str], root: Path = Path()) -> Path:
    """`name` is a folder, or OWNER/NAME@VERSION. The latter is downloaded once, into the Hub client's cache."""
    if not is_on_the_hub(name, root):
        return root / Path(name).expanduser()
    repository, _, version = Path(name).as_posix().partition("@")
    return _downloaded(repository, version)


def _downloaded(repository: str, version: str) -> Path:
    telemetry.switch_off()
    from huggingface_hub import errors, hf_hub_download

    def fetch(name: str, revision: str) -> Path:
        return Path(hf_hub_download(repository, name, repo_type="dataset", revision=revision))

    where = f"{repository}@{version}"
    try:
        folder = fetch(MANIFEST, version).parent
        # The folder is named after its commit, so every file comes from the same one.
        for name in read_manifest(folder).files:
            fetch(name, folder.name)
    except BenchrefreshError:
        raise
    except errors.GatedRepoError:
        raise InputError(
            f"{where}: {repository} is gated. Accept its terms on its page on the Hub, and set HF_TOKEN."
        ) from None
    except errors.RevisionNotFoundError:
        raise InputError(f"{where}: {repository} has no version {version}. Name one of its tags.") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise InputError(
            f"{where}: no such folder, and no such dataset on the Hub. Check the name; a private one needs HF_TOKEN."
        ) from None
    except errors.RemoteEntryNotFoundError:
        raise InputError(f"{where}: not a whole release. Name a version that `benchrefresh publish` made.") from None
    except Exception as error:  # the client passes on the errors of HTTP, LFS and Xet as they come
        raise BenchrefreshError(
            f"{where}: could not be downloaded from the Hub ({type(error).__name__}). Check the network and "
            "HF_HUB_OFFLINE, or name a folder that holds this version."
        ) from None
    return folder
