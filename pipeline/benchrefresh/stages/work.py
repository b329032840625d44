"""The files that stages hand to each other, under data/work. Any run can write them again."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, get_args, get_type_hints

from pydantic import TypeAdapter, ValidationError

from benchrefresh.common.errors import InputError
from benchrefresh.common.files import replacing, write_bytes
from benchrefresh.common.hashing import bytes_digest
from benchrefresh.common.items import Item
from benchrefresh.common.journal import adapter
from benchrefresh.stages.stage import Stage

R = TypeVar("R")


class Work:
    """A stage's result is a dataclass of lists, kept as a folder with one JSONL file for each list."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._in_memory: dict[tuple[str, str], list[Any]] = {}

    def folder(self, stage: Stage[Any]) -> Path:
        return self.root / stage.name

    def hold(self, stage: Stage[R], result: R) -> None:
        """Keeps a result for this process only."""
        self._in_memory |= {(stage.name, name): getattr(result, name) for name in list_names(stage.result)}

    def save(self, stage: Stage[R], result: R) -> None:
        self.folder(stage).mkdir(parents=True, exist_ok=True)
        for name in list_names(stage.result):
            dump = _row_adapter(stage, name).dump_json
            with replacing(self.folder(stage) / f"{name}.jsonl") as file:
                file.writelines(dump(row) + b"\n" for row in getattr(result, name))
        self.hold(stage, result)

    def result(self, stage: Stage[R]) -> R:
        return stage.result(**{name: self.rows(stage, name) for name in list_names(stage.result)})

    def rows(self, stage: Stage[Any], name: str) -> list[Any]:
        """One list of a result, without reading the others."""
        if (stage.name, name) not in self._in_memory:
            path = self.folder(stage) / f"{name}.jsonl"
            try:
                with path.open("rb") as file:
                    self._in_memory[stage.name, name] = [*map(_row_adapter(stage, name).validate_json, file)]
            except (FileNotFoundError, ValidationError):
                raise stale_work(path) from None
        return self._in_memory[stage.name, name]

    def collected(self, stages: Iterable[Stage[Any]], name: str) -> list[Any]:
        return [row for stage in stages if name in list_names(stage.result) for row in self.rows(stage, name)]

    def item_keys(self, stages: Iterable[Stage[Any]], items: Iterable[Item]) -> dict[str, bytes]:
        """By source_id, a hash of the item and of every row about it in these stages' results."""
        hashes = {item.source_id: hashlib.sha256(adapter(Item).dump_json(item)) for item in items}
        for stage in stages:
            for name in list_names(stage.result):
                dump, label = _row_adapter(stage, name).dump_json, f"{stage.name} {name}".encode()
                for row in self.rows(stage, name):
                    if found := hashes.get(getattr(row, "source_id", "")):
                        found.update(label + dump(row))
        return {source_id: found.hexdigest()[:32].encode() for source_id, found in hashes.items()}


def stale_work(path: Path) -> InputError:
    return InputError(
        f"{path} is missing, damaged or from another version. `benchrefresh run` writes it again from stored replies."
    )


def list_names(kind: type[Any]) -> list[str]:
    return [field.name for field in fields(kind)]


@cache
def _row_adapter(stage: Stage[Any], name: str) -> TypeAdapter[Any]:
    return adapter(get_args(get_type_hints(stage.result)[name])[0])


class Memo:
    """A file of keys and values, which reads as empty if it is damaged or was made on another basis."""

    def __init__(self, path: Path | None, basis: str) -> None:
        self._path, self._basis = path, basis
        seal, _, lines = (path.read_bytes() if path and path.is_file() else b"").partition(b"\n")
        pairs = (line.partition(b" ") for line in lines.splitlines()) if seal == self._seal(lines) else ()
        self.values = {key: value for key, _, value in pairs}

    def write(self, values: Mapping[bytes, bytes]) -> None:
        if self._path and values != self.values:
            lines = b"\n".join(key + b" " + value for key, value in values.items())
            write_bytes(self._path, self._seal(lines) + b"\n" + lines)

    def _seal(self, lines: bytes) -> bytes:
        return f"{self._basis} {bytes_digest(lines)}".encode()


def by_item(items: Sequence[Item], kind: type[R], result: R) -> dict[str, R]:
    names = list_names(kind)
    parts = {item.source_id: kind(**{name: [] for name in names}) for item in items}
    for name in names:
        for row in getattr(result, name):
            getattr(parts[row.source_id], name).append(row)
    return parts


def joined(kind: type[R], parts: Sequence[R]) -> R:
    return kind(**{name: [row for part in parts for row in getattr(part, name)] for name in list_names(kind)})
