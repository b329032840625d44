"""Reads Parquet and Arrow files."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from benchrefresh.errors import InputError
from benchrefresh.sources.archives import Allowance

MAX_ROWS = 5_000_000
BATCH_ROWS = 256


def arrow_rows(content: bytes, name: str, *, is_parquet: bool) -> list[dict[str, Any]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    allowance = Allowance(name, len(content))
    try:
        if is_parquet:
            file = pq.ParquetFile(pa.BufferReader(content))
            _check_rows(file.metadata.num_rows, name)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            Allowance(name, len(content)).spend(sum(group.total_byte_size for group in groups))
            schema, batches = file.schema_arrow, file.iter_batches(BATCH_ROWS, use_threads=False)
        else:
            is_file = content.startswith(b"ARROW1")
            table = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(content).read_all()
            _check_rows(table.num_rows, name)
            schema, batches = table.schema, table.to_batches(BATCH_ROWS)
        rows = []
        for batch in batches:
            allowance.spend(batch.nbytes)
            rows += batch.to_pylist()
    except (pa.ArrowException, OSError, ValueError) as error:
        kind = "Parquet" if is_parquet else "Arrow"
        raise InputError(f"{name}: not a whole {kind} file ({error}). Download or export it again.") from None
    return with_label_names(rows, _label_names(schema.metadata))


def _check_rows(count: int, name: str) -> None:
    if count > MAX_ROWS:
        raise InputError(f"{name}: {count:,} rows is over the limit of {MAX_ROWS:,}. Split the file.")


def _label_names(metadata: Mapping[bytes, bytes] | None) -> dict[str, Sequence[str]]:
    with suppress(LookupError, ValueError, TypeError, AttributeError):
        features = json.loads((metadata or {})[b"huggingface"])["info"]["features"]
        return {column: each["names"] for column, each in features.items() if "names" in each}
    return {}


def with_label_names(rows: list[dict[str, Any]], labels: Mapping[str, Iterable[str]]) -> list[dict[str, Any]]:
    """Hugging Face stores a class label as a number, but only its name says what it means."""
    for column, names in labels.items():
        by_number = dict(enumerate(names))
        for row in rows:
            if isinstance(row.get(column), int):
                row[column] = by_number.get(row[column])
    return rows
