"""Scores replies that already exist, with any reader and no call."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import LETTERS, Item, VoteStatus
from benchrefresh.common.settings.source import SourceSettings
from benchrefresh.common.wording import counted, suggestion
from benchrefresh.evaluation.carrying import joined
from benchrefresh.evaluation.cells import Sheet, accuracy_on, places_by_part
from benchrefresh.evaluation.exam import Exam
from benchrefresh.evaluation.results import CarriedOver, implementation
from benchrefresh.panel.analysis.scores import Accuracy, Marks
from benchrefresh.scoring.answers.cells import Choice
from benchrefresh.scoring.answers.reading import EXPECTED, AnswerSet
from benchrefresh.scoring.answers.recorded import OwnMarks, option_named, written_answer
from benchrefresh.scoring.answers.rows import AnswerRow
from benchrefresh.scoring.marking import Answer, is_open, is_right, without_options
from benchrefresh.scoring.protocols.reader import READER_VERSION, Reader, read_text
from benchrefresh.sources.benchmark import items_of
from benchrefresh.sources.layout import fields as layout
from benchrefresh.sources.layout import names

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
LIKELIEST, AS_RECORDED = "likeliest option, as logged", "answers as recorded"


class Reading(NamedTuple):
    item: Item
    choice: int | None  # MMLU-Pro's reader may name an option that the item lacks
    status: VoteStatus
    text: str | None = None  # an open answer, whose `choice` is the key if it matches

    @property
    def letter(self) -> str:
        return self.text or ("" if self.choice is None else LETTERS[self.choice])

    @property
    def is_right(self) -> bool:
        is_option = self.choice is not None and self.choice < len(self.item.options)
        return is_option and is_right(self.item, self.item.options[self.choice or 0].id)

    @classmethod
    def of(cls, item: Item, answer: Answer) -> Self:
        if answer.text:
            return cls(without_options(item), 0 if is_right(item, answer.option) else None, answer.status, answer.text)
        return cls(item, item.index_of(answer.option) if answer.option else None, answer.status)

    @classmethod
    def on(cls, sheet: Sheet) -> list[Self]:
        return [cls.of(*pair) for pair in zip(sheet.items, sheet.answers, strict=True)]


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

    @property
    def marks(self) -> Marks:
        right = [each.is_right for each in self.readings]
        # An open item leaves nothing to guess among.
        statuses = [
            "missing" if self.guess and is_open(each.item) and each.status != "answered" else each.status
            for each in self.readings
        ]
        return Marks.of(right, statuses, [len(each.item.options) for each in self.readings], guess=self.guess)

    def on(self, part: str) -> Accuracy | None:
        """None for `hard` and `core`, unless the score is on a release that has such items."""
        items, subsets = [each.item for each in self.readings], self.exam.subsets if self.exam else defaultdict(set)
        return accuracy_on(self.marks, items, places_by_part(items, subsets)[part])

    @property
    def full(self) -> Accuracy:
        score = self.on("full")
        assert score
        return score

    @property
    def hard(self) -> Accuracy | None:
        return self.on("hard")

    @property
    def core(self) -> Accuracy | None:
        return self.on("core")

    @property
    def accuracy(self) -> float:
        return self.full.accuracy

    def record(self) -> dict[str, Any]:
        """What `score --json` prints."""
        full = self.full
        subsets = {part: score and vars(score) for part, score in (("hard", self.hard), ("core", self.core))}
        on_release = {"release": self.exam.record(), **subsets} if self.exam else {}
        return {
            "format": FORMAT_VERSION,
            "items": full.items,
            "correct": full.correct,
            "unanswered": sum(full.non_answers.values()),
            "unanswered_by_status": dict(Counter(full.non_answers).most_common()),
            "non_answer": "guess" if self.guess else "wrong",
            "guessed": int(self.marks.guessed.sum()),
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
    tables = {id(row.table): replace(row.table, records=[], notes=[]) for row in found.rows}
    rows: dict[int, list[AnswerRow]] = {key: [] for key in tables}
    for row in found.rows:
        tables[id(row.table)].records.append(row.record)
        rows[id(row.table)].append(row)
    content = items_of(list(tables.values()), source)
    by_id = dict(zip(content.splits, (row for group in rows.values() for row in group), strict=True))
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
    sheet, carried_over, notes = joined(replace(found, rows=rows), exam, given_on)
    warnings = [*notes, *scored.warnings]
    return replace(scored, readings=Reading.on(sheet), warnings=warnings, exam=exam, carried_over=carried_over)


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
