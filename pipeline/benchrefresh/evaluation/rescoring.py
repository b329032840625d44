"""Scores replies that already exist, with any reader and no call."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import LETTERS, Item, Vote
from benchrefresh.common.settings.source import SourceSettings
from benchrefresh.common.wording import counted, suggestion
from benchrefresh.evaluation.cells import Accuracy, Cell, Sheet
from benchrefresh.evaluation.cells import Reading as Reading
from benchrefresh.evaluation.comparisons import Graded
from benchrefresh.evaluation.exam import Exam, title_of
from benchrefresh.evaluation.results import CarriedOver, Results, implementation
from benchrefresh.scoring.answers.reading import EXPECTED, AnswerSet
from benchrefresh.scoring.answers.recorded import OwnMarks, RecordedAnswers, option_named, written_answer
from benchrefresh.scoring.answers.rows import AnswerRow, Choice, Fingerprint
from benchrefresh.scoring.logs.evaluate_results import choices_in, results_in
from benchrefresh.scoring.logs.samples import in_known_shape
from benchrefresh.scoring.marking import open_answer
from benchrefresh.scoring.protocols.reader import READER_VERSION, Reader, read_text
from benchrefresh.sources.benchmark import items_of
from benchrefresh.sources.formats.files import opened_files
from benchrefresh.sources.layout import fields as layout
from benchrefresh.sources.layout import names
from benchrefresh.sources.options.arrangement import may_move

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
LIKELIEST, AS_RECORDED = "likeliest option, as logged", "answers as recorded"


@dataclass(frozen=True)
class Scored:
    """What `score` returns: one model's answers, and its score."""

    model: str
    protocol: str
    reader: str
    reader_version: int | None
    readings: list[Reading]
    warnings: list[str]
    guess: bool = False  # whether a reply with no answer counts as a guess
    exam: Exam | None = None  # the release, where the score is on one
    carried_over: CarriedOver | None = None

    @cached_property
    def sheet(self) -> Sheet:
        return Sheet(self.readings, self.exam.subsets if self.exam else {}, self.guess)

    @property
    def full(self) -> Accuracy:
        assert self.sheet.accuracy
        return self.sheet.accuracy

    @property
    def hard(self) -> Accuracy | None:
        """None, as is `core`, unless the score is on a release that has such items."""
        return self.sheet.scores["hard"]

    @property
    def core(self) -> Accuracy | None:
        return self.sheet.scores["core"]

    @property
    def accuracy(self) -> float:
        return self.full.accuracy

    def record(self) -> dict[str, Any]:
        """What `score --json` prints."""
        full = self.full
        subsets = {part: score and vars(score) for part, score in (("hard", self.hard), ("core", self.core))}
        on_release = {"release": self.exam.release, **subsets} if self.exam else {}
        return {
            "format": FORMAT_VERSION,
            "items": full.items,
            "correct": full.correct,
            "unanswered": sum(full.non_answers.values()),
            "unanswered_by_status": dict(Counter(full.non_answers).most_common()),
            "non_answer": "guess" if self.guess else "wrong",
            "guessed": sum(self.sheet.guessed),
            "accuracy": full.accuracy,
            "interval": [full.low, full.high],
            "chance": full.chance,
            **on_release,
            **({"carried_over": vars(self.carried_over)} if self.carried_over else {}),
            "model": self.model,
            "protocol": self.protocol,
            "reader": self.reader,
            "reader_version": self.reader_version,
            "implementation": implementation(),
            "warnings": self.warnings,
        }

    def to_pandas(self) -> "pd.DataFrame":
        """One row for each item. `answer` is the letter read, and empty for none."""
        import pandas as pd

        rows = [
            (item.source_id, item.category, each.letter, each.status, item.letter_of(item.key), each.is_right)
            for each in self.readings
            for item in [each.item]
        ]
        return pd.DataFrame(rows, columns=["source_id", "category", "answer", "status", "key", "correct"])


def score_alone(found: AnswerSet, reader: Reader | None, source: SourceSettings) -> Scored:
    """Against the keys in the log itself."""
    found, model = _of_one_model(found)
    first = [layout.by_column(row.record.fields) for row in found.rows[:100] if row.wordings]
    if not any(row.options for row in found.rows) and not any(
        layout.first_filled(each, names.SHORT_ANSWER) for each in first
    ):
        raise InputError(
            f"{found.path}: does not hold its items. Give a log with questions, options and keys, or name "
            "the release that it answers with --release."
        )
    by_table: dict[int, list[AnswerRow]] = defaultdict(list)
    for row in found.rows:
        by_table[id(row.table)].append(row)
    tables = [replace(rows[0].table, records=[row.record for row in rows], notes=[]) for rows in by_table.values()]
    content = items_of(tables, source)
    by_id = dict(zip(content.splits, (row for rows in by_table.values() for row in rows), strict=True))
    if source.split:
        content = content.only(source.split)
    answered = [(item, by_id[item.source_id]) for item in content.items]
    notes = [*found.notes, *content.notes]
    if content.unsolved:
        notes.append(f"left out {counted(len(content.unsolved), 'record')} with no short answer.")
    if not answered:
        raise InputError(f"{found.path}: holds no item with a key. Give a log with questions and keys.")
    readings, marks = [], OwnMarks()
    for item, row in answered:
        if item.open_answer:
            readings.append(Reading.of(item, written_answer(item, row, model)))
        elif not row.options and row.texts.get(model) and (named := option_named(item, row.texts[model])).option:
            readings.append(Reading.of(item, named))
        else:
            readings.append(_reading(item, _choice(row, model, item.texts, reader), reader))
            logged = row.choices[model]
            marks.compare(row, "truncated" if row.exchange.cut_off else logged, item.texts, item)
    scored = _described(found.path, model, [row for _, row in answered], reader, notes + marks.notes(found.path, model))
    return replace(scored, readings=readings)


def score_on(found: AnswerSet, reader: Reader | None, exam: Exam, given_on: Exam | None) -> Scored:
    """Against a release's keys, on the items that it shares with the log."""
    found, model = _of_one_model(found)
    scored = _described(found.path, model, found.rows, reader, [])
    rows = [
        replace(row, choices={model: _choice(row, model, row.options, reader)}, scored_right=None).without_reply()
        for row in found.rows
    ]
    first = given_on or exam
    answers = RecordedAnswers(replace(found, rows=rows, columns=set()), reports_gaps=False)
    votes = answers.votes(first.items, first.source_items, usual_order="release")
    absent = set(answers.unanswered)
    given = {
        Fingerprint.of(item): (item, vote)
        for item, vote in zip(first.items, votes, strict=True)
        if item.source_id not in absent
    }
    earlier, carried = list(given.values()), _carried(list(given), exam, found.path)
    return replace(
        scored,
        readings=[_same_text(item, *earlier[place]) for item, place, _ in carried],
        warnings=[*answers.notes, *scored.warnings],
        exam=exam,
        carried_over=CarriedOver(
            len(carried), exam.release["items"] - len(carried), answers.unused + len(given) - len(carried)
        ),
    )


def _same_text(item: Item, earlier: Item, vote: Vote) -> Reading:
    """An edited option keeps its id, so an id alone does not say which it is in another version."""
    if vote.text:
        return Reading.of(item, open_answer(item, vote.text))
    if vote.option is None:
        return Reading(item, None, vote.status)
    return Reading(item, item.texts.index(earlier.texts[earlier.index_of(vote.option)]), "answered")


def _of_one_model(found: AnswerSet) -> tuple[AnswerSet, str]:
    """A column with no letter in it is no model's."""
    lettered = {model for row in found.rows for model, choice in row.choices.items() if isinstance(choice, int)}
    lettered |= {model for row in found.rows for model, texts in row.texts.items() if texts}
    models = [model for model in found.models if model in lettered or model not in found.columns]
    if not models:
        raise InputError(f"{found.path}: holds no replies. {EXPECTED}")
    model = one_model(found.path, models, None)
    return replace(found, models=[model], rows=[row for row in found.rows if model in row.choices]), model


def one_model(path: Path, models: Sequence[str], wanted: str | None) -> str:
    if wanted is None and len(models) > 1:
        raise InputError(
            f"{path}: holds replies of {len(models)} models. Name one with --model: {', '.join(models[:20])}."
        )
    if wanted is not None and wanted not in models:
        raise InputError(f"{path}: has no model `{wanted}`. {suggestion(wanted, models)}")
    return wanted or models[0]


def refuse_reader(path: Path, reader: Reader | None, holds: str = "log-likelihoods") -> None:
    if reader:
        raise InputError(f"{path}: holds {holds}, and no text for `{reader}` to read. Leave out --reader.")


def _described(path: Path, model: str, rows: Sequence[AnswerRow], reader: Reader | None, notes: list[str]) -> Scored:
    """With no readings yet."""
    protocols = sorted({row.protocol for row in rows})
    if len({bool(row.exchange.continuations) for row in rows}) > 1:
        raise InputError(f"{path}: mixes protocols ({'; '.join(protocols)}). Give the files of one of them.")
    if len(protocols) > 1:
        notes = [*notes, f"the score pools {len(protocols)} protocols. Give the files of one to score it alone."]
    protocol = "; ".join(filter(None, protocols)) or "not stated"
    if rows[0].exchange.continuations:
        refuse_reader(path, reader)
        return Scored(model, protocol, LIKELIEST, None, [], notes)
    if all(row.reply is None for row in rows):
        refuse_reader(path, reader, "letters")
        return Scored(model, protocol, AS_RECORDED, None, [], notes)
    return Scored(model, protocol, reader or "default", READER_VERSION if reader in (None, "default") else 1, [], notes)


def _choice(row: AnswerRow, model: str, options: Sequence[str], reader: Reader | None) -> Choice:
    logged, reply, cut_off = row.choices[model], row.reply, row.exchange.cut_off
    if logged in ("error", "refused"):
        return logged
    if not reply:
        if cut_off:
            return "truncated"
        # Beside an empty reply, a letter is another reader's guess.
        return "missing" if logged is None or (reply is not None and isinstance(logged, int)) else logged
    if reader in (None, "default"):
        return row.read_reply(options)
    place = read_text(reader, reply, row.as_shown(options or [""] * len(LETTERS)))
    if place is None:
        return "truncated" if cut_off else "unparsed"
    return row.as_logged(place, options)


def _reading(item: Item, choice: Choice, reader: Reader | None) -> Reading:
    if not isinstance(choice, int):
        return Reading(item, None, choice)
    if choice >= len(item.options) and reader not in ("mmlu-pro", "mmlu-pro-first"):
        return Reading(item, None, "unparsed")
    return Reading(item, choice, "answered")


def rescored_results(path: Path, exam: Exam) -> Results:
    """What `evaluate` would have given on the items that carry over, with today's keys and sets."""
    file = next(opened_files(path))
    with in_known_shape(file.name):
        if (earlier := results_in(file)) is None or path.is_dir():
            raise InputError(f"{path}: is not what `evaluate -o FILE.json` writes. For other logs, use `score`.")
        fingerprints = list(map(Fingerprint.parse, earlier["fingerprints"]))
        carried = _carried(fingerprints, exam, path)
        exam = replace(exam, items=[item for item, _, _ in carried])
        graded = [_regraded(cell, carried, exam) for cell in earlier["cells"] if not cell.get("open_answers")]
    notes = []
    has_samples = any(cell["by_samples"] for cell in earlier["cells"])
    if has_samples or any(earlier.get(name) for name in ("sensitivity", "drops", "open_drops")):
        notes.append("open answers, drops from the source, fewer samples and prompt sensitivity are not scored again.")
    counts = CarriedOver(len(carried), exam.release["items"] - len(carried), len(fingerprints) - len(carried))
    return Results.of(exam, graded, notes, carried_over=counts)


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
        raise InputError(f"{path}: no item of {title_of(exam.release)} reads as it did, so none carries over.")
    return carried


def _regraded(cell: dict[str, Any], carried: Sequence[_Carried], exam: Exam) -> Graded:
    choices = choices_in(cell)
    readings = [
        Reading(item, item.texts.index(shown[choice]), "answered")
        if isinstance(choice := choices[place], int)
        else Reading(item, None, choice or "missing")
        for item, place, shown in carried
    ]
    sheet = Sheet(readings, exam.subsets, guess=cell["definition"]["non_answer"] == "guess")
    anew: dict[str, Any] = {**sheet.record(), "by_samples": [], "open_answers": {}}
    return Cell(**{field.name: (cell | anew)[field.name] for field in fields(Cell)}), sheet
