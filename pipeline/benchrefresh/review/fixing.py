"""Decisions that one person makes directly: a maintainer's fix, or a label made elsewhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import LETTERS, Basis, Decision, Fate, Fault, Item
from benchrefresh.common.text import tidy, without_surrogates
from benchrefresh.common.wording import excerpt
from benchrefresh.review.anchors import Records
from benchrefresh.review.decisions import DecisionLine
from benchrefresh.review.form import DROP_ITEM, Change
from benchrefresh.review.ruling import Corrections, Inapplicable, basis_of, is_expanded

_FAULTS: dict[str, Fault] = {"change_key": "wrong_key", "edit_question": "unclear_question"}
_FAULTS |= {"edit_option": "unclear_options", "drop_option": "unclear_options"}


@dataclass
class KnownItems:
    """The items as the last run left them, and every decision on file, which may be newer than that run."""

    records: Records
    items: Mapping[str, Item]  # those released or held, by source_id
    fates: Mapping[str, Fate]  # of the records that were not released
    decisions: Sequence[Decision]

    @cached_property
    def owned(self) -> dict[str, list[Decision]]:
        return self.records.owners(self.records.anchored(self.decisions, self.items.values()), self.items.values())

    def record(self, source_id: str) -> Item:
        if source := self.records.by_id.get(source_id):
            return source
        reason = f" ({fate.reason.rstrip('.')})" if (fate := self.fates.get(source_id)) else ""
        raise InputError(f"{source_id} is not among the items being refreshed{reason}.")

    def shown(self, source_id: str) -> Item:
        """The item whose letters a person has before them. A repeat's is its twin, and a dropped one's as last seen."""
        source, fate = self.record(source_id), self.fates.get(source_id)
        if source_id in self.items:
            return self.items[source_id]
        if fate and fate.twin:
            return self.shown(fate.twin)
        drop = Corrections(source, self.owned.get(source_id, [])).drop
        if not (drop and drop.basis):
            return source
        return replace(drop.basis.as_item(source_id), question_id=source.question_id)

    def basis(self, shown: Item, source: Item) -> Basis:
        """Where the writer has been paid for the record, a decision waits until after the writer."""
        twins = [each.source_id for each in self.records.by_hash[source.content_hash]]
        expanded = any(is_expanded(self.items[name]) for name in twins if name in self.items)
        if not any(name in self.items for name in twins):
            expanded = any(each.basis and each.basis.expanded for each in self.owned.get(source.source_id, ()))
        return basis_of(shown, source, expanded)


@dataclass(frozen=True)
class FixRequest:
    """What `fix` is asked to do, in the item's letters."""

    key: str | None = None
    drop: bool = False
    accept: bool = False
    drop_options: Sequence[str] = ()
    options: Mapping[str, str] = field(default_factory=dict)
    question: str | None = None


def fix_lines(
    known: KnownItems, shown: Item, request: FixRequest, reviewer: str, note: str | None
) -> list[DecisionLine]:
    source, earlier = known.record(shown.source_id), known.owned.get(shown.source_id, [])
    basis = known.basis(shown, source)
    changes = _changes(shown, request, Corrections(source, earlier))
    # Later than all that it should overrule, whatever this machine's clock says.
    time = max([datetime.now(UTC), *(each.time + timedelta(milliseconds=1) for each in earlier)])
    signed = {"source_id": shown.source_id, "reviewer": reviewer, "time": time}
    note = _text(note, "--note") if note else None
    lines = [DecisionLine.of(each, basis, **signed, fault=_FAULTS.get(each.action), note=note) for each in changes]
    new = [line.decision() for line in lines]
    try:
        lapses = [each for each in Corrections(source, [*earlier, *new]).lapses if each.decision in new]
    except Inapplicable as error:
        raise InputError(f"on {shown.source_id}, that would {error.problem}") from None
    if lapses and not (shown.corrected and not earlier):
        raise InputError(
            f"that does not fit the decisions already made on {shown.source_id} ({lapses[0].reason}). "
            "Apply those with `benchrefresh run`, and look at the item again."
        )
    return lines


def _changes(item: Item, request: FixRequest, ruling: Corrections) -> list[Change]:
    drops = [_option(item, letter, "--drop-option") for letter in request.drop_options]
    texts = {_option(item, letter, "--option"): _text(text, "--option") for letter, text in request.options.items()}
    edits = [] if request.question is None else [Change("edit_question", text=_text(request.question, "--question"))]
    edits += [Change("edit_option", option, text) for option, text in texts.items()]
    edits += [Change("drop_option", option) for option in dict.fromkeys(drops)]
    has_key = request.key is not None
    if request.drop + request.accept + has_key > 1 or (request.drop and edits):
        raise InputError("--drop goes alone, and --accept does not go with --key. Choose one.")
    if both := [option for option in drops if option in texts]:
        raise InputError(f"{item.letter_of(both[0])} is both dropped and reworded. Choose one.")
    if request.drop:
        return list(DROP_ITEM)
    if not (request.accept or has_key or edits):
        raise InputError("say what to do: --key, --accept, --drop, --drop-option, --option or --question.")
    key_now = ruling.imposed_on(item).key
    key_now = key_now if key_now in {option.id for option in item.options} else item.key
    key = _option(item, request.key, "--key") if request.key is not None else key_now
    changes = [*([Change("change_key", key)] if key != key_now else []), *edits]
    # Only an acceptance brings a dropped item back.
    confirms = request.accept or (has_key and key == key_now) or ruling.drop
    return [*changes, Change("accept", key)] if confirms else changes


def _option(item: Item, letter: str, flag: str) -> str:
    by_letter = dict(zip(LETTERS, item.options, strict=False))
    if option := by_letter.get(letter.strip().upper()):
        return option.id
    if flag == "--key" and letter.strip() in item.texts:
        return item.options[item.texts.index(letter.strip())].id
    raise InputError(
        f"{flag}: {item.source_id} has no option {excerpt(letter)}. Use A to {LETTERS[len(by_letter) - 1]}."
    )


def _text(text: str, flag: str) -> str:
    if text != without_surrogates(text):
        raise InputError(f"{flag}: the text is not valid Unicode. Check the terminal's encoding.")
    if not tidy(text):
        raise InputError(f"{flag}: the text is empty.")
    return tidy(text)
