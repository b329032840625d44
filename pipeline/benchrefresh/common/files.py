"""Writing files so that a crash leaves the old version or the new one, never a part."""

import csv
import filecmp
import io
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import orjson

from benchrefresh.common.errors import InputError
from benchrefresh.common.hashing import bytes_digest, digest, file_digest

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Output:
    """A file that a user names for a command's result. It replaces only what that command wrote there before."""

    def __init__(self, path: str | os.PathLike[str], command: str) -> None:
        self.path, self._command = Path(path), command
        self._note = user_cache() / "outputs" / digest(os.fsencode(self.path.resolve()).hex())[:32]
        is_taken = self.path.is_file() and self.path.stat().st_size
        if is_taken and not (self._note.is_file() and self._note.read_bytes() == self._signature()):
            raise InputError(
                f"{path} exists, and is not as `{command}` last wrote it, so it was not overwritten. Name another "
                "output file, or delete that one."
            )

    def write(self, content: bytes) -> None:
        write_bytes(self.path, content)
        if self.path.is_file():
            with suppress(OSError):  # without the note, the file is only kept from being replaced
                write_bytes(self._note, self._signature())

    def _signature(self) -> bytes:
        return f"{self._command} {file_digest(self.path)}".encode()


def user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "benchrefresh"


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete. An identical `path` is left untouched."""
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        with path.open("wb") as stream:
            yield stream
        return
    # A link leads to the file that is meant, unless that is read-only, as those in DVC's cache are.
    if not (path.is_symlink() and path.exists() and not path.stat().st_mode & stat.S_IWUSR):
        path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            yield file
        if not (path.exists() and filecmp.cmp(draft, path, shallow=False)):
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def json_bytes(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def json_lines(rows: Iterable[object]) -> bytes:
    return b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], encoding: str = "utf-8") -> None:
    write_bytes(path, csv_bytes(header, rows, encoding))


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]], encoding: str = "utf-8") -> bytes:
    """CSV in which no text can run as a spreadsheet formula."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    for row in rows:
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell for cell in row
        )
    return text.getvalue().encode(encoding)


def save_aside(path: Path, content: bytes, folder: Path) -> str:
    """Keeps what someone wrote into a file that is made anew. Returns a sentence that says so."""
    copy = folder / f"{path.stem}-{bytes_digest(content)[:8]}{path.suffix}"
    write_bytes(copy, content)
    return f"{path} had been edited, and was written anew. The edited file is now {copy}."


def keep_from_git(folder: Path) -> None:
    """Wherever the folder is moved or copied."""
    write_bytes(folder / ".gitignore", b"*\n")
