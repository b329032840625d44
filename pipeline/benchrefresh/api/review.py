"""Taking items to people, and bringing their decisions back."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import Decision, Item
from benchrefresh.common.journal import append_lines
from benchrefresh.common.wording import suggestion
from benchrefresh.panel.project import DECISIONS, Project
from benchrefresh.review.assignments import Assignments, Intake
from benchrefresh.review.decisions import DecisionLine
from benchrefresh.review.fixing import FixRequest, fix_lines
from benchrefresh.review.form import describe
from benchrefresh.review.labels import IDS, LABELS, LabelReader, UnusedRow, is_label_header
from benchrefresh.review.sheets import is_sheet_header, read_sheets, write_sheet
from benchrefresh.review.tasks import Task, guidelines
from benchrefresh.sources.formats.files import UploadedTable
from benchrefresh.sources.record import Record
from benchrefresh.stages.runner.privacy import protect
from benchrefresh.stages.runner.under_review import UnderReview

Folder = str | PathLike[str]
Ids = str | int | Sequence[str | int]


class Fixed(NamedTuple):
    source_id: str
    question_id: int
    question: str
    changes: list[str]  # in words, each with the text of the option that it is about


class Exported(NamedTuple):
    sheet: Path | None  # None if no item was waiting
    source_ids: list[str]
    notes: list[str]


class Imported(NamedTuple):
    sheets: Intake | None  # None if only tables of labels were given
    labelled: int  # items that labels decided
    already_decided: int  # labels that say what was decided before
    unused: list[UnusedRow]  # `pandas.DataFrame(result.unused)` makes a table of them
    notes: list[str]


def fix(
    id: str | int,
    folder: Folder = ".",
    *,
    reviewer: str,
    note: str | None = None,
    key: str | None = None,
    drop: bool = False,
    accept: bool = False,
    drop_options: Sequence[str] = (),
    options: Mapping[str, str] | None = None,
    question: str | None = None,
) -> Fixed:
    """Appends one person's decision on the item with this `question_id` or `source_id`. The next run applies it.

    Letters are those of the last run's release. `options` has new texts by letter.
    """
    request = FixRequest(key, drop, accept, list(drop_options), dict(options or {}), question)
    with assignments_in(folder) as (project, _):
        last = UnderReview(project)
        item = last.known.shown(last.source_id(id))
        lines = fix_lines(last.known, item, request, _name(reviewer), note)
        append_lines(project.root / DECISIONS, DecisionLine, lines)
    changes = [_in_words(item, line.decision()) for line in lines]
    return Fixed(item.source_id, item.question_id, item.question, changes)


def _in_words(item: Item, change: Decision) -> str:
    words, was = describe(item, [change]), "was " * bool(change.text)
    return f"{words} ({was}“{item.texts[item.index_of(change.option)]}”)" if change.option else words


def review_export(
    sheet: str | PathLike[str],
    folder: Folder = ".",
    *,
    reviewer: str | None = None,
    subjects: Sequence[str] = (),
    disputes: bool = False,
    items: Ids = (),
) -> Exported:
    """Writes the review queue to a new .xlsx or .csv file, or else the disputes, or the `items` with these ids.

    With `reviewer`, the rows are signed, and what that person has done is left out of the queue.
    """
    path, reviewer = Path(sheet), reviewer if reviewer is None else _name(reviewer)
    if path.suffix.lower() not in (".xlsx", ".csv"):
        raise InputError(f"{path}: name a file that ends in .xlsx or .csv.")
    if path.exists():
        raise InputError(f"{path} already exists, and may hold someone's answers. Name a new file.")
    with assignments_in(folder) as (project, assignments):
        last = UnderReview(project)
        chosen = last.tasks(listed(items))
        if disputes:
            cases = {task.case for task in chosen}
            tasks = [task for task in assignments.disputes(last.unsettled) if not cases or task.case in cases]
        elif chosen:
            tasks = assignments.hand_out_these(chosen)
        else:
            tasks = assignments.hand_out(last.queue, last.unsettled, reviewer)
        if tasks := _of_subjects(tasks, [subjects] if isinstance(subjects, str) else subjects):
            write_sheet(path, tasks, guidelines(project.root, disputes), reviewer or "", disputes)
        return Exported(path if tasks else None, [task.source_id for task in tasks], last.notes())


def _of_subjects(tasks: list[Task], subjects: Sequence[str]) -> list[Task]:
    known = {name for task in tasks for name in (task.subject, task.category) if name}
    for subject in subjects if tasks else ():
        if subject not in known:
            raise InputError(f"no waiting item has the subject `{subject}`. {suggestion(subject, known)}")
    return [task for task in tasks if not subjects or {task.subject, task.category} & {*subjects}]


def review_import(
    sheets: str | PathLike[str] | Sequence[str | PathLike[str]],
    folder: Folder = ".",
    *,
    reviewer: str | None = None,
    encoding: str | None = None,
) -> Imported:
    """Reads filled review sheets, or tables of labels made elsewhere, and records what they decide. Safe to repeat.

    A bad cell in a sheet stops everything. A row of labels that cannot be used is returned, and the rest are taken.
    """
    reviewer = reviewer if reviewer is None else _name(reviewer)
    with assignments_in(folder) as (project, assignments):
        paths = [sheets] if isinstance(sheets, str | PathLike) else sheets
        files = [UploadedTable.read(Path(path), encoding) for path in paths]
        filled = [each for each in files if each.has_header(is_sheet_header)]
        tables = [each for each in files if not each.has_header(is_sheet_header)]
        if odd := [each for each in tables if not each.has_header(is_label_header)]:
            raise InputError(
                f"{odd[0].name}: no header row with `task` and `correct`, as a sheet from `review export` has, nor "
                f"with `{IDS[1]}` or `{IDS[0]}` and `{LABELS[0]}`, as a table of labels has."
            )
        responses = read_sheets(filled, assignments.tasks, reviewer, assignments.latest())
        notes = [note for each in files for note in each.notes]
        if not tables:
            return Imported(assignments.take_in(responses), 0, 0, [], notes)
        intake = assignments.take_in(responses) if filled else None
        last = UnderReview(project)
        labels = LabelReader(last.known, reviewer, Record(project.root).moved_rows())
        for table in tables:
            labels.read(table)
        append_lines(project.root / DECISIONS, DecisionLine, labels.lines)
        labelled = len({line.content_hash for line in labels.lines})
        return Imported(intake, labelled, labels.already_decided, labels.unused, notes + labels.notes)


@contextmanager
def assignments_in(folder: Folder) -> Iterator[tuple[Project, Assignments]]:
    project = Project.load(Path(folder))
    with project.locked():
        protect(project)
        try:
            yield project, Assignments(project.root, project.params.review)
        finally:
            protect(project)


def _name(given: str) -> str:
    if not (given.strip() and given.isprintable()):
        raise InputError("--reviewer: give a name.")
    return " ".join(given.split())


def listed(items: Ids) -> Sequence[str | int]:
    return [items] if isinstance(items, str | int) else items
