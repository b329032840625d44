"""A release's Parquet files. Pictures pass through a few at a time, so memory does not grow with them."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from benchrefresh.common.errors import BenchrefreshError, InputError
from benchrefresh.common.hashing import bytes_digest
from benchrefresh.common.pictures import Picture, look_in
from benchrefresh.release.folder import Stored

IMAGES = pa.field("images", pa.list_(pa.struct({"bytes": pa.binary(), "path": pa.string()})))
ROWS_WITH_IMAGES = 100  # in a row group, as the Hub's viewer asks
_FEATURES = orjson.dumps({"info": {"features": {IMAGES.name: [{"_type": "Image"}]}}})  # has `datasets` decode them


def _opened(content: Stored, encoded: list[str] | None = None) -> pq.ParquetFile:
    return pq.ParquetFile(pa.BufferReader(content) if isinstance(content, bytes) else content, read_dictionary=encoded)


def read_table(content: Stored, encoded: list[str] | None = None) -> pa.Table:
    """Without the pictures' bytes. The `encoded` columns stay dictionaries."""
    with _opened(content) as file:
        names = [name for name in file.schema_arrow.names if name != IMAGES.name]
    with _opened(content, encoded and [name for name in encoded if name in names]) as file:
        return file.read(names, use_threads=False)


def parquet_bytes(table: pa.Table, canary: str | None = None) -> bytes:
    sink = pa.BufferOutputStream()
    _write(table, sink, canary)
    return bytes(sink.getvalue())


def parquet_file(table: pa.Table, canary: str | None) -> Stored:
    """A scratch file, where the table has pictures."""
    if not _has_images(table):
        return parquet_bytes(table, canary)
    _write(table, path := scratch_file(), canary)
    return path


def _has_images(table: pa.Table) -> bool:
    return {"pictures", "hard"} <= set(table.column_names)


def _write(table: pa.Table, sink: Path | pa.NativeFile, canary: str | None) -> None:
    """Without Arrow's own schema, so that encoded texts are read back as plain ones."""
    schema = table.schema.append(IMAGES) if _has_images(table) else table.schema
    with pq.ParquetWriter(sink, schema, compression="zstd", store_schema=False) as writer:
        if _has_images(table):
            for start in range(0, table.num_rows, ROWS_WITH_IMAGES):
                part = table.slice(start, ROWS_WITH_IMAGES)
                images = [[{"bytes": each.read(), "path": each.name} for each in row] for row in pictures_in(part)]
                writer.write_table(part.append_column(IMAGES, pa.array(images, IMAGES.type)))
            writer.add_key_value_metadata({"huggingface": _FEATURES})
        else:
            writer.write_table(table.combine_chunks())
        if canary:
            writer.add_key_value_metadata({"canary": canary})


def pictures_in(items: pa.Table) -> list[list[Picture]]:
    rows = items["pictures"].to_pylist() if "pictures" in items.column_names else [None] * items.num_rows
    return [[Picture(**each) for each in row or ()] for row in rows]


def unpack_pictures(content: Stored) -> None:
    """Puts a file's pictures where `Picture.read` finds them, unless they are at hand."""
    with _opened(content) as file:
        for group in range(file.num_row_groups if IMAGES.name in file.schema_arrow.names else 0):
            pictures = [each for row in pictures_in(file.read_row_group(group, ["pictures"])) for each in row]
            if all(map(_is_at_hand, pictures)):
                continue
            images = file.read_row_group(group, [IMAGES.name])[IMAGES.name].combine_chunks().flatten()
            for picture, stored in zip(pictures, images.field("bytes").to_pylist(), strict=True):
                # Its name comes from someone else's file, and others will trust it.
                if bytes_digest(stored) != picture.sha256 or not picture.media_type.removeprefix("image/").isalpha():
                    raise InputError("a picture in the release differs from its hash. Download the release again.")
                (_scratch() / picture.name).write_bytes(stored)
            look_in(_scratch())


def _is_at_hand(picture: Picture) -> bool:
    try:
        return bool(picture.path)
    except BenchrefreshError:
        return False


def scratch_file() -> Path:
    """Gone when the process ends, at the latest."""
    with tempfile.NamedTemporaryFile(dir=_scratch(), delete=False) as file:
        return Path(file.name)


@cache
def _scratch() -> Path:
    """Two threads may make one each, so neither may go before the process does."""
    folder = tempfile.mkdtemp(prefix="benchrefresh-release-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
