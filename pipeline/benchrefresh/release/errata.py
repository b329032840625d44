"""What review and replacement changed in the source's items, for those who still use the source."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from benchrefresh.common.items import Action, Decision, Fate, Fault, Item
from benchrefresh.sources.options.arrangement import may_move

Change = tuple[Action, str, str | None]  # with the text before and after


@dataclass(frozen=True, slots=True)
class Erratum:
    source_id: str
    change: Action | Literal["replace_option"]
    fault: Fault | None
    before: str | None
    after: str | None
    reviewer: str
    date: str


def errata(
    source: Sequence[Item],
    reviewed: Iterable[Item],
    fates: Iterable[Fate],
    decisions: Sequence[Decision],
    published: Iterable[Erratum] = (),
) -> list[Erratum]:
    """`decisions` are those in force. Changes to generated options are left out. A repeat shares its twin's.

    `published` has the previous version's errata, which sign for a change whose decision is not on file.
    """
    reviewed = list(reviewed)
    replaced = {item.source_id: item for item in reviewed if item.retired}
    signed = {(each.change, each.before, each.after): each for each in published}
    if not (decisions or replaced or signed):
        return []
    originals = {item.source_id: item for item in source}
    finals = {item.source_id: item for item in reviewed if item.corrected}
    fate_of = {fate.source_id: fate.fate for fate in fates}
    by_id = {decision.id: decision for decision in decisions}
    drops = [decision for decision in decisions if decision.action == "drop_item"]
    drop_of = {name: decision for decision in drops for name in (decision.source_id, decision.content_hash)}
    decided = [*finals, *(source_id for source_id, fate in fate_of.items() if fate == "dropped")]
    twin_of = {_meaning(originals[source_id]): source_id for source_id in decided}
    found: list[Erratum] = []
    for item in source:
        standing = twin_of.get(_meaning(item), "") if fate_of.get(item.source_id) == "duplicate" else item.source_id
        if fate_of.get(standing) == "dropped":
            drop = drop_of.get(item.content_hash) or drop_of.get(standing)
            found += _errata(item, [("drop_item", item.question, None)], [drop] if drop else [], signed)
        elif final := finals.get(standing):
            made = [by_id[name] for name in final.decisions if name in by_id]
            found += _errata(item, _changes(item, originals[standing], final), made, signed)
        if item.source_id in replaced:
            found += _replacements(replaced[item.source_id])
    return found


def _replacements(item: Item) -> Iterator[Erratum]:
    """The source's options that no member chose. A replacement may have been replaced in its turn."""
    successors = {option.replaces: option.text for option in (*item.retired, *item.options) if option.replaces}
    for option in item.retired:
        if option.position is not None:
            text: str | None = option.text
            for _ in successors:
                text = text if text in item.texts else successors.get(text or "")
            yield Erratum(
                item.source_id, "replace_option", None, option.text, text if text in item.texts else None, "", ""
            )


def _meaning(item: Item) -> tuple[str, ...]:
    return (item.content_hash,) if may_move(item) else (item.content_hash, *item.texts)


def _changes(item: Item, twin: Item, final: Item) -> Iterator[Change]:
    """`twin` is the source record that `final` was made from: `item` itself, unless that is a repeat."""
    if final.question != item.question:
        yield "edit_question", item.question, final.question
    now = {option.position: option.text for option in (*final.options, *final.retired) if option.position is not None}
    before = {option.position: option.text for option in twin.options}
    key_now = {text for place, text in now.items() if before.get(place) == item.key_text}
    if final.key_text not in (key_now or {item.key_text}):
        yield "change_key", item.key_text, final.key_text
    for option in twin.options:
        if option.position is not None and (text := now.get(option.position)) != option.text:
            yield "edit_option" if text else "drop_option", option.text, text


def _errata(
    item: Item, changes: Iterable[Change], made: Sequence[Decision], signed: Mapping[Any, Erratum]
) -> Iterator[Erratum]:
    for action, before, after in changes:
        if last := next((each for each in reversed(made) if each.action == action), None):
            fault = last.fault or ("wrong_key" if action == "change_key" else None)
            yield Erratum(item.source_id, action, fault, before, after, last.reviewer, last.time.date().isoformat())
        elif earlier := signed.get((action, before, after)):
            yield replace(earlier, source_id=item.source_id)
