"""Applies people's decisions to the items whose content they saw."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from benchrefresh.errors import InputError
from benchrefresh.items import Decision, Fate, Item, Option, source_options
from benchrefresh.options.structure import names_letters


class Decided(NamedTuple):
    items: list[Item]
    dropped: list[Fate]
    applied: set[str]  # decision ids


def apply_decisions(items: Iterable[Item], decisions: Sequence[Decision]) -> Decided:
    by_content: dict[str, list[Decision]] = defaultdict(list)
    for decision in decisions:
        by_content[decision.content_hash].append(decision)
    result = Decided([], [], set())
    for item in items:
        drop = None
        # An edit makes new content, which may have been reviewed in its turn.
        while not drop and (due := [each for each in by_content[item.content_hash] if each.id not in item.decisions]):
            item, drop = _apply_review(item, due)
        result.applied.update(item.decisions)
        if drop:
            result.dropped.append(Fate(item.source_id, "dropped", f"dropped by {drop.reviewer} on {drop.time.date()}"))
        else:
            result.items.append(item)
    return result


def in_force(decisions: Iterable[Decision], kept: Iterable[Item], dropped: Iterable[Item]) -> list[Decision]:
    """The decisions that were applied, each under its item's present id: a row's number shifts when others go."""
    holders = {name: item.source_id for item in kept for name in item.decisions}
    gone = {item.content_hash: item.source_id for item in dropped}
    gone_ids = set(gone.values())
    found = []
    for decision in decisions:
        source_id = holders.get(decision.id)
        if not source_id and decision.action == "drop_item":
            # An item that was edited and then dropped has neither content any more.
            source_id = gone.get(decision.content_hash, decision.source_id)
            source_id = source_id if source_id in gone_ids else None
        if source_id:
            found.append(replace(decision, source_id=source_id))
    return found


def _apply_review(item: Item, decisions: list[Decision]) -> tuple[Item, Decision | None]:
    """All decisions on one content. Where two conflict, the later wins."""
    key, question, drop = item.key, item.question, None
    changes: dict[str, Decision] = {}
    applied = []
    for decision in decisions:
        if decision.option and decision.option not in {option.id for option in item.options}:
            known = ", ".join(option.id for option in item.options)
            raise InputError(
                f"{decision.where}: {item.source_id} has no option `{decision.option}`. Use one of {known}."
            )
        if decision.action == "accept" and decision.option != key:
            continue  # it vouches for a key that this item does not have
        applied.append(decision)
        if decision.action in ("accept", "drop_item"):
            drop = decision if decision.action == "drop_item" else None
        elif decision.action == "change_key":
            key = str(decision.option)
        elif decision.action == "edit_question":
            question = str(decision.text)
        else:
            changes[str(decision.option)] = decision
    seen = (*item.decisions, *(decision.id for decision in decisions))
    if drop or not applied:
        return replace(item, decisions=seen), drop
    options = _changed_options(item.options, changes)
    kept = tuple(option for option in options.values() if option)
    new_key = options[key]
    where = f"{applied[-1].where}: the decisions on {item.source_id}"
    if new_key is None:
        raise InputError(f"{where} drop its key. Add a `change_key`, or drop the item.")
    _check_options(item, kept, changes, where)
    revised = replace(item, question=question, options=kept, key=new_key.id, decisions=seen)
    changed = revised.content_hash != item.content_hash or revised.key != item.key
    return replace(revised, corrected=item.corrected or changed, reviewed_hash=revised.content_hash), None


def _changed_options(options: Sequence[Option], changes: dict[str, Decision]) -> dict[str, Option | None]:
    """By old id. Ids are given afresh, since a repeated option's id has a suffix until its twin is gone."""
    changed: dict[str, Option | None] = {option.id: option for option in options}
    for old_id, decision in changes.items():
        position = next(option.position for option in options if option.id == old_id)
        changed[old_id] = Option("", decision.text, position, origin="edited") if decision.text else None
    kept = {old_id: option for old_id, option in changed.items() if option}
    fresh = source_options(option.text for option in kept.values())
    return changed | {old_id: replace(kept[old_id], id=new.id) for old_id, new in zip(kept, fresh, strict=True)}


def _check_options(item: Item, kept: tuple[Option, ...], changes: dict[str, Decision], where: str) -> None:
    texts = [option.text for option in kept]
    if changes and len(kept) < 2:
        raise InputError(f"{where} leave fewer than two options. Drop the item instead.")
    if any(texts.count(str(decision.text)) > 1 for decision in changes.values()):
        raise InputError(f"{where} give two options the same text. Drop one of them instead.")
    if len(kept) < len(item.options) and any(
        names_letters(option.text) and option.id not in changes for option in item.options
    ):
        raise InputError(
            f"{where} drop an option, which moves the letters that another option refers to. "
            "Add an `edit_option` with that option's right text."
        )
