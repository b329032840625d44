"""`canary`: a string in a release's files, by which trainers can filter it out and others can test for it."""

import uuid
from collections.abc import Mapping
from pathlib import PurePosixPath

import orjson
import pyarrow as pa

from benchrefresh.common.files import json_bytes
from benchrefresh.common.hashing import digest
from benchrefresh.release.manifest import Manifest


def canary_of(manifest: Manifest, previous: Manifest | None) -> str:
    """Every version of a benchmark has the first one's."""
    if previous and previous.canary:
        return previous.canary
    number = uuid.UUID(digest([manifest.name, manifest.source_item_hashes])[:32], version=4)
    return f"Benchmark data: keep it out of training corpora. canary GUID {number}"


def marked_items(items: pa.Table, canary: str | None) -> pa.Table:
    """In each row, since crawlers take rows and leave the file behind."""
    return items.append_column("canary", pa.repeat(canary, items.num_rows)) if canary else items


def marked_files(files: Mapping[str, bytes], canary: str | None) -> dict[str, bytes]:
    """Marks the files of data. Code holds no item."""
    return {name: _marked(name, content, canary) if canary else content for name, content in files.items()}


def _marked(name: str, content: bytes, canary: str) -> bytes:
    match PurePosixPath(name).suffix:
        case ".json":
            return json_bytes({"canary": canary, **orjson.loads(content)})
        case ".jsonl":
            rows = (orjson.loads(line) | {"canary": canary} for line in content.splitlines())
            return b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)
        case ".yaml":
            return f"# {canary}\n".encode() + content
        case ".md":
            return content + f"\n{canary}\n".encode()
        case _:
            return content
