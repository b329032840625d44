"""Finds the data files under a path, also inside archives, and reads each format into tables."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path, PurePath
from typing import NamedTuple, Self

from benchrefresh.common.errors import InputError
from benchrefresh.common.files import FORMULA_STARTS
from benchrefresh.common.pictures import MAX_BYTES, UnreadablePicture
from benchrefresh.common.text import decode, read_bytes
from benchrefresh.sources.formats.archives import Allowance, decompress, untar, unzip
from benchrefresh.sources.formats.delimited import Row, grid_records, split_rows
from benchrefresh.sources.formats.frames import arrow_rows
from benchrefresh.sources.formats.json_files import json_parts
from benchrefresh.sources.formats.records import (
    CELLS,
    IsHeader,
    RawRecord,
    RawTable,
    is_split,
    numbered,
    split_name,
    split_of,
)
from benchrefresh.sources.formats.workbook import read_sheets, visible_sheets

TEXT_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json")
PACKED_SUFFIXES = (".zip", ".tar", ".tgz", ".gz", ".zst")
SUFFIXES = (*TEXT_SUFFIXES, ".parquet", ".arrow", ".xlsx", ".xlsm", ".eval", *PACKED_SUFFIXES)
# Read only when named: in a folder these are nearly always notes.
NAMED_ONLY_SUFFIXES = (".txt", ".tab", "")
# Never passed over in silence, since they are likely to hold items.
UNREADABLE_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers")
# Files that travel with a dataset or a log but hold no records.
COMPANIONS = re.compile(
    r"(readme|licen[cs]e)\b.*|(dataset_infos?|dataset_dict|state|manifest|eval-set|logs|listing)\.json|~\$.*",
    re.IGNORECASE,
)
PICTURE_NAME = re.compile(r"\.(?:png|jpe?g|webp|gif|bmp|tiff?)$", re.IGNORECASE)
PICTURE_FOLDERS = ("", "images")  # where a path that a record gives may start, beside its file
LABEL_FILES = ("{}-labels.lst", "{}_labels.lst", "{}-labels.txt", "{}_labels.txt", "{}.labels")  # a key on each line
_SAYS_LITTLE = re.compile(
    r"(?i)(?:test|val|valid|validation|dev|train|(?:meta)?data|items|questions|all)(?:-\d.*)?(?:\.\w+)*"
)
HELM_RUN = "scenario_state.json"
RELEASE_SIGNS = ("full.parquet", "panel.lock.yaml")
RELEASE_ITEMS = ("full.parquet", "validation.parquet")  # its other tables repeat these items, or are about them
MAX_ARCHIVE_DEPTH = 3
MAX_UPLOAD_BYTES = 200_000_000
SET_ENCODING = "If its letters are wrong, set `encoding` (or --encoding), such as cp1250, gb18030 or mac_roman."


class DataFile(NamedTuple):
    name: str  # for messages
    path: PurePath  # from the source's own name down, through any archives
    content: bytes
    sibling: Callable[[str], bytes | None]  # the content of a file beside it; a leading * stands for any start
    picture_file: Callable[[str], bytes]

    @property
    def folder_name(self) -> str:
        return Path(self.name).absolute().parent.name


def data_files(path: Path) -> list[Path]:
    if not path.is_dir():
        if not path.exists():
            raise InputError(f"{path}: no such file or folder. Check the path.")
        # lm-evaluation-harness spreads one run over a results file and a samples file for each task.
        run = re.fullmatch(r"(?!samples_).+_(\d{4}-\d\d-\d\dT[\d.-]+)\.json", path.name)
        return [path, *(sorted(path.parent.glob(f"samples_*_{run[1]}.jsonl")) if run else ())]
    return [path / file for file in _with_data((file.relative_to(path) for file in _walk(path)), str(path))]


def source_files(path: Path) -> list[Path]:
    """Every file that reading a source may open: its data files, and the labels and pictures beside them."""
    files = data_files(path)
    labels = [
        each for file in files for form in LABEL_FILES if (each := file.with_name(form.format(file.stem))).is_file()
    ]
    if not any(map(_may_name_pictures, files)):
        return files + labels
    beside = _walk(path if path.is_dir() else path.parent)
    # A project's own copies are named by their hashes.
    return files + labels + sorted(each for each in beside if PICTURE_NAME.search(each.name) and len(each.stem) != 64)


def _may_name_pictures(file: Path) -> bool:
    if file.suffix.lower() not in TEXT_SUFFIXES:
        return file.suffix.lower() not in PACKED_SUFFIXES
    content = read_bytes(file).replace(b"\0", b"")
    return bool(re.search(rb"\.(?i:png|jpe?g|webp|gif|bmp|tif)", content))


def _walk(folder: Path) -> Iterator[Path]:
    """Follows links to folders, each once, so that no record is left out unseen."""
    seen = set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders.sort()
        yield from (Path(parent, name) for name in names)


def _with_data(files: Iterable[PurePath], holder: str) -> list[PurePath]:
    present = set(files)
    releases = {
        file.parent for file in present if file.name == RELEASE_SIGNS[0] and file.with_name(RELEASE_SIGNS[1]) in present
    }
    found = [
        file
        for file in present
        if (releases.isdisjoint(file.parents) or (file.parent in releases and file.name in RELEASE_ITEMS))
        and file.suffix.lower() in SUFFIXES + UNREADABLE_SUFFIXES
        and not COMPANIONS.fullmatch(file.name)
        and not any(part.startswith((".", "__MACOSX")) for part in file.parts)
    ]
    helm_runs = {file.parent for file in found if file.name == HELM_RUN}
    found = [file for file in found if file.name == HELM_RUN or file.parent not in helm_runs or file.suffix != ".json"]
    if not found:
        raise InputError(f"{holder}: holds no data file. Expected files ending in {', '.join(SUFFIXES)}.")
    return sorted(found, key=lambda file: file.parts)


def opened_files(path: Path) -> Iterator[DataFile]:
    for file in data_files(path):
        content = read_bytes(file)
        inner = PurePath(path.absolute().name, file.relative_to(path)) if path.is_dir() else PurePath(file.name)
        yield from _unpacked(
            DataFile(str(file), inner, content, partial(_sibling_on_disk, file), partial(_picture_on_disk, path, file)),
            Allowance(str(file), len(content)),
            0,
        )


def _sibling_on_disk(file: Path, name: str) -> bytes | None:
    found = sorted(file.parent.glob(name)) if name.startswith("*") else [file.with_name(name)]
    return next((read_bytes(each) for each in found if each != file and each.is_file()), None)


def _sibling_in_archive(members: Mapping[PurePath, bytes], file: PurePath, name: str) -> bytes | None:
    if not name.startswith("*"):
        return members.get(file.with_name(name))
    return next(
        (members[each] for each in members if each != file and each.parent == file.parent and each.match(name)), None
    )


def _picture_on_disk(source: Path, file: Path, name: str) -> bytes:
    folder = source if source.is_dir() else source.parent
    # In the Hub's cache every file is a link into one folder.
    inside = (folder.resolve(), file.resolve().parent)
    name = name.replace("\\", "/")
    try:
        for start in (*(file.parent / each for each in PICTURE_FOLDERS), folder):
            if (path := start / name).is_file():
                if not any(map(path.resolve().is_relative_to, inside)):
                    raise UnreadablePicture("lies outside the source's folder. Move it inside")
                with path.open("rb") as picture:
                    return picture.read(MAX_BYTES + 1)
    except OSError as error:
        raise UnreadablePicture(f"cannot be read ({error.strerror}). Check its path") from None
    raise UnreadablePicture(f"is not in {file.parent}. Put it there, or correct its path")


def _picture_in_archive(members: Mapping[PurePath, bytes], file: PurePath, name: str) -> bytes:
    for start in (*(file.parent / each for each in PICTURE_FOLDERS), PurePath()):
        if (path := PurePath(os.path.normpath(start / name.replace("\\", "/")))) in members:
            return members[path]
    raise UnreadablePicture("is not in the archive. Put it there, or correct its path")


def _unpacked(file: DataFile, allowance: Allowance, depth: int) -> Iterator[DataFile]:
    suffix = file.path.suffix.lower()
    if suffix not in PACKED_SUFFIXES:
        yield file
        return
    if depth == MAX_ARCHIVE_DEPTH:
        raise InputError(f"{file.name}: archives are nested over the limit of {MAX_ARCHIVE_DEPTH}. Unpack it.")
    if suffix not in (".zip", ".tar"):
        inner = file.path.with_suffix(".tar" if suffix == ".tgz" else "")
        content = decompress(file.content, file.name, allowance)
        yield from _unpacked(file._replace(path=inner, content=content), allowance, depth + 1)
        return
    unpack = unzip if suffix == ".zip" else untar
    members = {PurePath(name): content for name, content in unpack(file.content, file.name, allowance).items()}
    for member in _with_data(members, file.name):
        sibling = partial(_sibling_in_archive, members, member)
        inside = DataFile(
            f"{file.name}/{member}",
            file.path.with_suffix("") / member,
            members[member],
            sibling,
            partial(_picture_in_archive, members, member),
        )
        yield from _unpacked(inside, allowance, depth + 1)


def read_tables(file: DataFile, is_header: IsHeader, encoding: str | None = None) -> list[RawTable]:
    """One table for most files; one for each sheet of a workbook, or each list of a JSON object."""
    suffix = file.path.suffix.lower()
    if suffix not in SUFFIXES + NAMED_ONLY_SUFFIXES or file.content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(
            f"{file.name}: cannot read this kind of file. Save it as CSV, xlsx (with no password), JSONL or Parquet."
        )
    notes: list[str] = []
    guess = None
    if suffix in (".parquet", ".arrow") or file.content.startswith(b"PAR1"):
        parts = {"": numbered(arrow_rows(file.content, file.name, is_parquet=suffix != ".arrow"))}
    elif suffix in (".xlsx", ".xlsm") or file.content.startswith(b"PK\x03\x04"):
        sheets = read_sheets(file.content, file.name, is_header, notes)
        parts = {title: grid_records(rows, is_header, file.name, "row", notes) for title, rows in sheets.items()}
    else:
        text, guessed, caution = decode(file.content, file.name, encoding)
        if caution:
            notes.append(f"{caution} {SET_ENCODING}" if guessed else caution)
            guess = (
                guessed and f"{caution} If that is right, set the source's `encoding: {guessed}`; if not, name another."
            )
        if "json" in suffix or re.match(r'\s*(?:\[\s*)?\{\s*"', text):
            parts = json_parts(text, file.name, is_header)
        else:
            parts = {"": grid_records(split_rows(text), is_header, file.name, "line", notes)}
    tables: list[RawTable] = []
    for part, records in parts.items():
        table = RawTable(file.name, file.path.stem, records, split_of(file.path), [] if tables else notes)
        table.picture_file, table.guess = file.picture_file, guess
        if len(parts) == 1:
            table.records = _with_labels(records, file)
        else:
            table.name, table.stem = f"{file.name} ({part})", f"{file.path.stem}_{part}"
            table.split = split_name(part) if is_split(part) else table.split
        tables.append(table)
    return tables


def _with_labels(records: list[RawRecord], file: DataFile) -> list[RawRecord]:
    """PIQA and its kin keep their keys in a file of their own."""
    for name in (form.format(file.path.stem) for form in LABEL_FILES):
        if (content := file.sibling(name)) is not None:
            labels = decode(content, name).text.strip().split("\n")
            if len(labels) != len(records):
                raise InputError(
                    f"{file.name}: has {len(records):,} records, but {name} beside it has {len(labels):,} keys. Give "
                    "it a line for each record, or remove it."
                )
            return [_keyed(record, key) for record, key in zip(records, labels, strict=True)]
    return records


def _keyed(record: RawRecord, key: str) -> RawRecord:
    cells = record.fields.get(CELLS)
    return record._replace(fields={CELLS: [*cells, key]} if cells else {"label": key, **record.fields})


class UploadedTable(NamedTuple):
    """A file that someone hands in: a filled review sheet, or a table of labels."""

    name: str
    sheets: dict[str, list[Row]]  # by what a message puts before a row's number
    notes: list[str]
    may_lose_characters: bool = False  # as text may, which was or has been in a narrow encoding

    @classmethod
    def read(cls, path: Path, encoding: str | None = None) -> Self:
        content, name = read_bytes(path, MAX_UPLOAD_BYTES), str(path)
        notes: list[str] = []
        if content.startswith(b"PK\x03\x04"):
            sheets = visible_sheets(content, name, notes)
            return cls(name, {f"{title} row": rows for title, rows in sheets.items()}, notes)
        if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
            raise InputError(f"{path}: not a whole .xlsx workbook. Save it as .xlsx or .csv.")
        text, guessed, caution = decode(content, name, encoding)
        if guessed:  # what people write in it may be published
            raise InputError(
                f"{caution} If that is right, add --encoding {guessed}. If not, name the file's encoding, or save it "
                "as UTF-8 or .xlsx."
            )
        rows = [row._replace(cells=list(map(_unguarded, row.cells))) for row in split_rows(text)]
        return cls(name, {"line": rows}, [caution] if caution else [], True)

    def has_header(self, is_header: IsHeader) -> bool:
        return any(is_header(_names(row)) for rows in self.sheets.values() for row in rows)

    def records(self, is_header: IsHeader, check: Callable[[list[str], str], object]) -> Iterator[RawRecord]:
        """Each row under the last header above it, which `check` is shown with its place. `doubt` marks a wider row."""
        for unit, rows in self.sheets.items():
            header: list[str] = []
            for row in rows:
                where = f"{unit} {row.line}"
                if is_header(names := _names(row)):
                    check(header := names, f"{self.name}, {where}")
                elif header:
                    fields = dict(zip(header, row.cells + [""] * len(header), strict=False))
                    doubt = "it has more cells than the header. Quote text that holds the separator"
                    yield RawRecord(row.line, where, fields, row.problem, doubt if row.cells[len(header) :] else None)


def _names(row: Row) -> list[str]:
    """Its cells as column names, however they are spelt."""
    return ["_".join(re.findall(r"[a-z0-9]+", cell[:100].lower())) for cell in row.cells]


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell


def telling_name(path: str) -> str:
    """A source's own name, after its folders' where it says as little as `test` does: "mmlu/test"."""
    parts = [part for part in PurePath(path).parts if part not in ("/", "..", "~")]
    parts = parts[2:] if parts[:2] == ["data", "source"] and parts[2:] else parts
    telling = (place for place, part in enumerate(parts) if not _SAYS_LITTLE.fullmatch(part))
    return "/".join(parts[max(telling, default=len(parts) - 1) :]) or path
