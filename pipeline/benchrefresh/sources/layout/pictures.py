"""Finds a record's pictures, and numbers the marks that stand for them."""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

from benchrefresh.common.pictures import WRITTEN_MARK, Picture, UnreadablePicture, picture_of
from benchrefresh.common.wording import excerpt
from benchrefresh.sources.formats.files import PICTURE_NAME
from benchrefresh.sources.formats.records import BadRecord, Damaged, RawTable
from benchrefresh.sources.layout import fields as layout
from benchrefresh.sources.layout import names
from benchrefresh.sources.layout.option_lists import option_columns

MOST_PICTURES = 100
_NO_PICTURE = ("none", "null", "nan", "n/a", "false", "no", "[]")
_BASE64 = re.compile(r"(?:data:image/\w+;base64,)?([A-Za-z0-9+/]{60})")

Numbered = dict[int, Picture]  # by the number that the source's marks use


class PictureReader:
    def __init__(self, table: RawTable) -> None:
        self._table = table
        self._loaded = lru_cache(maxsize=1024)(self._load)

    def __call__(self, columns: layout.Columns) -> tuple[layout.Columns, Numbered]:
        """The other columns, in which an option that is a picture has become a mark."""
        named = list(filter(_is_for_pictures, columns))
        held = [name for name in columns if _is_held(columns[name]) and not names.NOT_OF_THE_QUESTION.search(name)]
        if not (named or held):
            return columns, {}
        options = (*names.OPTIONS, *option_columns(tuple(columns), usual_only=True))
        given = {
            name: values
            for name in columns
            if (name in named or name in held) and name not in options and (values := _listed(name, columns[name]))
            if str(values[0]) != "0" or "0" in self._by_index  # a flag, unless it names a row
        }
        # A file may name each picture and hold it too.
        whole = {name: values for name, values in given.items() if not all(map(_is_path, values))}
        found: Numbered = {}
        for name, values in (whole or given).items():
            for value in values:
                own = re.search(r"\d+", name) if len(values) == 1 else None
                number = int(own[0]) if own and int(own[0]) not in found else max(found, default=0) + 1
                found[number] = self._picture(value)
        rest = {name: value for name, value in columns.items() if name not in given}
        for name in filter(options.__contains__, held):
            marks = []
            for value in _listed(name, columns[name]):
                found[number := max(found, default=0) + 1] = self._picture(value)
                marks.append(f"<image {number}>")
            rest[name] = marks if isinstance(columns[name], list) else marks[0]
        return rest, found

    def _picture(self, value: Any) -> Picture:
        if isinstance(value, Picture):
            return value
        if isinstance(value, Damaged):
            raise BadRecord(f"a picture {value}")
        if not isinstance(value, str | bytes):
            raise BadRecord("its picture is not a path or a picture. Give the path of its file")
        return self._loaded(self._by_index.get(value, value) if isinstance(value, str) and value.isdecimal() else value)

    @cached_property
    def _by_index(self) -> dict[str, str]:
        """VLMEvalKit writes a picture once, and in later rows the `index` of the row that has it."""
        rows = (record.fields for record in self._table.records)
        return {
            str(row.get("index")): row["image"]
            for row in rows
            if isinstance(row.get("image"), str) and _encoded(row["image"])
        }

    def _load(self, value: str | bytes) -> Picture:
        called = "its picture"
        try:
            if isinstance(value, bytes):
                return picture_of(value)
            if encoded := _encoded(value):
                return picture_of(base64.b64decode(value[encoded.start(1) :] + "=="))
            called = f"its picture {excerpt(value)}"
            if re.match(r"\w+://", value):
                raise UnreadablePicture("is an address, and none is fetched. Download it, and give its path")
            return picture_of(self._table.picture_file(value))
        except UnreadablePicture as problem:
            raise BadRecord(f"{called} {problem}") from None
        except ValueError:
            raise BadRecord(f"{called} is not whole base64. Write it again") from None


@lru_cache(maxsize=1024)
def _is_for_pictures(name: str) -> bool:
    return bool(names.PICTURE.fullmatch(name) or names.FILE_NAME.fullmatch(name))


def _is_held(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, Picture)


def _encoded(text: str) -> re.Match[str] | None:
    return None if PICTURE_NAME.search(text[-6:]) else _BASE64.match(text)


def _is_path(value: Any) -> bool:
    return isinstance(value, str) and not (_encoded(value) or value.isdecimal() or isinstance(value, Damaged))


def _listed(name: str, value: Any) -> list[Any]:
    if isinstance(value, str) and value.startswith(("['", '["')):
        value = re.findall(r"""['"]([^'"]+)['"]""", value)
    values = [
        each.get("path") if isinstance(each, Mapping) else each
        for each in (value if isinstance(value, list) else [value])
    ]
    values = [each.strip() if type(each) is str else each for each in values if not layout.is_blank(each)]
    if names.FILE_NAME.fullmatch(name):  # which may as well name the document that a question came from
        return [each for each in values if PICTURE_NAME.search(str(each))]
    return [each for each in values if isinstance(each, Picture | bytes) or str(each)[:9].lower() not in _NO_PICTURE]


def number_marks(draft: layout.Draft) -> None:
    """Makes the marks in its question and options count its pictures from 1.

    A picture that is marked only elsewhere, as in an explanation, might show the answer, and is left out.
    """
    texts, found = [draft.question, *draft.options], draft.pictures
    if len(found) > MOST_PICTURES:
        raise BadRecord(f"it has {len(found)} pictures, over the limit of {MOST_PICTURES}. Remove some")
    marked = list(_numbers(texts))
    if 0 in marked and 0 not in found:
        found = {number - 1: picture for number, picture in found.items()}
    others = set(_numbers([value for name, value in draft.columns.items() if names.NOT_OF_THE_QUESTION.search(name)]))
    kept = [number for number in sorted(found) if number in marked or number not in others or not marked]
    places = {number: place for place, number in enumerate(kept, 1)}
    if len(kept) == 1 and len(set(_numbers(texts[1:]))) < 2:  # one file holds the pictures of all the marks
        places = dict.fromkeys(marked, 1)
    elif lacking := [number for number in marked if number not in places]:
        raise BadRecord(f"it marks <image {lacking[0]}>, and has no such picture. Add it, or remove the mark")
    numbers = iter(marked)
    written = [WRITTEN_MARK.sub(lambda _: f"<image {places[next(numbers)]}>", text) for text in texts]
    draft.question, *options = (re.sub(r"(<image \d+>)(?:\s*\1)+", r"\1", text) for text in written)
    draft.reword(options)
    draft.pictures = {place: found[number] for place, number in enumerate(kept, 1)}


def _numbers(texts: Sequence[Any]) -> Iterator[int]:
    """A mark with no number is the next one."""
    marks = (mark for text in texts if isinstance(text, str) for mark in WRITTEN_MARK.findall(text))
    return (int(mark or place) for place, mark in enumerate(marks, 1))
