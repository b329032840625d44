"""What `derive`, `diff`, `analyse` and `saturation` print."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchrefresh.api.panels import Derivation
from benchrefresh.common.wording import counted, dollars, excerpt
from benchrefresh.distractors.shortcuts.estimates import FEWEST_ITEMS
from benchrefresh.release.rendering import Table, decimals, percent

if TYPE_CHECKING:
    from benchrefresh.release.deriving.comparing import ComparedRelease, Comparison
    from benchrefresh.release.deriving.difference import Difference, Edit, ItemState, Model, Move

Record = Mapping[str, Any]
SHOWN = 10
NAMES_SHOWN = 3
CAUSES = {
    "item_added": "new item",
    "item_removed": "no longer released",
    "wording": "new wording",
    "key": "new key",
    "votes": "votes",
    "threshold": "threshold",
    "rule": "selection rule",
}


def diff_text(comparison: Comparison) -> str:
    found = comparison.difference
    lines = [*_side_lines("A", comparison.before), *_side_lines("B", comparison.after)]
    written = comparison.distractors
    if any(written) and (comparison.before.pilot or comparison.after.pilot or found.items_edited):
        lines += ["", *_writer_lines(written)]
    if found.panel_changes:
        lines += ["", "Panel", *_first([f"  {change}" for change in found.panel_changes])]
    for direction in ("entered", "left"):
        lines += ["", *_move_lines(direction, [move for move in found.moves if move.direction == direction])]
    lines += ["", f"Core: {len(found.entered_core):,} entered, {len(found.left_core):,} left"]
    lines += ["", *_item_lines(found), "", *_model_lines(found.models)]
    lines += [f"Warning: {warning}" for warning in comparison.warnings]
    return "\n".join(lines)


def _side_lines(letter: str, version: ComparedRelease) -> list[str]:
    side = version.summary()
    undecided = f", {side['undecided']:,} undecided" if side["undecided"] else ""
    sizes = f"{side['hard']:,} of {counted(side['full'], 'item')} hard{undecided}"
    sizes += "" if side["core"] is None else f", {side['core']:,} in core"
    return [f"{letter}  {side['label']}: panel {side['panel']}, {sizes}", f"   {side['rule']}"]


def _writer_lines(sides: Sequence[Record | None]) -> list[str]:
    def figures(side: Record) -> dict[str, Any]:
        return {
            "Writer": side["writer"],
            "Prompt": side["prompt"] or "default",
            "Places for new options": side["places"],
            "Yield: places filled": percent(side["filled"] / side["places"] if side["places"] else None),
            "Candidates rejected": sum(side["rejected"].values()) if side["places"] else None,
            **{f"Rejected: {reason}": side["rejected"].get(reason, 0) for reason, _ in reasons.most_common()},
            "The judge doubts: new options, rejected": side["withheld"],
            "The judge doubts: keys": side["doubted_keys"],
            "The judge doubts: source options": side["doubted_options"],
            "Shortcuts: best score without the question": percent(side["best_guess"]),
            "Shortcuts: chance": percent(side["chance"]),
            "Pull: new options that a member chose": percent(side["chosen"]),
            "Pull: members for each new option": decimals(side["pull"]),
            "Pull: members for each wrong source option": decimals(side["source_pull"]),
            "Cost": None if side["cost"] is None else dollars(side["cost"]),
            "Cost, projected for all the items": None if side["cost"] is None else dollars(side["projected_cost"]),
        }

    reasons = sum((Counter(side["rejected"]) for side in sides if side), Counter[str]())
    first, second = (figures(side) if side else {} for side in sides)
    rows = [(title, first.get(title), second.get(title)) for title in first or second]
    lines = ["Distractors", *Table(("", "A", "B"), rows, left=[0]).lines]
    if any(side and side["best_guess"] is None for side in sides):
        lines.append(f"  Shortcuts are measured from {FEWEST_ITEMS} items on.")
    if any(side and side["pull"] is None for side in sides):
        lines.append("  Pull is measured where the panel has `sees: expanded`.")
    return lines


def _first(lines: list[str], total: int | None = None) -> list[str]:
    more = (len(lines) if total is None else total) - SHOWN
    return [*lines[:SHOWN], f"  and {more:,} more; --json has them all"] if more > 0 else lines


def _move_lines(direction: str, moves: Sequence[Move]) -> list[str]:
    title = f"{direction.capitalize()} the hard subset: {counted(len(moves), 'item')}"
    if not moves:
        return [title]
    causes = Counter(_cause(move) for move in moves)
    lines = [f"{title} ({', '.join(f'{count:,} by {cause}' for cause, count in causes.most_common())})"]
    if deciders := Counter(name for move in moves for name in move.deciding_members):
        lines.append(f"  Deciding votes: {_names([f'{name} ({count:,})' for name, count in deciders.most_common()])}")
    rows = [
        (str(move.question_id), move.source_id, _votes(move.before), _votes(move.after), _why(move))
        for move in moves[:SHOWN]
    ]
    header, *table = Table(("question_id", "source_id", "Right in A", "Right in B", "Why"), rows, left=(0, 1, 4)).lines
    return [*lines, header, *_first(table, len(moves))]


def _cause(move: Move) -> str:
    return " and ".join(CAUSES[cause] for cause in move.causes)


def _why(move: Move) -> str:
    return _cause(move) + (f": {_names(move.deciding_members)}" if move.deciding_members else "")


def _names(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more


def _votes(standing: ItemState | None) -> str:
    if standing is None:
        return "–"
    return f"{standing.correct}" + (f" (+{standing.no_vote} no vote)" if standing.no_vote else "")


def _item_lines(found: Difference) -> list[str]:
    edits = sorted(found.items_edited, key=lambda edit: edit.key_after is None)
    counts = {
        "added": len(found.items_added),
        "removed": len(found.items_removed),
        "with a new key": sum(edit.key_after is not None for edit in edits),
        "with other options": sum(bool(edit.options_added or edit.options_removed) for edit in edits),
        "with a new question": sum(edit.question_after is not None for edit in edits),
        "with options reordered": len(found.items_reordered),
    }
    summary = ", ".join(f"{count:,} {words}" for words, count in counts.items() if count) or "the same in both"
    return [f"Items: {summary}", *_first([_edit_line(edit) for edit in edits[:SHOWN]], len(edits))]


def _edit_line(edit: Edit) -> str:
    parts = []
    if edit.key_before is not None and edit.key_after is not None:
        parts.append(f"key {excerpt(edit.key_before, 40)} -> {excerpt(edit.key_after, 40)}")
    if edit.question_after is not None:
        parts.append(f"question now {excerpt(edit.question_after)}")
    for words, texts in (("lost", edit.options_removed), ("gained", edit.options_added)):
        if texts:
            parts.append(f"{words} {_names([excerpt(text, 30) for text in texts])}")
    return f"  {edit.question_id} ({edit.source_id}): {'; '.join(parts)}"


def _model_lines(models: Sequence[Model]) -> list[str]:
    def row(model: Model) -> tuple[str, ...]:
        old, new = model.before, model.after
        seat = "" if old.on_panel == new.on_panel else " (added)" if new.on_panel else " (removed)"
        return (
            model.name + seat,
            *(f"{percent(getattr(old, part))} -> {percent(getattr(new, part))}" for part in ("full", "hard", "core")),
            f"{old.rank or '–'} -> {new.rank or '–'}",
            " -> ".join(dict.fromkeys((old.protocol, new.protocol))),
        )

    return [
        "Scores. The rank is on hard, where a member scores too low, as it helped to choose the items.",
        *Table(("Model", "Full", "Hard", "Core", "Rank", "Protocol"), list(map(row, models)), left=(0, 5)).lines,
    ]


def derived_text(derived: Derivation, release: Path, output: Path) -> str:
    undecided = f", {derived['undecided']:,} undecided for lack of votes" if derived["undecided"] else ""
    moved = f"({derived.entered:,} entered, {derived.left:,} left)"
    lines = [
        f"{derived.name}: release in {output}, with panel {derived.panel}",
        f"  Rule      {derived.rule}",
        f"  Full      {counted(derived['full'], 'item')}",
        f"  Hard      {counted(derived['hard'], 'item')} {moved}{undecided}",
        f"  Core      {counted(derived['core'], 'item')}",
        *[f"  Calls     {derived.model_calls:,}, for {dollars(derived.cost)}"] * bool(derived.model_calls),
        *(f"Warning: {warning}" for warning in derived.warnings),
        "",
        "Next:",
        f"  Open {output / 'report.html'}",
        f"  See why items moved: benchrefresh diff {shlex.join([str(release), str(output)])}",
    ]
    return "\n".join(lines)


def analysis_text(analysis: Record) -> str:
    members = sorted(analysis["members"], key=lambda member: -(member["full"] or 0))
    shares = ("Full (%)", "Hard (%)", "Adjusted (%)", "Core (%)")
    keys = ("name", "full", "hard", "corrected", "core", "ability", "no_answer", "no_vote", "protocol")
    scores = [[decimals(each[key]) if key == "ability" else each[key] for key in keys] for each in members]
    sweep = [
        (
            level := row["max_correct"],
            row["size"],
            row["undecided"],
            "<- this release" * (level == analysis["max_correct"]),
        )
        for row in analysis["sweep"]
    ]
    lines = [
        f"Panel {analysis['panel']}: {analysis['hard']:,} of {counted(analysis['full'], 'item')} are hard.",
        analysis["rule"],
        "",
        "Members. `Adjusted` is the score on hard, had the member not helped to choose it. It takes eight members.",
        *Table(("Member", *shares, "Ability", "No answer", "No vote", "Protocol"), scores, left=(0, 8)).lines,
        "",
        *_redundancy_lines(members),
        "",
        "Thresholds.",
        *Table(("At most right", "Hard", "Undecided", ""), sweep).lines,
    ]
    if analysis["saturation"]:
        lines += ["", "Saturation of the full set, by this panel's best member.", *_headroom(analysis["saturation"])]
    if analysis["stopped_early"]:
        lines += ["", "Warning: with `stop_early`, members saw different items, so they cannot be compared."]
    return "\n".join(lines)


def _redundancy_lines(members: list[Record]) -> list[str]:
    pairs = {
        tuple(sorted((each["name"], likeness["closest"]))): likeness["shared_mistakes"]
        for each in members
        if (likeness := each["likeness"]) and likeness["redundant"]
    }
    if not pairs:
        return ["No member was found to repeat another's mistakes."]
    return [
        "Redundant members. One of each pair adds little, and gives their shared mistakes two votes.",
        *(
            f"  {one} and {other}: {shared:.1%} of their mistakes are the same"
            for (one, other), shared in sorted(pairs.items(), key=lambda pair: -pair[1])
        ),
    ]


def saturation_text(found: Record) -> str:
    rows = [(each["name"], each["score"], each["items"], each["protocol"]) for each in found["models"]]
    lines = [*Table(("Model", "Score (%)", "Items", "Protocol"), rows).lines, "", *_headroom(found)]
    if not found["error_rate_given"]:
        lines += [
            "",
            "Faulty items take up some of that headroom. If a review has measured their share, give --error-rate.",
        ]
    return "\n".join(lines)


def _headroom(found: Record) -> list[str]:
    verdict = {True: "due", False: "not due", None: "cannot say"}[found["refresh_due"]]
    rivals = ", ".join(name for name in found["tied"] if name != found["best"])
    lines = [
        f"  Best      {found['best']}, {found['best_score']:.1%} of {counted(found['items'], 'item')}",
        "  Faulty    unknown"
        if found["error_rate"] is None
        else f"  Faulty    {found['error_rate']:.1%} of items, costing it {100 * found['lost_to_errors']:.1f} points",
        f"  Headroom  {'at most ' * (found['error_rate'] is None)}{100 * found['headroom']:.1f} points",
        f"  Top       {len(found['tied'])} models cannot be told apart: it and {rivals}"
        if rivals
        else "  Top       no other model is level with it",
        f"  Refresh   {verdict}: {found['reason']}",
    ]
    if found["left_out"]:
        lines.append(f"Warning: not ranked, for too few answers: {', '.join(found['left_out'])}.")
    return lines
