"""Recorded answers as votes: each is joined to its item, and what does not join is reported."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from benchrefresh.common.errors import InputError
from benchrefresh.common.hashing import digest, file_digest
from benchrefresh.common.items import Item, Vote, VoteStatus
from benchrefresh.common.settings.panel import AnswerFormat, Order, RecordedMembers
from benchrefresh.common.wording import counted
from benchrefresh.scoring.answers.matching import Forms, Match, Matcher
from benchrefresh.scoring.answers.reading import Answers, AnswerSet, TableSettings, holds_numbers, read_rows
from benchrefresh.scoring.answers.rows import AnswerRow, Choice
from benchrefresh.scoring.marking import Answer, is_right, open_answer
from benchrefresh.scoring.protocols.open_answers import final_answer
from benchrefresh.scoring.protocols.reader import READER_VERSION
from benchrefresh.sources.formats.files import data_files
from benchrefresh.sources.formats.records import column_name
from benchrefresh.sources.layout import names
from benchrefresh.sources.options.equivalence import same_answer

# Keys get corrected now and then. Past this share, the letters are more likely to mean other options.
MOST_CONTRADICTED = 0.2
FEWEST_CONTRADICTED = 5
# A column with fewer answers than this holds something other than a model's answers.
LEAST_SHARE_OF_ANSWERS = 0.2
# On fewer items a model may well be right every time.
FEWEST_TO_MATCH_THE_KEY = 10
# A copy of the key may predate a few corrections.
KEY_AGREEMENT, KEY_AGREEMENT_IF_SO_NAMED = 0.995, 0.9
_KEY_NAME = re.compile(r"^(?:expected|reference|ref$|gt$|target|solution|label)|truth|^(?:answer|true)?key")


class OwnMarks:
    """Sets a harness's own marks beside ours."""

    def __init__(self) -> None:
        self._compared = 0
        self._differing: list[str] = []

    def compare(self, row: AnswerRow, choice: Choice | None, shown: tuple[str, ...], item: Item) -> None:
        """`choice` is the harness's own. Where it is our reading of a reply, two readers may rightly differ."""
        if row.scored_right is None or choice is None or row.is_reread:
            return
        self._compared += 1
        if (isinstance(choice, int) and shown[choice : choice + 1] == (item.key_text,)) != row.scored_right:
            self._differing.append(item.source_id)

    def notes(self, path: Path, model: str) -> list[str]:
        """Stops where they differ more often than corrected keys and cut-off replies would explain."""
        if not (differing := self._differing):
            return []
        problem = (
            f"the log scores {counted(len(differing), 'answer')} of {model} otherwise than its replies and the keys "
            f"do, such as on {differing[0]}"
        )
        is_most = len(differing) > 1 and 2 * len(differing) > self._compared
        if is_most or len(differing) > max(FEWEST_CONTRADICTED, MOST_CONTRADICTED * self._compared):
            raise InputError(
                f"{path}: {problem}. Check the source's `key_format`, the log's option order and whether its replies "
                "were cut off, or give its answers as a table."
            )
        return [f"{path.name}: {problem}. The keys count."]


class _Join:
    def __init__(self, path: Path, models: Sequence[str], protocols: Mapping[str, set[str]]) -> None:
        self.path, self.models, self.protocols = path, models, protocols
        self._repeated: list[str] = []
        self._on_more_options: set[str] = set()  # models
        self._marks: dict[str, OwnMarks] = defaultdict(OwnMarks)  # by model

    def votes_on(self, forms: Forms, matches: Sequence[Match]) -> Iterable[Vote]:
        item, best = forms.seen, self._best_by_model(forms.seen, matches)
        texts = item.texts
        for model in self.models:
            if (match := best.get(model)) is None:
                yield Vote(item.source_id, model, item.content_hash, "missing")
                continue
            row, shown = match
            choice = row.choices[model]
            assert choice is not None
            self.protocols[model].add(row.protocol)
            if item.open_answer and len(shown) == 1:
                yield Vote(item.source_id, model, item.content_hash, *written_answer(item, row, model))
                continue
            answered_on = item if shown == texts or sorted(shown) == sorted(texts) else forms.released
            if answered_on is not item:
                self._on_more_options.add(model)
            status, option = _chosen(answered_on, shown, choice)
            if status == "unparsed" and row.texts.get(model):
                status, option, _ = option_named(answered_on, row.texts[model])
            yield Vote(item.source_id, model, item.content_hash, status, option)
            self._marks[model].compare(row, choice, shown, forms.source)

    def _best_by_model(self, item: Item, matches: Sequence[Match]) -> dict[str, Match]:
        if len(matches) == 1:
            return dict.fromkeys(matches[0].row.choices, matches[0])

        def fit(match: Match) -> tuple[bool, ...]:
            # A benchmark can hold one item under two subjects, each asked with its own shots.
            return match.row.own_id == item.source_id, match.row.subject == item.subject, match.shown == item.texts

        best: dict[str, Match] = {}
        for match in sorted(matches, key=fit, reverse=True):
            for model, choice in match.row.choices.items():
                first = best.setdefault(model, match)
                if first.row is match.row:
                    continue
                if first.row.protocol != match.row.protocol:
                    raise InputError(
                        f"{self.path}: `{model}` answered {item.source_id} under two protocols: {first.row.protocol} "
                        f"({first.row.where}) and {match.row.protocol} ({match.row.where}). Give the files of one run."
                    )
                earlier = first.row.choices[model]
                is_other = earlier != choice or first.row.texts.get(model) != match.row.texts.get(model)
                if fit(first) == fit(match) and (is_other if item.open_answer else earlier != choice):
                    if earlier in ("error", "missing"):  # a retry
                        best[model] = match
                    elif choice not in ("error", "missing"):
                        if not (match.row.wordings or match.row.fingerprint):
                            raise InputError(
                                f"{self.path}: id `{match.row.own_id}` has other answers of `{model}` in "
                                f"{first.row.where} than in {match.row.where}. Keep one row for each item."
                            )
                        self._repeated.append(item.source_id)
        return best

    def notes(self, votes: Iterable[Vote]) -> list[str]:
        """Stops the run where a log contradicts the keys too often."""
        name, notes = self.path.name, []
        if repeated := list(dict.fromkeys(self._repeated)):
            notes.append(
                f"{name}: a model answered {counted(len(repeated), 'item')} twice and differently, such as "
                f"{repeated[0]}; its first answer counts."
            )
        if self._on_more_options:
            notes.append(
                f"{name}: {', '.join(sorted(self._on_more_options))} chose among the release's options, which is "
                "harder than among the source's, which this panel sees."
            )
        voters = {vote.member for vote in votes if vote.status != "missing" or vote.text}
        if voters and (silent := [model for model in self.models if model not in voters]):
            notes.append(f"{name}: no answer of {', '.join(silent)} is to these items. Leave out with `models`.")
        return notes + [note for model, marks in self._marks.items() for note in marks.notes(self.path, model)]


def _chosen(item: Item, shown: tuple[str, ...], choice: Choice) -> tuple[VoteStatus, str | None]:
    if not isinstance(choice, int):
        return choice, None
    if choice >= len(shown):
        return "unparsed", None
    same_text = [option.id for option in item.options if option.text == shown[choice]]
    return "answered", same_text[shown[:choice].count(shown[choice])]


def written_answer(item: Item, row: AnswerRow, model: str) -> Answer:
    choice, texts = row.choices[model], row.texts.get(model)
    if choice in ("error", "refused", "truncated") or not texts:
        return Answer(choice if isinstance(choice, str) else "unparsed")
    return open_answer(item, *texts)


def option_named(item: Item, forms: Sequence[str]) -> Answer:
    """A row that lists no options may still give the text of one, as "True" does. A bare 2 could be a place."""
    for form in forms:
        text = final_answer(form, is_number=False)
        same = [option.id for option in item.options if same_answer(option.text, text)]
        may_be_place = form == forms[-1] and len(form) < 3 and form.isdecimal() and int(form) <= len(item.options)
        if len(same) == 1 and not may_be_place:
            return Answer("answered", same[0])
    return Answer("unparsed")


def _is_named_as_key(column: str) -> bool:
    return bool(_KEY_NAME.search(column_name(column)) or names.LIKELY_KEY.search(column_name(column)))


def _is_the_key(column: str, agreements: Sequence[bool]) -> bool:
    share = sum(agreements) / len(agreements) if agreements else 0
    if _is_named_as_key(column):
        return share >= KEY_AGREEMENT_IF_SO_NAMED
    return len(agreements) >= FEWEST_TO_MATCH_THE_KEY and share >= KEY_AGREEMENT


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def answers_hash(path: Path, entry: RecordedMembers) -> str:
    """Of the files, and of the settings that say how their letters are read."""
    base = path if path.is_dir() else path.parent
    # A file's name can say which model or subject it is for.
    files = [[file.relative_to(base).as_posix(), file_digest(file)] for file in data_files(path)]
    return digest([files, entry.answer_format, *filter(None, (entry.order, entry.encoding))])[:16]


def read_answers(
    given: Answers,
    models: Sequence[str] | None = None,
    answer_format: AnswerFormat | None = None,
    *,
    order: Order | None = None,
    encoding: str | None = None,
) -> "RecordedAnswers":
    found = read_rows(given, TableSettings(models, answer_format, encoding))
    answers = RecordedAnswers(found, order)
    if not any(row.texts for row in found.rows):  # or else only the items can say whether they are open answers
        answers.refuse_unreadable()
    return answers


class RecordedAnswers:
    """Its attributes are final once `votes` has been called."""

    def __init__(self, found: AnswerSet, order: Order | None = None, *, reports_gaps: bool = True) -> None:
        self.path = found.path
        self.models, self.model_count = found.models, found.model_count
        self.protocols: dict[str, set[str]] = defaultdict(set)  # by model, of the answers that became votes
        self.notes = list(found.notes)
        self.unanswered: list[str] = []  # the items that no row is for
        self.unused = 0  # the rows that are for no item
        self._found, self._order, self._reports_gaps = found, order, reports_gaps
        for row in found.rows:
            if row.exchange.cut_off:
                row.choices = dict.fromkeys(row.choices, "truncated")
            elif None in row.choices.values():
                (model,), row.is_reread = row.choices, True
                row.choices[model] = row.read_reply(row.options)
                self.protocols[model].add(f"default reader v{READER_VERSION}")

    @property
    def certain_models(self) -> list[str]:
        return [model for model in self.models if not (model in self._found.columns and _is_named_as_key(model))]

    @property
    def bare_digests(self) -> set[str]:
        """For each model, a hash of its answers in the rows that list no options."""
        rows = [row for row in self._found.rows if not (row.options or row.fingerprint)]
        answers = (
            [[row.own_id, row.texts.get(model) or row.choices[model]] for row in rows if model in row.choices]
            for model in self._found.models
        )
        return {digest(sorted(each, key=str))[:16] for each in answers if each}

    def content_hash(self, entry: RecordedMembers) -> str:
        if self._found.in_memory:
            return digest([[row.own_id, row.wordings, row.choices] for row in self._found.rows])[:16]
        return answers_hash(self.path, entry)

    def refuse_unreadable(self, open_rows: Collection[Match] = ()) -> None:
        """`open_rows` are those to open items. There a column of words is no model's only if the keys are numbers."""
        for model in self.models:
            given = [(texts[0], key) for row, (key,) in open_rows if (texts := row.texts.get(model))]
            alike = sum(_has_digit(text) or not _has_digit(key) for text, key in given)
            if alike > LEAST_SHARE_OF_ANSWERS * len(given) or (given and model not in self._found.columns):
                continue
            rows = [row for row in self._found.rows if model in row.choices]
            if model in self._found.numeric:
                raise holds_numbers(rows[0].table.name, model)
            kinds = Counter("answered" if isinstance(c := row.choices[model], int) else c for row in rows)
            is_doubtful = model in self._found.columns
            if is_doubtful and kinds["answered"] <= LEAST_SHARE_OF_ANSWERS * kinds["unparsed"]:
                problem = f"column `{model}` does not hold answer letters"
                mend = "list the columns that are models under the member's `models`"
            elif not (
                kinds["answered"] or kinds["truncated"] or any(row.exchange.messages or row.on_release for row in rows)
            ):
                problem = f"not one answer of `{model}` can be read"
                mend = "leave this model out with the member's `models`"
            else:
                continue
            notes = "".join(f" {note}" for note in self.notes[len(self._found.notes) :])
            raise InputError(f"{rows[0].table.name}: {problem}. Write answers as letters, or {mend}.{notes}")

    def votes(
        self,
        items: Sequence[Item],
        as_ingested: Mapping[str, Item],
        released: Iterable[Item] | None = None,
        usual_order: Order = "source",
    ) -> list[Vote]:
        """One vote for each of `items` and each model. An item that reads differently now gets `missing`.

        `released` has the items as their release shows them, where the panel sees them otherwise. `usual_order` is
        for letters beside a `question_id` that is also the source's own id.
        """
        seen = {item.source_id: item for item in items}
        shown = seen | {item.source_id: item for item in released or ()}
        # Answers to an item that was set aside, as a duplicate for one, are neither stale nor unmatched.
        forms = {
            name: Forms(seen.get(name, item), item, shown.get(name, item))
            for name, item in as_ingested.items()
            if item.options
        }
        matcher = Matcher(self.path, self._found.rows, as_ingested, shown)
        matches = matcher.matches(forms, self._order, usual_order)
        self.notes = [*self._found.notes, *(f"{self.path.name}: {note}" for note in matcher.notes)]
        self.unanswered = [name for name in seen if not matches[name]]
        if items and len(self.unanswered) == len(items) and not any(item.corrected for item in items):
            raise InputError(
                f"{self.path}: no row matches any item's question and options. If these answers were given before "
                "expansion, set `sees: original` in the panel. If they name items by id and are in the release's "
                "option order, set the member's `order: release`. Otherwise check that they are for this source."
            )
        if any(row.texts for row in self._found.rows):
            self.refuse_unreadable([each for found in matches.values() for each in found if len(each.shown) == 1])
        self._leave_out_keys(forms, matches)
        join = _Join(self.path, self.models, self.protocols)
        votes = [vote for name in seen for vote in join.votes_on(forms[name], matches[name])]
        if self.unanswered and self._reports_gaps:
            self.notes.append(
                f"{self.path.name}: no answers for {counted(len(self.unanswered), 'item')} as now worded, such as "
                f"{self.unanswered[0]}; those votes are missing."
            )
        self.notes += join.notes(votes)
        self._report_unused(matcher, {match.row for found in matches.values() for match in found})
        return votes

    def _leave_out_keys(self, forms: Mapping[str, Forms], matches: Mapping[str, Sequence[Match]]) -> None:
        columns = self._found.columns
        agreements: dict[str, list[bool]] = {model: [] for model in self._found.models if model in columns}
        for name, (seen, source, _) in forms.items() if agreements else ():
            keys = (source.key_text, seen.key_text)
            for row, shown in matches[name][:1]:
                for column in agreements.keys() & row.choices.keys():
                    if len(shown) == 1 and row.texts.get(column):
                        agreements[column].append(is_right(source, written_answer(source, row, column).option))
                    elif isinstance(choice := row.choices[column], int):
                        agreements[column].append(choice < len(shown) and shown[choice] in keys)
        copies = [column for column, agrees in agreements.items() if _is_the_key(column, agrees)]
        self.models = [model for model in self._found.models if model not in copies] or self._found.models
        self.model_count = self._found.model_count - len(self._found.models) + len(self.models)
        for column in copies:
            outcome = (
                "It is taken for a model, since the table has no other."
                if column in self.models
                else "It is no member. If it is a model, list it under the member's `models`."
            )
            self.notes.append(f"{self.path.name}: column `{column}` equals the key. {outcome}")

    def _report_unused(self, matcher: Matcher, used: set[AnswerRow]) -> None:
        # Results may hold two answers to an item, one with the source's options and one with the release's.
        answered = {(row.own_id, *row.choices) for row in used if row.fingerprint}
        stale: list[AnswerRow] = []
        unmatched: list[AnswerRow] = []
        for row in self._found.rows:
            if row not in used and (row.own_id or row.wordings) and (row.own_id, *row.choices) not in answered:
                (stale if matcher.is_stale(row) else unmatched).append(row)
        self.unused = len(stale) + len(unmatched)
        for rows, state in (
            (stale, "stale (given to other wording, options or option order than the item now has)"),
            (unmatched, "unmatched (for no single item of the source)"),
        ):
            if rows and self._reports_gaps:
                self.notes.append(
                    f"{self.path.name}: {counted(len(rows), 'row')} of answers {state} and not counted, such as "
                    f"{rows[0].where}."
                )
