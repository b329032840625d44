"""Which split a file belongs to, and which split gets refreshed."""

import re
from collections.abc import Set
from pathlib import PurePath

from benchrefresh.errors import InputError

DEFAULT_SPLIT = "test"
SHOT_SPLIT = "dev"
_SPLIT = r"(test|dev|val|valid|validation|train|auxiliary_train)"
_SPLIT_IN_STEM = re.compile(rf"(?:(.*?)[_.-])??{_SPLIT}(?:-\d+-of-\d+.*)?", re.IGNORECASE)
_SPLIT_FIRST = re.compile(rf"{_SPLIT}[_. -]?(?:set|data|split|questions|items|\d+)", re.IGNORECASE)


def split_name(name: str) -> str:
    return {"val": "validation", "valid": "validation"}.get(name.lower(), name.lower())


def is_split(name: str) -> bool:
    return bool(re.fullmatch(_SPLIT, name, re.IGNORECASE))


def shot_split(present: Set[str], refreshed: str) -> str | None:
    """MMLU keeps its worked examples in `dev`, and MMLU-Pro in `validation`."""
    return next((split for split in (SHOT_SPLIT, "validation") if split in present and split != refreshed), None)


def split_of(path: PurePath) -> str:
    """From names like `virology_dev.csv` or `dev/virology.csv`. A file that names no split is test data."""
    if match := _SPLIT_IN_STEM.fullmatch(path.stem):
        return split_name(match[2])
    if match := _SPLIT_FIRST.fullmatch(path.stem):
        return split_name(match[1])
    folders = (part for part in reversed(path.parent.parts) if is_split(part))
    return split_name(next(folders, DEFAULT_SPLIT))


def subject_of(stem: str) -> str:
    match = _SPLIT_IN_STEM.fullmatch(stem)
    return (match[1] or "") if match else stem


def choose_split(present: Set[str], chosen: str | None, source: str) -> str:
    if chosen is None and len(present) == 1:
        return next(iter(present))
    split = split_name(chosen or DEFAULT_SPLIT)
    if split not in present:
        raise InputError(
            f"{source}: has no `{split}` split. Set the source's `split` (or --split) to one of: "
            f"{', '.join(sorted(present))}."
        )
    return split
