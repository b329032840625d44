"""Tables with typed columns: Parquet and Arrow files, Hub datasets, and a DataFrame or Dataset in memory."""

import io
import json
import os
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from benchrefresh.common import telemetry
from benchrefresh.common.errors import BenchrefreshError, InputError
from benchrefresh.common.hashing import digest
from benchrefresh.common.pictures import MAX_BYTES, UnreadablePicture, picture_of
from benchrefresh.common.settings.source import SourceSettings
from benchrefresh.sources.formats.archives import Allowance
from benchrefresh.sources.formats.records import (
    DEFAULT_SPLIT,
    Damaged,
    Table,
    choose_split,
    is_split,
    numbered,
    shot_split,
    split_name,
)

if TYPE_CHECKING:
    from datasets import Dataset, DatasetDict
    from pandas import DataFrame

InMemory: TypeAlias = "DataFrame | Dataset | DatasetDict"

MAX_ROWS = 5_000_000
BATCH_ROWS = 256
ANYWHERE = (Path("/"),)  # a table in memory was loaded by its user, with whatever files it names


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
            rows += _rows_of(batch)
    except (pa.ArrowException, OSError, ValueError) as error:
        kind = "Parquet" if is_parquet else "Arrow"
        raise InputError(f"{name}: not a whole {kind} file ({error}). Download or export it again.") from None
    return with_label_names(rows, _label_names(schema.metadata))


def _rows_of(batch: Any, folders: Sequence[Path] = ()) -> list[dict[str, Any]]:
    """With pictures kept on disk, so that only one batch of them is ever in memory."""
    rows: list[dict[str, Any]] = batch.to_pylist()
    for column in (field.name for field in batch.schema if "bytes: " in str(field.type)):
        for row in rows:
            row[column] = _as_picture(row[column], folders)
    return rows


def _as_picture(value: Any, folders: Sequence[Path]) -> Any:
    """`datasets` stores one as its bytes, or as the path of a file. A file outside `folders` is left as its path."""
    if isinstance(value, list):
        return [_as_picture(each, folders) for each in value]
    if not isinstance(value, dict) or "bytes" not in value:
        return value
    content, path = value["bytes"], Path(value.get("path") or "")
    if not content and path.is_file() and any(map(Path(os.path.normpath(path.absolute())).is_relative_to, folders)):
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    try:
        return picture_of(content) if content else value.get("path")
    except UnreadablePicture as problem:
        return Damaged(problem)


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


def is_in_memory(given: object) -> bool:
    return _is_a(given, "pandas", "DataFrame") or any(_is_a(given, "datasets", k) for k in ("Dataset", "DatasetDict"))


def _is_a(given: object, library: str, kind: str) -> bool:
    """Nothing can be of a library that was never imported, and importing it takes a second."""
    return library in sys.modules and isinstance(given, getattr(sys.modules[library], kind))


def tables_of(given: InMemory, name: str = "table") -> list[Table]:
    """One table, or one for each split. `name` stands in for a file's, in messages and in ids."""
    data: Any = given
    if _is_a(data, "pandas", "DataFrame"):
        return [Table(name, name, numbered(_frame_rows(data, name)), DEFAULT_SPLIT, holds_pictures=True)]
    if _is_a(data, "datasets", "Dataset"):
        split = split_name(str(data.split)) if is_split(str(data.split)) else DEFAULT_SPLIT
        return [Table(name, name, numbered(dataset_rows(data, ANYWHERE)), split, holds_pictures=True)]
    return [
        Table(
            f"{name} ({split})",
            f"{name}_{split}",
            numbered(dataset_rows(rows, ANYWHERE)),
            split_name(str(split)),
            holds_pictures=True,
        )
        for split, rows in data.items()
    ]


def dataset_rows(dataset: Any, folders: Sequence[Path]) -> list[dict[str, Any]]:
    labels = {column: feature.names for column, feature in dataset.features.items() if hasattr(feature, "names")}
    batches = dataset.with_format("arrow").iter(BATCH_ROWS)
    return with_label_names([row for batch in batches for row in _rows_of(batch, folders)], labels)


def _frame_rows(frame: Any, name: str) -> list[Any]:
    if any(frame.index.names):  # an index with a name was once a column, such as the id
        frame = frame.reset_index([level for level in frame.index.names if level and level not in frame.columns])
    header = [str(column) for column in frame.columns]
    if repeated := [column for column, count in Counter(header).items() if count > 1]:
        raise InputError(f"{name}: two columns are called `{repeated[0]}`. Rename one.")
    cells = frame.astype(object).where(frame.notna(), None)
    rows = [[_plain(cell) for cell in row] for row in cells.itertuples(index=False, name=None)]
    if header == [str(place) for place in range(len(header))]:  # read with `header=None`
        return rows
    return [dict(zip(header, row, strict=True)) for row in rows]


def _plain(value: Any) -> Any:
    """NumPy's arrays and numbers, and tuples, as JSON would give them."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if _is_a(value, "PIL.Image", "Image"):
        value.save(content := io.BytesIO(), "PNG")
        value = {"bytes": content.getvalue()}
    if isinstance(value, dict) and "bytes" in value:
        return _as_picture(value, ANYWHERE)
    if isinstance(value, dict):
        return {name: _plain(inner) for name, inner in value.items()}
    return [_plain(inner) for inner in value] if isinstance(value, list | tuple) else value


def read_dataset(source: SourceSettings) -> list[Table]:
    """Reads the split to refresh, and the small ones beside it. Training splits can be huge."""
    telemetry.switch_off()
    import datasets

    name = str(source.dataset)
    datasets.disable_progress_bars()
    # A cache of our own, since it lacks the splits that we leave out and other programs would miss them.
    cache = Path(datasets.config.HF_DATASETS_CACHE, "benchrefresh", digest(source.split)[:8])
    try:
        builder = datasets.load_dataset_builder(name, source.config, revision=source.revision, cache_dir=str(cache))
        if files := builder.config.data_files:
            for split in set(files) - set(_needed(files, source)):
                del files[split]
                (builder.info.splits or {}).pop(split, None)
        if builder.name == "csv":  # pandas would read an option "None" as a gap
            builder.config.keep_default_na, builder.config.na_values = False, [""]
        builder.download_and_prepare(verification_mode="no_checks")
        loaded = builder.as_dataset()
    except InputError:
        raise
    except ConnectionError as error:
        raise BenchrefreshError(f"dataset {name}: the Hub cannot be reached ({error}).") from None
    except Exception as error:  # datasets passes on the errors of every format and file system under it
        raise InputError(
            f"dataset {name}: {' '.join(str(error).split())[:500]} "
            "Check `dataset`, `config` and `revision`; a private dataset needs HF_TOKEN."
        ) from None
    from huggingface_hub.constants import HF_HUB_CACHE

    folders = [Path(each).absolute() for each in (cache, HF_HUB_CACHE, name)]
    is_telling = source.config not in (None, "default", "all")
    stem = source.config if is_telling else name.rstrip("/").rpartition("/")[2]
    return [
        Table(
            f"{name} ({split})",
            f"{stem}_{split}",
            numbered(dataset_rows(loaded[split], folders)),
            split_name(split),
            holds_pictures=True,
        )
        for split in _needed(loaded, source)
    ]


def _needed(splits: Collection[str], source: SourceSettings) -> list[str]:
    present = {split_name(str(split)) for split in splits}
    wanted = choose_split(present, source.split, str(source.dataset))
    return [split for split in splits if split_name(str(split)) in (wanted, shot_split(present, wanted), "validation")]
