"""Tables with typed columns: Parquet and Arrow files, Hub datasets, and a DataFrame or Dataset in memory."""

import io
import json
import os
import sys
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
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
    RawRecord,
    RawTable,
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

    try:
        if is_parquet:
            file = pq.ParquetFile(pa.BufferReader(content))
            count, schema = file.metadata.num_rows, file.schema_arrow
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            Allowance(name, len(content)).spend(sum(group.total_byte_size for group in groups))
            batches = file.iter_batches(BATCH_ROWS, use_threads=False)
        else:
            table = (pa.ipc.open_file if content.startswith(b"ARROW1") else pa.ipc.open_stream)(content).read_all()
            count, schema, batches = table.num_rows, table.schema, table.to_batches(BATCH_ROWS)
        if count > MAX_ROWS:
            raise InputError(f"{name}: {count:,} rows is over the limit of {MAX_ROWS:,}. Split the file.")
        rows, allowance, labels = [], Allowance(name, len(content)), _label_names(schema)
        for batch in batches:
            allowance.spend(batch.nbytes)
            rows += _rows_of(batch, labels, ())
    except (pa.ArrowException, OSError, ValueError) as error:
        kind = "Parquet" if is_parquet else "Arrow"
        raise InputError(f"{name}: not a whole {kind} file ({error}). Download or export it again.") from None
    return rows


def _label_names(schema: Any) -> dict[str, dict[int, str]]:
    """By column. Hugging Face stores a class label as a number, but only its name says what it means."""
    with suppress(LookupError, ValueError, TypeError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {column: dict(enumerate(each["names"])) for column, each in features.items() if "names" in each}
    return {}


def _rows_of(batch: Any, labels: Mapping[str, Mapping[int, str]], folders: Sequence[Path]) -> list[dict[str, Any]]:
    """With pictures kept on disk, so that only one batch of them is ever in memory."""
    rows: list[dict[str, Any]] = batch.to_pylist()
    pictured = [field.name for field in batch.schema if "bytes: " in str(field.type)]
    for row in rows:
        row |= {column: _as_picture(row[column], folders) for column in pictured}
        row |= {column: labels[column].get(row[column]) for column in labels if isinstance(row.get(column), int)}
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


def is_in_memory(given: object) -> bool:
    return _is_a(given, "pandas", "DataFrame") or any(_is_a(given, "datasets", k) for k in ("Dataset", "DatasetDict"))


def _is_a(given: object, library: str, kind: str) -> bool:
    """Nothing can be of a library that was never imported, and importing it takes a second."""
    return library in sys.modules and isinstance(given, getattr(sys.modules[library], kind))


def tables_of(given: Any, name: str) -> list[RawTable]:
    """Of what `is_in_memory`: one table, or one for each split. `name` stands in for a file's."""
    if _is_a(given, "pandas", "DataFrame"):
        return [RawTable(name, name, numbered(_frame_rows(given, name)))]
    if _is_a(given, "datasets", "Dataset"):
        split = split_name(str(given.split)) if is_split(str(given.split)) else DEFAULT_SPLIT
        return [RawTable(name, name, _dataset_records(given, ANYWHERE), split)]
    return _split_tables(given, name, name, ANYWHERE)


def _split_tables(splits: Mapping[Any, Any], name: str, stem: str, folders: Sequence[Path]) -> list[RawTable]:
    return [
        RawTable(f"{name} ({split})", f"{stem}_{split}", _dataset_records(dataset, folders), split_name(str(split)))
        for split, dataset in splits.items()
    ]


def _dataset_records(dataset: Any, folders: Sequence[Path]) -> list[RawRecord]:
    labels, batches = _label_names(dataset.features.arrow_schema), dataset.with_format("arrow").iter(BATCH_ROWS)
    return numbered(row for batch in batches for row in _rows_of(batch, labels, folders))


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


def read_dataset(source: SourceSettings) -> list[RawTable]:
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
    return _split_tables({split: loaded[split] for split in _needed(loaded, source)}, name, str(stem), folders)


def _needed(splits: Collection[str], source: SourceSettings) -> list[str]:
    present = {split_name(str(split)) for split in splits}
    wanted = choose_split(present, source.split, str(source.dataset))
    return [split for split in splits if split_name(str(split)) in (wanted, shot_split(present, wanted), "validation")]
