"""Reads an xlsx workbook's cells as the text that they show. What a spreadsheet has rewritten is not guessed at."""

import io
import re
import warnings
from datetime import date, time, timedelta
from decimal import ROUND_HALF_UP, Decimal
from itertools import groupby
from typing import Any

from benchrefresh.common.errors import InputError
from benchrefresh.sources.formats.archives import Allowance, unzip
from benchrefresh.sources.formats.delimited import Row, header_place, without_margin
from benchrefresh.sources.formats.records import Damaged, IsHeader, Shown

MAX_CELLS = 20_000_000
RETYPE = "Format the column as Text and type it again"
ORDINAL_ENDINGS = ("st", "nd", "rd", "th", "er", "ère", "ème")  # word processors raise these by themselves
_SCRIPTS = {
    "superscript": ("^", str.maketrans("0123456789+-−–()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁽⁾")),
    "subscript": ("_", str.maketrans("0123456789+-−–()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₍₎")),
}
_PLAIN_FORMAT = re.compile(
    r"(?P<before>[$€£¥]?)(?P<group>#,##)?(?P<zeros>0+)(?:\.(?P<places>0+))?(?P<after>%| ?[$€£¥]|)"
)


def read_sheets(content: bytes, name: str, is_header: IsHeader, notes: list[str]) -> dict[str, list[Row]]:
    """The sheets that hold a table, by title."""
    sheets = {title: rows for title, rows in visible_sheets(content, name, notes).items() if rows}
    tables = {
        title: rows
        for title, rows in sheets.items()
        if header_place(rows, is_header) is not None or any(len(row.cells) > 3 for row in rows)
    } or sheets
    notes += [f"{name}: sheet `{title}` holds no table, and was left out." for title in sheets if title not in tables]
    return tables


def visible_sheets(content: bytes, name: str, notes: list[str]) -> dict[str, list[Row]]:
    """By title. Typed text is a plain `str`; any other cell is `Shown` or `Damaged`."""
    parts = unzip(content, name, Allowance(name, len(content)))  # openpyxl itself would unpack anything
    has_raised_text = any(b"vertAlign" in part for path, part in parts.items() if "styles" not in path)
    try:
        with warnings.catch_warnings(action="ignore"):
            return _sheets(content, name, notes, has_raised_text)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on the errors of zipfile, of XML parsers and of its own checks
        raise InputError(f"{name}: not a whole xlsx workbook ({error}). Save it again.") from None


def _sheets(content: bytes, name: str, notes: list[str], has_raised_text: bool) -> dict[str, list[Row]]:
    from openpyxl import load_workbook

    sheets = {}
    # openpyxl's quick, read-only mode drops the formatting inside a cell.
    for sheet in load_workbook(
        io.BytesIO(content), read_only=not has_raised_text, rich_text=has_raised_text
    ).worksheets:
        if sheet.sheet_state != "visible":
            notes.append(f"{name}: sheet `{sheet.title}` is hidden, and was left out.")
            continue
        cells = _cells(sheet, name)
        results = cells
        if any(cell.data_type == "f" for row in cells for cell in row):
            results = _cells(load_workbook(io.BytesIO(content), not has_raised_text, data_only=True)[sheet.title], name)
        rows = []
        for line, pair in enumerate(zip(cells, results, strict=True), 1):
            texts = [_shown(cell, result) for cell, result in zip(*pair, strict=True)]
            while texts and not texts[-1].strip():
                texts.pop()
            if texts:
                rows.append(Row(line, texts))
        sheets[sheet.title] = without_margin(rows)
    return sheets


def _cells(sheet: Any, name: str) -> list[tuple[Any, ...]]:
    if sheet.parent.read_only:
        sheet.reset_dimensions()  # some programs state them wrongly
    rows, count = [], 0
    for row in sheet.iter_rows():
        rows.append(row)
        if (count := count + len(row) + 1) > MAX_CELLS:
            raise InputError(f"{name}: a sheet has more cells than the limit of {MAX_CELLS:,}. Save it as CSV.")
    return rows


def _shown(cell: Any, result: Any) -> str:
    if cell.value is None:
        return ""
    if isinstance(cell.value, list):
        return _unescaped(_with_raised_text(cell.value))
    text = _displayed(cell, result)
    is_typed = isinstance(cell.value, str) and cell.data_type not in ("f", "e")
    return text if is_typed or isinstance(text, Damaged) else Shown(text)


def _with_raised_text(runs: list[Any]) -> str:
    """Text is all that an item has, so 10 with a raised 2 becomes 10², or 10^{n} where Unicode lacks the sign."""
    text = ""
    for position, alike in groupby(runs, lambda run: None if isinstance(run, str) else run.font.vertAlign):
        run = "".join(each if isinstance(each, str) else each.text or "" for each in alike)
        core = run.strip()
        is_ordinal = text[-1:].isdecimal() and core in ORDINAL_ENDINGS
        if position in _SCRIPTS and re.search(r"[\w+−-]", core) and not is_ordinal:
            mark, signs = _SCRIPTS[position]
            run = run.replace(
                core, core.translate(signs) if set(map(ord, core)) <= signs.keys() else f"{mark}{{{core}}}"
            )
        text += run
    return text


def _unescaped(text: str) -> str:
    return re.sub(r"_x(00[01][0-9A-F])_", lambda match: chr(int(match[1], 16)), text)


def _displayed(cell: Any, result: Any) -> str:
    if cell.data_type == "f":
        formula = str(getattr(cell.value, "text", cell.value))
        if not re.search("[A-Za-z]", formula):
            return formula  # an option such as =1+1, which was never meant to be worked out
        if result.value is None and result.data_type != "str":
            return Damaged(f"is a formula with no stored result (cell {cell.coordinate}). Paste it as a value")
    value = result.value
    if value is None:
        return ""
    if result.data_type == "e" and value != "#N/A":
        return Damaged(f"is the spreadsheet error {value} (cell {cell.coordinate}). {RETYPE}")
    if isinstance(value, str):
        return _unescaped(value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, date | time | timedelta):
        if isinstance(value, date) and result.number_format.lower().replace("\\", "") == "yyyy-mm-dd":
            return value.isoformat()[:10]
        return Damaged(f"was turned into a date or time by the spreadsheet (cell {cell.coordinate}). {RETYPE}")
    return _number(value, result.number_format) or Damaged(
        f"is a number shown in the format `{result.number_format}` (cell {cell.coordinate}). {RETYPE}"
    )


def _number(value: float, number_format: str) -> str | None:
    if number_format in ("General", "@"):
        return str(value) if isinstance(value, int) else f"{value:.15g}"
    match = _PLAIN_FORMAT.fullmatch(re.sub(r'_.|["\\]', "", number_format.partition(";")[0]))
    if not match or abs(value) >= 1e15:
        return None
    places = len(match["places"] or "")
    size = abs(Decimal(str(value))) * (100 if match["after"] == "%" else 1)
    digits = format(size.quantize(Decimal(10) ** -places, ROUND_HALF_UP), ",f" if match["group"] else "f")
    digits = digits.zfill(len(match["zeros"]) + places + bool(places))
    return f"{'-' if value < 0 else ''}{match['before']}{digits}{match['after']}"
