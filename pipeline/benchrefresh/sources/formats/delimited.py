"""Splits CSV text into rows, and makes records of any grid. Cells stay the text they were."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import NamedTuple

from benchrefresh.common.errors import InputError
from benchrefresh.sources.formats.records import CELLS, IsHeader, RawRecord, column_name

SEPARATORS = ",;\t|"
MAX_CELL_CHARACTERS = 30_000_000  # the largest picture, in base64
SAMPLE_ROWS = 200
_NAME = re.compile(r"[\w .-]{1,40}")
TITLE_ROWS = 20
EVEN_SHARE = 0.9  # with this many rows of one width, a shorter row is more likely a slip than a shorter item


class Row(NamedTuple):
    line: int
    cells: list[str]
    problem: str | None = None


def split_rows(text: str) -> list[Row]:
    """Leaves out blank rows, and the empty cells that spreadsheets add around a table."""
    lines = [line + "\n" for line in text.split("\n")]
    if declared := re.fullmatch(r'"?sep=(.)"?\n', lines[0]):
        separator, lines[0] = declared[1], "\n"
    else:
        separator = max(SEPARATORS, key=lambda each: _regularity(lines, each))
    return without_margin(list(_rows(lines, separator)))


def without_margin(rows: list[Row]) -> list[Row]:
    wide = [row.cells for row in rows if len(row.cells) > 2]
    margin = min((next(place for place, cell in enumerate(cells) if cell.strip()) for cells in wide), default=0)
    return [row._replace(cells=row.cells[margin:]) for row in rows] if margin else rows


def _regularity(lines: list[str], separator: str) -> tuple[int, bool, int]:
    rows = list(islice(_rows(lines, separator), SAMPLE_ROWS))
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    usual = max(widths, key=widths.__getitem__, default=0)
    # Commas in the text of a semicolon file may also split every row, but seldom into equally many cells.
    has_header = any(len(row.cells) == usual and all(map(_NAME.fullmatch, row.cells)) for row in rows[:5])
    even = widths[usual] if usual > 2 or has_header else 0
    return widths.total() + even, separator == "\t" and usual > 2, usual


def _rows(lines: list[str], separator: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    # Typed by hand, as `one, "two, three"`. Elsewhere a leading space is kept, since it can mark the key.
    spaced = separator != "\t" and _is_spaced(lines, separator)
    start = 0
    while start < len(lines):
        rest = (lines[number] for number in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, strict=True, skipinitialspace=spaced)
        first = start
        try:
            for cells in reader:
                while cells and not cells[-1].strip():
                    cells.pop()
                if cells:
                    yield Row(start + 1, cells)
                start = first + reader.line_num
            return
        except csv.Error as error:
            # An open quote swallows the rows after it, so reading starts again on the very next line.
            yield _lone_row(lines[start], start + 1, separator, error)
            start += 1


def _is_spaced(lines: list[str], separator: str) -> bool:
    outside_quotes = re.sub(r'"[^"]*"', "", "".join(line[:5000] for line in lines[:SAMPLE_ROWS]))
    return outside_quotes.count(separator + " ") > 0.95 * outside_quotes.count(separator)


def _lone_row(line: str, number: int, separator: str, error: csv.Error) -> Row:
    if "field limit" in str(error) and len(line) > MAX_CELL_CHARACTERS:
        return Row(number, [], f"a cell is over the limit of {MAX_CELL_CHARACTERS:,} characters. Shorten it")
    cells = line.rstrip().split(separator)
    if separator == "\t" and all(cell.count('"') % 2 == 0 for cell in cells):
        return Row(number, cells)  # plain TSV has no quoting: a cell may open with a quotation
    return Row(number, [], f'its quotes do not pair up ({error}). Write a quote inside a cell as ""')


def header_place(rows: list[Row], is_header: IsHeader) -> int | None:
    widest = 0
    for place, row in enumerate(rows[:TITLE_ROWS]):
        # Below rows of data, one whose options happen to be "Stem" and "Key" is data too.
        if _filled(row) > widest and is_header(row.cells):
            return place
        if _filled(row) > 3 and len(row.cells[-1].strip()) == 1:
            widest = max(widest, _filled(row))
    return None


def grid_records(rows: list[Row], is_header: IsHeader, name: str, unit: str, notes: list[str]) -> list[RawRecord]:
    start = header_place(rows, is_header)
    if start is None:
        return _headerless_records(rows, name, unit, notes)
    header = [cell.strip() for cell in rows[start].cells]
    if repeated := [cell for cell, count in Counter(header).items() if column_name(cell) and count > 1]:
        raise InputError(f"{name}, {unit} {rows[start].line}: two columns are called `{repeated[0]}`. Rename one.")
    records = []
    for number, row in enumerate(row for row in rows[start + 1 :] if row.cells != rows[start].cells):
        problem = row.problem
        if len(row.cells) > len(header) and unit == "line":  # in a sheet, that is a remark beside the table
            problem = f"it has {len(row.cells)} cells for {len(header)} columns. Quote text that holds the separator"
        cells = row.cells + [""] * (len(header) - len(row.cells))
        fields = dict(zip(header, cells, strict=False))
        if len(cells) > len(fields):  # kept, so that text under no name can be reported as not used
            unnamed = [cell for name, cell in zip_longest(header, cells) if not name and cell.strip()]
            fields[""] = "\n".join(unnamed)
        records.append(RawRecord(number, f"{unit} {row.line}", fields, problem))
    return records


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


def _headerless_records(rows: list[Row], name: str, unit: str, notes: list[str]) -> list[RawRecord]:
    widths = Counter(len(row.cells) for row in rows)
    usual = max(widths, key=lambda width: (widths[width], width), default=0)
    # A title fills a cell or two. A row that reaches the key's column is a record, however little it holds.
    titles = (row.problem or _filled(row) > 2 or len(row.cells) >= usual > 1 for row in rows[:TITLE_ROWS])
    rows = rows[next((place for place, is_record in enumerate(titles) if is_record), 0) :]
    if _is_unknown_header(rows):
        notes.append(
            f"{name}: {unit} {rows[0].line} was taken for a header. Its names are not known, so the columns were "
            "read by place. If that is wrong, set the source's `columns` (or --column)."
        )
        rows = rows[1:]
    records = []
    for number, row in enumerate(rows):
        doubt = None
        if len(row.cells) > usual or (len(row.cells) < usual and widths[usual] >= EVEN_SHARE * len(rows)):
            cause = "is a separator unquoted" if len(row.cells) > usual else "is an option or the key missing"
            doubt = f"{unit} {row.line} has {len(row.cells)} cells where most have {usual}; {cause}?"
        records.append(RawRecord(number, f"{unit} {row.line}", {CELLS: row.cells}, row.problem, doubt))
    return records


def _is_unknown_header(rows: list[Row]) -> bool:
    """Short names, with a word where every later row has a key of one character."""
    if len(rows) < 2 or len(cells := rows[0].cells) < 4:
        return False
    numbers = [cell for cell in cells if cell]
    if len(numbers) > 3 and numbers == [str(place) for place in range(len(numbers))]:
        return True  # pandas numbers the columns of a table that had no header
    is_named = all(len(cell.split()) <= 3 and "?" not in cell for cell in cells)
    is_word = len(cells[-1].strip()) > 1 and cells[-1].replace(" ", "").isalpha()
    return is_named and is_word and all(len(row.cells[-1].strip()) == 1 for row in rows[1:TITLE_ROWS] if row.cells)
