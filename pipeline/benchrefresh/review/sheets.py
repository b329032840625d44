"""Writes a review sheet, and reads a filled-in one, however it was saved, sorted or trimmed."""

import io
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from benchrefresh.common.errors import InputError
from benchrefresh.common.files import write_bytes, write_csv
from benchrefresh.common.hashing import digest
from benchrefresh.common.pictures import LONGEST_SIDE, Picture
from benchrefresh.common.wording import excerpt
from benchrefresh.panel.project import TASKS
from benchrefresh.review.form import FIELDS, PROBLEMS, BadAnswer, read_form
from benchrefresh.review.responses import Response, Slot, person
from benchrefresh.review.tasks import Task
from benchrefresh.sources.formats.files import UploadedTable
from benchrefresh.sources.formats.records import Damaged, Shown

# Ids start with a letter, so that no spreadsheet takes one for a number.
REVIEW_PREFIX, ADJUDICATION_PREFIX = "r-", "j-"
# The evidence comes last, and is folded away in a workbook, so that reviewers answer before they see the key.
COLUMNS = ("task", "subject", "question", "pictures", "options", *FIELDS, "reviewer", "evidence")
WIDTHS = dict(zip(COLUMNS, (8, 16, 60, 65, 44, 10, 18, 26, 22, 14, 26, 12, 50), strict=True))
LONGEST_CELL = 32_767
LINE_HEIGHT, TALLEST_ROW = 15, 409  # points
PICTURE_BOX = 440, 520  # pixels, of which a point has 4/3 and a character of a column's width 7
CAPTION_SHARE = 1 / 30  # of the width
EMU = 9525  # a drawing's units in a pixel
PROBLEMS_SHOWN = 20
NEW_TEXT = ("new_question", "new_options")


def write_sheet(path: Path, tasks: Sequence[Task], guidelines: str, reviewer: str, adjudication: bool) -> None:
    prefix = ADJUDICATION_PREFIX if adjudication else REVIEW_PREFIX
    is_text = path.suffix.lower() == ".csv"
    columns = [name for name in COLUMNS if name != "pictures" or any(task.basis.pictures for task in tasks)]
    # Options share one cell and start with their letters, so `1/2` never becomes a date nor `=1+1` a formula.
    cells = [
        {"task": prefix + task.id, "subject": task.shown_subject, "question": task.shown_question}
        | {"pictures": "\n".join(str(each.path) for each in task.basis.pictures if is_text)}
        | {"options": options_cell(task), "reviewer": reviewer, "evidence": task.evidence}
        for task in tasks
    ]
    rows = [[each.get(name, "") for name in columns] for each in cells]
    if is_text:
        write_csv(path, columns, rows, encoding="utf-8-sig")  # without the mark, Excel garbles accents
    elif too_long := [task for task, row in zip(tasks, rows, strict=True) if max(map(len, row)) > LONGEST_CELL]:
        raise InputError(f"{too_long[0].source_id} is too long for a workbook's cell. Export to a .csv file.")
    else:
        write_bytes(path, _workbook(columns, rows, tasks, guidelines, fold_evidence=not adjudication))


def options_cell(task: Task) -> str:
    return "\n".join([*task.shown_options, *(["", task.brief] if task.brief else [])])


def _workbook(
    columns: Sequence[str],
    rows: Sequence[Sequence[str]],
    tasks: Sequence[Task],
    guidelines: str,
    *,
    fold_evidence: bool,
) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment, Font, PatternFill
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book = Workbook()
    sheet = book.worksheets[0]
    sheet.title = "Review"
    wrapped, to_fill = Alignment(wrap_text=True, vertical="top"), PatternFill("solid", fgColor="FFF8E1")
    for number, row in enumerate([columns, *rows], start=1):
        for place, (name, text) in enumerate(zip(columns, row, strict=True), start=1):
            cell = sheet.cell(number, place, text or None)
            cell.alignment = wrapped
            if text:
                cell.data_type = "s"
            if number == 1:
                cell.font = Font(bold=True)
            elif name in FIELDS:
                cell.fill, cell.number_format = to_fill, "@"
        shown = zip(columns[:-1] if fold_evidence else columns, row, strict=False)
        lines = max(sum(math.ceil((len(line) + 1) / WIDTHS[name]) for line in text.split("\n")) for name, text in shown)
        sheet.row_dimensions[number].height = min(LINE_HEIGHT * lines + 5, TALLEST_ROW)
    letters = {name: get_column_letter(place) for place, name in enumerate(columns, start=1)}
    for row_index, task in enumerate(tasks, start=1):
        if task.basis.pictures:
            _add_pictures(sheet, task, columns.index("pictures"), row_index)
    for name, letter in letters.items():
        sheet.column_dimensions[letter].width = WIDTHS[name]
    sheet.column_dimensions.group(letters["evidence"], hidden=fold_evidence)
    choice = DataValidation(type="list", formula1=f'"{",".join(PROBLEMS)}"', allow_blank=True)
    choice.add(f"{letters['problem']}2:{letters['problem']}{len(rows) + 1}")
    sheet.add_data_validation(choice)
    sheet.freeze_panes, sheet.auto_filter.ref = "A2", sheet.dimensions

    guide = book.create_sheet("Guidelines")
    guide.column_dimensions["A"].width = 130
    hint = "The evidence is in the last column of Review. Unfold it with the + above the column letters.\n\n"
    for number, line in enumerate(ILLEGAL_CHARACTERS_RE.sub("", hint + guidelines).split("\n"), start=1):
        guide.cell(number, 1, line).data_type = "s"
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def _add_pictures(sheet: Any, task: Task, column: int, row: int) -> None:
    """Places count from 0. A picture that lies within one cell moves with it when rows are sorted."""
    from openpyxl.drawing.image import Image
    from openpyxl.drawing.spreadsheet_drawing import AnchorMarker, TwoCellAnchor

    content, width, height = _contact_sheet(task.basis.pictures)
    scale = min(PICTURE_BOX[0] / width, PICTURE_BOX[1] / height, 1)
    corners = (AnchorMarker(column, int(EMU * (2 + width * s)), row, int(EMU * (2 + height * s))) for s in (0, scale))
    sheet.add_image(Image(content), TwoCellAnchor("oneCell", *corners))
    dimensions = sheet.row_dimensions[row + 1]
    dimensions.height = max(dimensions.height, height * scale * 3 / 4 + 8)


def _contact_sheet(pictures: Sequence[Picture]) -> tuple[io.BytesIO, int, int]:
    """A JPEG with each picture under its mark, in a grid, and its width and height."""
    from PIL import Image, ImageDraw, ImageOps

    images = [picture.on_white() for picture in pictures]
    for image in images:
        image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    across = 1 if len(images) == 1 else 2 if len(images) <= 4 else 3
    width, height = (max(sides) for sides in zip(*(image.size for image in images), (120, 1), strict=True))
    images = [ImageOps.contain(image, (width, height)) for image in images]  # or a small one would be unreadable
    caption = max(round(across * width * CAPTION_SHARE), 12)
    width, height = width + caption, height + 2 * caption
    sheet = Image.new("RGB", (across * width, -(-len(images) // across) * height), "white")
    for place, image in enumerate(images):
        left, top = place % across * width, place // across * height
        ImageDraw.Draw(sheet).text((left, top), f"<image {place + 1}>", "black", font_size=caption)
        sheet.paste(image, (left, top + caption * 3 // 2))
    sheet.thumbnail((2 * LONGEST_SIDE, 2 * LONGEST_SIDE))
    sheet.save(file := io.BytesIO(), "JPEG", quality=88)
    return file, *sheet.size


def read_sheets(
    sheets: Sequence[UploadedTable], tasks: Mapping[str, Task], reviewer: str | None, on_file: Mapping[Slot, Response]
) -> list[Response]:
    """Every filled row. If any cell is bad, the error names them all.

    What else there is to say of a sheet is added to its notes.
    """
    now = datetime.now(UTC)
    responses: dict[Slot, tuple[str, Response]] = {}
    problems = []
    for sheet, row in ((each, row) for each in sheets for row in each.records(is_sheet_header, _check_header)):
        where, fields = f"{sheet.name}, {row.where}", row.fields
        try:
            # Cells that spill over from the evidence, or from someone's own column, change no answer.
            if unreadable := (row.doubt if [*fields][-1] in COLUMNS[:-1] else None) or row.problem:
                problems.append(f"{where}: {unreadable}.")
            elif any(fields.get(name, "").strip() for name in FIELDS if name != "note"):
                response = _response(fields, tasks, reviewer, now, sheet.may_lose_characters)
                response = replace(response, sheet=digest(str(Path(sheet.name).resolve()))[:16])
                _check_author(response, fields, on_file, is_named=bool(reviewer), is_alone=len(sheets) == 1)
                first, earlier = responses.setdefault(response.slot, (where, response))
                if earlier.changes != response.changes:
                    raise BadAnswer("task", f"{first} has another answer to it from {response.reviewer}. Keep one.")
            elif note := fields.get("note", "").strip():
                sheet.notes.append(f"{where} has a note and no answer, so it was not imported: {excerpt(note, 200)}")
        except BadAnswer as problem:
            problems.append(f"{where}, column {problem}")
    if problems:
        more = [f"… and {len(problems) - PROBLEMS_SHOWN:,} more."] if len(problems) > PROBLEMS_SHOWN else []
        raise InputError("\n".join([*problems[:PROBLEMS_SHOWN], *more, "Nothing was imported."]))
    return [response for _, response in responses.values()]


def _check_author(
    response: Response, fields: Mapping[str, str], on_file: Mapping[Slot, Response], *, is_named: bool, is_alone: bool
) -> None:
    """A copy of a sheet bears the name of whoever it was exported for, and may still hold that person's answers."""
    signed = " ".join(fields.get("reviewer", "").split())
    theirs = on_file.get(replace(response, reviewer=signed).slot)
    if not signed or person(signed) == person(response.reviewer):
        if not is_named and theirs and theirs.changes != response.changes and theirs.sheet != response.sheet:
            raise BadAnswer(
                "reviewer",
                f"{signed} gave another answer in another file. Say who filled in this one with --reviewer NAME.",
            )
    elif not is_alone:
        raise BadAnswer("reviewer", f"it says {excerpt(signed)}. If {response.reviewer} filled it in, import it alone.")
    elif theirs and response.note and (theirs.changes, theirs.note) == (response.changes, response.note):
        raise BadAnswer("note", f"this is {signed}'s own answer and note. Empty the row, or answer it afresh.")


def _response(
    fields: Mapping[str, str], tasks: Mapping[str, Task], reviewer: str | None, now: datetime, is_lossy: bool
) -> Response:
    name = fields["task"].strip().lower()
    prefix, task = name[:2], tasks.get(name[2:])
    if task is None or prefix not in (REVIEW_PREFIX, ADJUDICATION_PREFIX):
        raise BadAnswer("task", f"{excerpt(name)} is not in {TASKS}. Restore the cell, or import where it came from.")
    for column, exported in (("question", task.shown_question), ("options", options_cell(task))):
        if column in fields and not _reads_the_same(fields[column], exported):
            raise BadAnswer(
                column,
                f"this is not the text of {task.source_id}. If the cell was edited, restore it and put the change "
                f"under `new_{column}`. If only some columns were sorted, undo that.",
            )
    for column in NEW_TEXT:
        if isinstance(fields.get(column), Shown | Damaged):
            raise BadAnswer(column, "the spreadsheet took it for a formula, number or date. Type ' before it.")
        if "\ufffd" in fields.get(column, ""):
            raise BadAnswer(column, "a character was lost in saving. Type it again, and save as UTF-8 or .xlsx.")
        if fields.get(column, "").strip() and is_lossy and _lost_characters(fields, task):
            raise BadAnswer(column, "this file's encoding has lost characters. Check it, and save as UTF-8 or .xlsx.")
    signed = " ".join(fields.get("reviewer", "").split())
    if not (author := signed if signed and person(signed) == person(reviewer or signed) else reviewer):
        raise BadAnswer("reviewer", "it is empty. Fill it in, or give --reviewer NAME.")
    return Response(task.id, author, now, "sheet", prefix == ADJUDICATION_PREFIX, *read_form(task.item, fields))


def _reads_the_same(cell: str, exported: str) -> bool:
    """Allows for what saving does to spaces, quotes, and characters that an encoding lacks."""

    def core(text: str) -> str:
        plain = unicodedata.normalize("NFKD", text.replace("_x000D_", "")).lower()
        return re.sub(r"[^a-z0-9+*/=<>^]", "", plain)

    found, expected = core(cell), core(exported)
    if found == expected or not any(character.isalpha() for character in exported):  # 1/2 may now be a date
        return True
    foreign = sum(not character.isascii() for character in exported)
    if not foreign:
        return False
    matched = sum(block.size for block in SequenceMatcher(None, found, expected, autojunk=False).get_matching_blocks())
    return len(found) + len(expected) - 2 * matched <= 2 * foreign


def _lost_characters(fields: Mapping[str, str], task: Task) -> bool:
    """Saving in a narrow encoding turns what it lacks into question marks, in new text as in ours."""
    ours = task.shown_question + "".join(task.shown_options)
    if any(mark not in ours for column in NEW_TEXT for mark in re.findall(r"\w\?+\w|\?\?+", fields.get(column, ""))):
        return True
    return (fields.get("question", "") + fields.get("options", "")).count("?") > ours.count("?") and not ours.isascii()


def is_sheet_header(names: list[str]) -> bool:
    return {"task", "correct"} <= set(names)


def _check_header(names: list[str], where: str) -> None:
    for name in COLUMNS:
        if names.count(name) > 1:
            raise InputError(f"{where}: two columns are called `{name}`. Keep one.")
    # A renamed column would lose its edits in silence, and turn them into acceptances.
    if (missing := [name for name in FIELDS if name not in names]) and set(names) - {*COLUMNS, ""}:
        raise InputError(f"{where}: there is no column `{missing[0]}`. Restore its name, or add it again.")
