"""What all the decisions on one source record come to, part by part: its question, its key and each option.

A ruling is a target, not a list of steps, so it can be imposed on the item in any state, and more than once.
"""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple

from benchrefresh.common.errors import InputError
from benchrefresh.common.hashing import digest
from benchrefresh.common.items import Basis, Decision, Item, Option, Origin, source_options
from benchrefresh.sources.options.arrangement import may_move
from benchrefresh.sources.options.references import names_places


class Inapplicable(InputError):
    """Decisions that would leave no usable item."""

    def __init__(self, decision: Decision, problem: str) -> None:
        super().__init__(f"{decision.where}: the decisions on {decision.source_id} {problem}")
        self.problem = problem


class Lapse(NamedTuple):
    decision: Decision
    reason: str


@dataclass(eq=False)
class _Slot:
    """One option through its rewordings."""

    texts: list[str]  # the present one last
    position: int | None
    edited: bool = False
    dropped: bool = False

    @property
    def text(self) -> str:
        return self.texts[-1]


class Corrections:
    def __init__(self, source: Item, decisions: Sequence[Decision]) -> None:
        """`decisions` are in order of time. One with no basis may be about this item, and no more is known."""
        self.source = source
        self.decisions = decisions
        self.applied: list[Decision] = []
        self.lapses: list[Lapse] = []  # those that no later review has made good
        self.drop: Decision | None = None
        self.unsure: Decision | None = None
        self._questions = [source.question]  # the present one last
        self._slots = [_Slot([each.text], each.position) for each in source.options]  # then generated ones, as seen
        self._key = self._slots[source.key_index]
        self._key_decided = self._question_edited = False
        self._vouched: set[str] = set()  # the options that people saw beside the present key
        self._names: dict[str, dict[str, _Slot | None]] = {}  # by content hash, then by option id
        self._allow_for_edits_made_at_source()
        for _, run in groupby((each for each in decisions if each.action != "reopen"), key=_content):
            self._take(list(run))

    def imposed_on(self, item: Item) -> Item:
        """`item` is the source's, or any expansion of it, with or without these decisions already in it."""
        # A published item may hold a decision that has since been taken back.
        whole = any(each.replaces for each in self.decisions)
        slots = {option.id: self._slot_of(option) for option in item.options}
        key = self._key if self._key_decided or whole else slots[item.key]
        kept = self._kept(item, slots, whole)
        key = self._key if key and key.dropped else key
        retired = {self._slot_of(option) for option in item.retired}
        wanted = [slot for slot in self._slots if whole and slot.position is not None and slot not in retired]
        for slot in (*wanted, key):
            if slot and not slot.dropped and all(slot is not other for _, other in kept):
                kept = self._with_slot(kept, slot)
        place = next(n for n, (option, slot) in enumerate(kept) if (slot is key if key else option.id == item.key))
        # Ids are given afresh, since a repeated option's id has a suffix until its twin is gone.
        fresh = source_options(option.text for option, _ in kept)
        options = tuple(replace(option, id=new.id) for (option, _), new in zip(kept, fresh, strict=True))
        question = self._questions[-1] if self._question_edited or whole else item.question
        retired_options = tuple(each for each in item.retired if each.text != options[place].text)
        revised = replace(item, question=question, options=options, key=options[place].id, retired=retired_options)
        changed = (revised.content_hash, revised.key) != (item.content_hash, item.key)
        stands = bool(self._vouched) and not self.lapses and not self.unsure
        unreviewed = tuple(option.id for option in options if stands and option.text not in self._vouched)
        reopenings = [each for each in self.decisions if each.action == "reopen"]
        return replace(
            revised,
            decisions=tuple(each.id for each in (*reopenings, *self.applied)),
            corrected=self._corrects or (not whole and (item.corrected or changed)),
            reviewed_hash=revised.content_hash if stands and not unreviewed else None,
            unreviewed=unreviewed,
        )

    @property
    def _corrects(self) -> bool:
        return (
            self._questions[-1] != self.source.question
            or self._key is not self._slots[self.source.key_index]
            or any(slot.dropped or slot.edited for slot in self._slots)
        )

    def _slot_of(self, option: Option) -> _Slot | None:
        known = [slot for slot in self._slots if option.text in slot.texts]
        known.sort(key=lambda slot: (slot.position != option.position, slot.text != option.text, slot.dropped))
        return known[0] if known else None

    def _kept(self, item: Item, slots: dict[str, _Slot | None], whole: bool) -> list[tuple[Option, _Slot | None]]:
        kept: list[tuple[Option, _Slot | None]] = []
        written = {slot.text for slot in self._slots if slot.edited and not slot.dropped}
        for option in item.options:
            slot = slots[option.id]
            if slot is None and whole and option.origin == "edited" and option.position is not None:
                continue
            if slot and (slot.dropped or (option.position is None and slot.position is not None and slot.edited)):
                continue
            if slot and slot.edited and slot.text != option.text:
                option = Option("", slot.text, option.position, origin="edited")
            elif option.origin in ("generated", "harvested") and option.text in written and not (slot and slot.edited):
                continue  # another writer happened on the reviewers' words
            kept.append((option, slot))
        return kept

    def _with_slot(self, kept: list[tuple[Option, _Slot | None]], slot: _Slot) -> list[tuple[Option, _Slot | None]]:
        """Brings an option back. One that people chose as the key outlives its writer, in a new option's place."""
        origin: Origin = "edited" if slot.edited else "generated" if slot.position is None else "source"
        entry = (Option("", slot.text, slot.position, origin), slot)
        spare = [
            n for n, (option, other) in enumerate(kept) if option.origin in ("generated", "harvested") and other is None
        ]
        draw = int(digest(slot.text)[:8], 16)
        if spare and slot.position is None:
            place = spare[draw % len(spare)]
            return [*kept[:place], entry, *kept[place + 1 :]]
        if may_move(self.source) and (slot.position is None or any(option.position is None for option, _ in kept)):
            place = draw % (len(kept) + 1)
        else:
            place = len(kept) if slot.position is None else slot.position
        return [*kept[:place], entry, *kept[place:]]

    def _allow_for_edits_made_at_source(self) -> None:
        """A maintainer who copies an erratum into the source has changed nothing that people decided on."""
        for decision in reversed(self.decisions):
            if not (basis := decision.basis) or self._is_current(basis):
                continue
            if decision.action == "edit_question" and decision.text in self._questions:
                self._questions.insert(0, basis.question)
            elif decision.action == "edit_option" and (old := basis.options.get(str(decision.option))):
                reworded = next((slot for slot in self._slots if decision.text in slot.texts), None)
                if reworded and all(old not in slot.texts for slot in self._slots):
                    reworded.texts.insert(0, old)

    def _is_current(self, basis: Basis) -> bool:
        """Whether the source record still reads as it did."""
        if (basis.source.question, basis.pictures) != (self.source.question, self.source.pictures):
            return False
        if self.source.open_answer and self.source.cot_content:
            return True  # its one option is a model's reading of the solution, not the source's text
        return sorted(basis.source_options) == sorted(self.source.texts) and not self._has_moved(basis)

    def _has_moved(self, basis: Basis) -> bool:
        """An option such as "Both A and B" says something else once A or B does."""
        slots = self._slots
        moved = any(n >= len(slots) or text not in slots[n].texts for n, text in enumerate(basis.source_options))
        return moved and not may_move(self.source)

    def _take(self, run: list[Decision]) -> None:
        """Decisions on one content, which apply together or not at all. Where two conflict, the later wins."""
        if not (basis := run[0].basis):
            self.lapses += [
                Lapse(each, "the item that it was made on has changed or gone, and may be this one") for each in run
            ]
            return
        risky = any(each.action in ("drop_option", "edit_option", "change_key") for each in run)
        before = self._snapshot() if risky else {}  # no other action can leave the item unusable
        problem = self._apply(run, basis)
        if not problem:
            return
        is_as_seen = (basis.content.hash, basis.key) == (self.source.content_hash, self.source.key)
        if is_as_seen and list(self.decisions) == run:
            raise Inapplicable(run[-1], problem)
        outcome(basis.as_item(), run)  # raises if they never did fit
        vars(self).update(before)
        self.lapses += [Lapse(each, "it does not fit the item as that is now") for each in run]

    def _snapshot(self) -> dict[str, Any]:
        """All attributes in one copy, so that those which share a slot still do. The frozen inputs need none."""
        return deepcopy(vars(self), memo={id(each): each for each in (self.source, *self.decisions)})

    def _apply(self, run: list[Decision], basis: Basis) -> str | None:
        if run[0].content_hash not in self._names:
            self._names[run[0].content_hash] = {name: self._find(name, basis) for name in basis.options}
        named = self._names[run[0].content_hash]
        same_question = basis.question in self._questions and basis.pictures == self.source.pictures
        same_question = same_question and not self._has_moved(basis)
        keyed, applied = False, []
        for decision in run:
            if decision.option and decision.option not in named:
                raise InputError(
                    f"{decision.where}: {decision.source_id} has no option `{decision.option}`. "
                    f"Use one of {', '.join(named)}."
                )
            if reason := self._carry_out(decision, basis, named.get(str(decision.option)), same_question):
                self.lapses.append(Lapse(decision, reason))
            elif decision.action != "cannot_tell":
                applied.append(decision)
                keyed |= decision.action in ("accept", "change_key")
        self.applied += applied
        if self.drop or not applied:
            return None
        if same_question and (keyed or named.get(basis.key) is self._key):
            self._vouched |= {slot.text for slot in named.values() if slot}
            if self._is_current(basis):
                self._clear_lapses(applied[-1], of_the_key_too=keyed or bool(applied[-1].task))
        return self._problem(run, basis.as_item(), named)

    def _find(self, option_id: str, basis: Basis) -> _Slot | None:
        text, slots = basis.options[option_id], self._slots
        known = sorted((slot for slot in slots if text in slot.texts), key=lambda s: s.dropped or s.text != text)
        if known:
            repeat = int(option_id.partition("-")[2] or 1)
            return known[min(repeat, len(known)) - 1]
        if text in basis.source_options or not basis.source_options:
            return None
        slots.append(_Slot([text], None))
        return slots[-1]

    def _carry_out(self, decision: Decision, basis: Basis, slot: _Slot | None, same_question: bool) -> str | None:
        """Returns why the decision has lapsed, if it has."""
        action = decision.action
        if action == "drop_item":
            if not (self._is_current(basis) or (same_question and decision.fault == "unclear_question")):
                return "the item has changed since"
            self.drop = decision
        elif action in ("drop_option", "edit_option"):
            if slot is None:
                respelt = set(self.source.texts) - {*basis.source_options, *basis.options.values()}
                return "that option has changed since" if respelt or decision.text else None
            slot.dropped = not decision.text
            if decision.text and decision.text != slot.text:
                slot.texts.append(decision.text)
                slot.edited = True
        elif not same_question:
            return "options have moved" if self._has_moved(basis) else "the question has changed since"
        elif action == "cannot_tell":
            self.unsure = decision
            return None
        elif action == "edit_question":
            self._questions.append(str(decision.text))
            self._question_edited = True
        elif action in ("accept", "change_key"):
            if slot is None:
                return "that option has changed since"
            if action == "accept" and slot is not self._key:
                return "the key is now another"
            if action == "accept":
                self.drop = None
            else:
                self.lapses = [each for each in self.lapses if each.decision.action not in ("accept", "change_key")]
            self._key, self._key_decided = slot, True
        self.unsure = None
        return None

    def _clear_lapses(self, review: Decision, *, of_the_key_too: bool) -> None:
        self.lapses = [
            lapse
            for lapse in self.lapses
            if lapse.decision.time >= review.time or (lapse.decision.action == "change_key" and not of_the_key_too)
        ]

    def _problem(self, run: Sequence[Decision], seen: Item, named: dict[str, _Slot | None]) -> str | None:
        shown = {slot for slot in named.values() if slot} | {slot for slot in self._slots if slot.position is not None}
        kept = [slot for slot in shown if not slot.dropped]
        texts = [slot.text for slot in kept]
        touched = {named[str(each.option)] for each in run if each.action in ("drop_option", "edit_option")} - {None}
        if self._key.dropped:
            return "drop its key. Change the key too, or drop the item."
        if touched and len(kept) < 2:
            return "leave fewer than two options. Drop the item instead."
        if any(texts.count(slot.text) > 1 for slot in kept if slot in touched):
            return "give two options the same text. Drop one of them instead."
        others = [place for place, each in enumerate(seen.options) if named.get(each.id) not in touched]
        if touched - {*kept} and any(names_places(seen, place) for place in others):
            return "drop an option, which moves the letters that another option refers to. Reword that one too."
        return None


def basis_of(shown: Item, source: Item, expanded: bool | None = None) -> Basis:
    options = {option.id: option.text for option in shown.options}
    source_question = None if source.question == shown.question else source.question
    expanded = is_expanded(shown) if expanded is None else expanded
    return Basis(shown.question, options, shown.key, source.texts, source_question, expanded, pictures=shown.pictures)


def is_expanded(item: Item) -> bool:
    return bool(item.retired) or any(option.position is None for option in item.options)


def outcome(seen: Item, decisions: Iterable[Decision]) -> Item:
    """What decisions on one content make of that content, whatever the source now says."""
    alone = basis_of(seen, seen)
    return Corrections(seen, [replace(each, basis=alone, replaces=()) for each in decisions]).imposed_on(seen)


def _content(decision: Decision) -> object:
    basis = decision.basis
    return decision.content_hash, basis and (basis.source_question, basis.source_options)
