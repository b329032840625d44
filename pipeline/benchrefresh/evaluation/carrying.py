"""Scores answers that were given earlier against a release, which may be a newer version than they were given to."""

from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import Item
from benchrefresh.evaluation.cells import Cell, Sheet
from benchrefresh.evaluation.comparisons import Graded
from benchrefresh.evaluation.exam import Exam, title_of
from benchrefresh.evaluation.results import CarriedOver, Results
from benchrefresh.scoring.answers.cells import Fingerprint
from benchrefresh.scoring.answers.reading import AnswerSet
from benchrefresh.scoring.answers.recorded import RecordedAnswers
from benchrefresh.scoring.logs.evaluate_results import cell_samples, results_in
from benchrefresh.scoring.logs.samples import in_known_shape
from benchrefresh.scoring.marking import Answer, open_answer
from benchrefresh.sources.formats.files import opened_files
from benchrefresh.sources.options.arrangement import may_move


def joined(found: AnswerSet, exam: Exam, given_on: Exam | None) -> tuple[Sheet, CarriedOver, list[str]]:
    """One model's answers on the release's items, and what the join has to say."""
    first = given_on or exam
    answers = RecordedAnswers(replace(found, columns=set()), reports_gaps=False)
    votes = answers.votes(first.items, first.source_items, usual_order="release")
    absent = set(answers.unanswered)
    given = {
        Fingerprint.of(item): (item, Answer(vote.status, vote.option, vote.text))
        for item, vote in zip(first.items, votes, strict=True)
        if item.source_id not in absent
    }
    shown = list(given)
    carried = _carried(shown, exam, found.path)
    sheet = Sheet([item for item, _, _ in carried], [_same_text(item, *given[shown[n]]) for item, n, _ in carried])
    left_behind = answers.unused + len(given) - len(carried)
    return sheet, CarriedOver(len(carried), exam.size - len(carried), left_behind), answers.notes


def _same_text(item: Item, earlier: Item, answer: Answer) -> Answer:
    """An edited option keeps its id, so an id alone does not say which it is in another version."""
    if answer.text:
        return open_answer(item, answer.text)
    if answer.option is None:
        return answer
    return Answer("answered", item.options[item.texts.index(earlier.texts[earlier.index_of(answer.option)])].id)


def rescored_results(path: Path, exam: Exam) -> Results:
    """What `evaluate` would have given on the items that carry over, with today's keys and sets."""
    file = next(opened_files(path))
    with in_known_shape(file.name):
        if (earlier := results_in(file)) is None or path.is_dir():
            raise InputError(f"{path}: is not what `evaluate -o FILE.json` writes. For other logs, use `score`.")
        fingerprints = list(map(Fingerprint.parse, earlier["fingerprints"]))
        carried = _carried(fingerprints, exam, path)
        exam = replace(exam, items=[item for item, _, _ in carried])
        graded = [_regraded(earlier, cell, carried, exam) for cell in earlier["cells"] if not cell.get("open_answers")]
    notes = []
    if (
        earlier["sensitivity"]
        or earlier["drops"]
        or earlier.get("open_drops")
        or any(cell["by_samples"] for cell in earlier["cells"])
    ):
        notes.append("open answers, drops from the source, fewer samples and prompt sensitivity are not scored again.")
    counts = CarriedOver(len(carried), exam.size - len(carried), len(fingerprints) - len(carried))
    return replace(Results.of(exam, graded, notes), carried_over=counts)


_Carried = tuple[Item, int, tuple[str, ...]]  # the item now, its place among the earlier ones, and its options then


def _carried(earlier: Sequence[Fingerprint], exam: Exam, path: Path) -> list[_Carried]:
    places = {fingerprint.content_hash: place for place, fingerprint in enumerate(earlier)}
    carried = [
        (item, place, shown)
        for item in exam.items
        if (place := places.get(item.content_hash)) is not None
        and (shown := earlier[place].options_shown(item))
        and (shown == item.texts or may_move(item))
    ]
    if not carried:
        raise InputError(f"{path}: no item of {title_of(exam.record())} reads as it did, so none carries over.")
    return carried


def _regraded(earlier: dict[str, Any], cell: dict[str, Any], carried: Sequence[_Carried], exam: Exam) -> Graded:
    choices = [sample.choice for sample in cell_samples(earlier, cell)]
    answers = [
        Answer("answered", item.options[item.texts.index(shown[choice])].id)
        if isinstance(choice := choices[place], int)
        else Answer(choice or "missing")
        for item, place, shown in carried
    ]
    sheet = Sheet(exam.items, answers, guess=cell["definition"]["non_answer"] == "guess")
    anew: dict[str, Any] = {"scores": sheet.scores(exam.subsets), "by_category": sheet.by_category(exam.subsets)}
    anew |= {"by_samples": [], "answers": sheet.letters, "unanswered": sheet.unanswered, "open_answers": {}}
    return Cell(**{field.name: (cell | anew)[field.name] for field in fields(Cell)}), sheet
