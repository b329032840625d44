"""A file that someone hands in, as rows of cells: a filled review sheet, or a table of labels."""

import re
from pathlib import Path
from typing import NamedTuple, Self

from benchrefresh.common.errors import InputError
from benchrefresh.common.files import FORMULA_STARTS
from benchrefresh.common.text import decode, read_bytes
from benchrefresh.sources.formats.delimited import split_rows
from benchrefresh.sources.formats.workbook import visible_sheets

MAX_SHEET_BYTES = 200_000_000


class SheetRow(NamedTuple):
    where: str
    cells: list[str]
    problem: str | None = None

    @property
    def names(self) -> list[str]:
        """Its cells as column names, however they are spelt."""
        return ["_".join(re.findall(r"[a-z0-9]+", cell[:100].lower())) for cell in self.cells]


class UploadedTable(NamedTuple):
    name: str
    tables: list[list[SheetRow]]
    notes: list[str]
    may_lose_characters: bool = False  # as text may, which was or has been in a narrow encoding

    @classmethod
    def read(cls, path: Path, encoding: str | None = None) -> Self:
        content = read_bytes(path, MAX_SHEET_BYTES)
        notes: list[str] = []
        if content.startswith(b"PK\x03\x04"):
            sheets = visible_sheets(content, str(path), notes).items()
            tables = [[SheetRow(f"{title} row {row.line}", row.cells) for row in rows] for title, rows in sheets]
            return cls(str(path), tables, notes)
        if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
            raise InputError(f"{path}: not a whole .xlsx workbook. Save it as .xlsx or .csv.")
        read = decode(content, str(path), encoding)
        if read.guessed_encoding:  # what people write in it may be published
            raise InputError(
                f"{read.caution} If that is right, add --encoding {read.guessed_encoding}. If not, name the file's "
                "encoding, or save it as UTF-8 or .xlsx."
            )
        rows = [
            SheetRow(f"line {row.line}", list(map(_unguarded, row.cells)), row.problem) for row in split_rows(read.text)
        ]
        return cls(str(path), [rows], [read.caution] if read.caution else [], True)


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell
