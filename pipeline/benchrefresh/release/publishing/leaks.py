"""The last net: searches what is about to be published for the questions of held-out items."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import Item
from benchrefresh.release.folder import Stored, opened, stored_bytes
from benchrefresh.sources.identity import words

WINDOW = 16  # words
FEWEST_LETTERS = 12  # a shorter question turns up by chance

_PICTURE = re.compile(rb"base64,[\w+/=]+")

Window = tuple[str, ...]


def refuse_private_text(files: Mapping[str, Stored], private: Sequence[Item], public: Iterable[Item]) -> None:
    """Words that `public` items have too, such as a shared passage or a stock question, are no secret."""
    wanted = {window: item for item in private for window in _windows(item.question)}
    for window in set(_found(wanted, (text for item in public for text in (item.question, *item.texts)))):
        del wanted[window]
    for name, content in files.items() if wanted else ():
        if window := next(_found(wanted, _texts(name, content)), ()):
            raise InputError(
                f"{name} holds the question of {wanted[window].source_id}, which is held out, so nothing was "
                "published. Take it out and run again, or make it public with `benchrefresh reveal`."
            )


def _windows(question: str) -> Iterator[Window]:
    """Its start and its end. Shorter phrases would be found by chance."""
    found = words(question)
    if len("".join(found)) >= FEWEST_LETTERS:
        yield from {tuple(found[:WINDOW]), tuple(found[-WINDOW:])}


def _found(windows: Iterable[Window], texts: Iterable[str]) -> Iterator[Window]:
    by_start = defaultdict(list)
    for window in windows:
        by_start[window[:2]].append(window)
    for found in map(words, texts):
        for place, start in enumerate(pairwise(found)):
            yield from (each for each in by_start.get(start, ()) if tuple(found[place : place + len(each)]) == each)


def _texts(name: str, content: Stored) -> Iterator[str]:
    if not name.endswith(".parquet"):
        yield _PICTURE.sub(b"", stored_bytes(content)).decode(errors="replace").replace("\\n", " ")
        return
    with opened(content) as file:
        table = pq.ParquetFile(file)
        columns = [each.name for each in table.schema_arrow if "binary" not in str(each.type)]
        yield from (text for column in table.read(columns).columns for text in _strings(column.combine_chunks()))


def _strings(column: pa.Array) -> Iterator[str]:
    if pa.types.is_list(column.type):
        yield from _strings(column.flatten())
    elif pa.types.is_struct(column.type):
        yield from (text for part in column.flatten() for text in _strings(part))
    elif pa.types.is_string(column.type):
        yield from pc.unique(column.drop_null()).to_pylist()
