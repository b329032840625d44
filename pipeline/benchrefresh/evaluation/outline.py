"""Results as sections of tables, and the files that they are written to."""

import json
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from benchrefresh.common.errors import InputError
from benchrefresh.common.files import csv_bytes, json_bytes
from benchrefresh.common.wording import counted, printable
from benchrefresh.evaluation.cells import PARTS, Accuracy, Cell, Scores
from benchrefresh.evaluation.comparisons import Drop, Gap
from benchrefresh.evaluation.exam import title_of
from benchrefresh.evaluation.results import Results
from benchrefresh.evaluation.sensitivity import SHUFFLES, Spread
from benchrefresh.release.rendering import NOTHING, Table, render

PROSE_WIDTH = 120
BY_CATEGORY = "By category"
SETS = [part.title() for part in PARTS]
SUFFIXES = (".md", ".html", ".csv", ".json")

T = TypeVar("T", Cell, Drop)


@dataclass(frozen=True)
class Figure:
    """A table entry with a part in smaller print, and a score for a page to draw."""

    text: str
    aside: str = ""
    score: Accuracy | None = None

    def __str__(self) -> str:
        return f"{self.text} ({self.aside})"


class Section(NamedTuple):
    title: str
    text: str
    tables: list[Table]
    is_detail: bool = False  # left out of the terminal unless asked for, and folded on a page


class Outline(NamedTuple):
    title: str
    text: str
    alerts: list[str]
    warnings: list[str]
    sections: list[Section]

    def for_terminal(self, by_category: bool) -> str:
        def prose(text: str) -> str:
            return textwrap.fill(text, PROSE_WIDTH, break_long_words=False, break_on_hyphens=False)

        lines = [self.title, prose(self.text)]
        for title, text, tables, is_detail in self.sections:
            if not is_detail or (by_category and title == BY_CATEGORY):
                lines += ["", title, prose(text)]
                for table in tables:
                    lines += ["", *([prose(table.title)] if table.title else []), *table.lines]
        if self.warnings or self.alerts:
            lines += ["", *(prose(f"Warning: {text}") for text in (*self.warnings, *self.alerts))]
        return "\n".join(lines)


def outline(results: Results) -> Outline:
    release, made = results.release, results.implementation
    asked = len(results.source_ids)
    size = counted(asked, "item") if asked == release["items"] else f"{asked:,} of {release['items']:,} items"
    if results.carried_over:
        size = f"Earlier answers, scored again: {results.carried_over} {counted(release['items'], 'item')} in all"
    ranked = [sorted(group, key=lambda cell: -cell.full.accuracy) for group in _by_protocol(results.cells)]
    sections = [
        Section(
            "Scores",
            "In percent, with 95% intervals. Each table is one protocol: compare models within a table only. "
            "Replies with no answer are counted for full / hard / core. Calls and tokens are per item.",
            [_scores(group, results.standard_protocol) for group in ranked],
        ),
        _open_drops(results),
        _drops(results),
        _lifts(results),
        _pairs(results),
        _samples(results.cells),
        _sensitivity(results),
        _categories(ranked),
        _definitions(ranked),
    ]
    return Outline(
        f"Results on {title_of(release)}",
        f"{size}, with the sets of panel {release['panel']} (items {release['items_hash']}). "
        f"Measured by benchrefresh {made['version']}, commit {made['commit'] or 'unknown'}.",
        [str(flip) for flip in results.flips],
        [*(f"{each.model} was not measured: {each.reason}" for each in results.unable), *results.warnings],
        [section for section in sections if any(table.rows for table in section.tables)],
    )


def _by_protocol(results: Iterable[T]) -> list[list[T]]:
    groups: dict[tuple[str, str], list[T]] = {}
    for each in results:
        groups.setdefault((each.protocol, each.protocol_hash), []).append(each)
    return list(groups.values())


def _score(score: Accuracy | None) -> Figure | None:
    if score is None:
        return None
    return Figure(f"{100 * score.accuracy:.1f}", f"{100 * score.low:.1f} to {100 * score.high:.1f}", score)


def _gap(gap: Gap | None, sign: str = "+") -> Figure | None:
    if gap is None:
        return None
    p = "p < 0.001" if gap.p < 0.001 else f"p = {gap.p:.3f}"
    return Figure(f"{100 * gap.value:{sign}.1f}", f"{100 * gap.low:{sign}.1f} to {100 * gap.high:{sign}.1f}, {p}")


def _unanswered(scores: Scores) -> str:
    return " / ".join(f"{sum(score.non_answers.values()):,}" if score else NOTHING for score in scores.values())


def _size(score: Accuracy | None) -> str:
    return f"{counted(score.items, 'item')}, chance {score.chance:.1%}" if score else "no items"


def _scores(group: Sequence[Cell], standard: str) -> Table:
    first = group[0]
    rows = [
        [
            cell.model,
            *map(_score, cell.scores.values()),
            _unanswered(cell.scores),
            _span(cell),
            f"{cell.calls_per_item:g}",
            f"{cell.input_tokens_per_item:,.0f} / {cell.output_tokens_per_item:,.0f}",
        ]
        for cell in group
    ]
    role = ", the standard protocol" if first.protocol == standard else ""
    guesses = " A non-answer counts as a guess." * (first.definition["non_answer"] == "guess")
    matcher = f" Matched by rules and {first.definition.get('matcher') or 'no model'}." * bool(first.open_answers)
    caption = (
        f"{first.protocol} v{first.definition['version']} ({first.protocol_hash}){role}. "
        f"{' '.join(f'{part.title()}: {_size(first.scores[part])}.' for part in PARTS)}{guesses}{matcher}"
    )
    columns = ["Model", *SETS, "No answer", "Shots", "Calls", "Tokens in / out"]
    return Table(columns, rows, caption, left=[0])


def _span(cell: Cell) -> str:
    counts = list(cell.shots_used) or ["0"]
    return counts[0] if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"


def _open_drops(results: Results) -> Section:
    rows = [
        [each.model, part, score.items, _score(each.with_options[part]), _score(score), _gap(each.gaps[part], "-")]
        for each in results.open_drops
        for part, score in each.open.items()
        if score
    ]
    overs = " or ".join(dict.fromkeys(each.over for each in results.open_drops))
    text = (
        f"The items that stand alone, under {overs} and under open. The drop is what the options gave away, in points."
    )
    return Section("Without options", text, [Table(["Model", "Set", "Items", "With options", "Open", "Drop"], rows)])


def _drops(results: Results) -> Section:
    def table(group: Sequence[Drop]) -> Table:
        rows = [
            [
                each.model,
                *map(_score, (each.source["full"], *each.successor.values())),
                _gap(each.gaps["full"], sign="-"),
                None if each.to_hard is None else f"{100 * each.to_hard:.1f}",
            ]
            for each in sorted(group, key=lambda each: -each.source["full"].accuracy if each.source["full"] else 0)
        ]
        caption = f"{group[0].protocol} ({group[0].protocol_hash}). Source: {_size(group[0].source['full'])}."
        return Table(["Model", "Source", *SETS, "Drop to full", "Drop to hard"], rows, caption, left=[0])

    text = (
        "The source is the same items with the source's options, so open answers are left out of every column. A drop "
        "is the source's score minus the successor's, in points."
    )
    return Section("From source to successor", text, list(map(table, _by_protocol(results.drops))))


def _lifts(results: Results) -> Section:
    order = list(dict.fromkeys(cell.model for cell in results.cells))
    lifts = sorted(results.lifts, key=lambda lift: order.index(lift.model))
    rows = [[each.model, each.protocol, each.over, *(_gap(each.gaps.get(part)) for part in PARTS)] for each in lifts]
    text = "Points that a model gains from the procedure alone, on the same items."
    return Section("Lift", text, [Table(["Model", "Protocol", "Over", *SETS], rows)])


def _pairs(results: Results) -> Section:
    rows = [
        [each.protocol, each.first, each.second, *(_gap(each.gaps.get(part)) for part in PARTS)]
        for each in results.pairs
    ]
    text = "First minus second, in points, on the same items. Each p allows for the number of pairs under its protocol."
    return Section("Paired tests", text, [Table(["Protocol", "First", "Second", *SETS], rows)])


def _samples(cells: Sequence[Cell]) -> Section:
    def rows(cell: Cell) -> Iterator[list[Any]]:
        steps = [(each.samples, each.threshold, each.scores) for each in cell.by_samples]
        for samples, threshold, scores in [*steps, (cell.definition["samples"], cell.threshold, cell.scores)]:
            origin = f"fitted on {cell.fitted_on_items:,}" if cell.fitted_on_items else "given"
            routing = None if threshold is None else Figure(f"{threshold:.3f}", origin)
            yield [cell.model, cell.protocol, samples, routing, *map(_score, scores.values())]

    text = (
        "One set of samples serves every count. Routing takes the majority if its share is over the threshold, and the "
        "fallback's answer if not; thresholds are fitted on validation items."
    )
    columns = ["Model", "Protocol", "Samples", "Threshold", *SETS]
    return Section("Samples", text, [Table(columns, [row for cell in cells if cell.by_samples for row in rows(cell)])])


def _sensitivity(results: Results) -> Section:
    def spread(each: Spread) -> Figure:
        return Figure(f"{100 * each.range:.1f}", f"noise {100 * each.noise:.1f}")

    rows = [
        [
            study.model,
            "letter likelihoods" if study.method == "likelihood" else "direct replies",
            part,
            swing.items,
            spread(swing.styles),
            spread(swing.orders),
            _gap(swing.reasoning_gain),
            swing.non_answers,
        ]
        for study in results.sensitivity
        for part, swing in study.swings.items()
    ]
    text = (
        f"The range of scores in points, over 24 prompt styles and over {SHUFFLES + 1} option orders, and what cot "
        "gains over direct. The source is the same items with the source's options. The noise is the range to expect "
        "if no style or order were better than another, so only a range well above it shows sensitivity."
    )
    columns = [
        "Model",
        "Asked for",
        "Set",
        "Items",
        "Over styles",
        "Over orders",
        "Gain from reasoning",
        "No answer (%)",
    ]
    return Section("Prompt sensitivity", text, [Table(columns, rows)])


def _categories(ranked: Sequence[Sequence[Cell]]) -> Section:
    def table(group: Sequence[Cell]) -> Table:
        rows = [
            [
                name or "(none)",
                cell.model,
                " / ".join(f"{score.items:,}" if score else "0" for score in scores.values()),
                *map(_score, scores.values()),
                " / ".join(f"{100 * score.chance:.1f}" if score else NOTHING for score in scores.values()),
                _unanswered(scores),
            ]
            for name in group[0].by_category
            for cell in group
            for scores in [cell.by_category[name]]
        ]
        columns = ["Category", "Model", "Items", *SETS, "Chance", "No answer"]
        return Table(columns, rows, group[0].protocol, left=[0, 1])

    tables = [table(group) for group in ranked if len(group[0].by_category) > 1]
    return Section(BY_CATEGORY, "Three figures in a row are for full / hard / core.", tables, is_detail=True)


def _definitions(ranked: Sequence[Sequence[Cell]]) -> Section:
    def table(group: Sequence[Cell]) -> Table:
        definition = group[0].definition
        fallback = definition["fallback"] and f"{definition['fallback']['name']} [{definition['fallback']['hash']}]"
        rows = [
            [key, json.dumps(value, ensure_ascii=False).replace("  ", " \\u0020")]  # pages would show one space
            for key, value in (definition | {"fallback": fallback}).items()
            if value not in (None, "", [])
        ]
        rows += [[cell.model, f"{cell.sent_as} to {', '.join(cell.served_by) or 'an unnamed model'}"] for cell in group]
        return Table(["Key", "Value"], rows, group[0].protocol)

    return Section(
        "Protocols", "Each in full, with what every model was sent.", list(map(table, ranked)), is_detail=True
    )


def check_result_file(file: Path, release: Path) -> None:
    if file.suffix.lower() not in SUFFIXES:
        raise InputError(f"{file}: the name must end in one of {', '.join(SUFFIXES)}.")
    if file.resolve().is_relative_to(release.resolve()):
        raise InputError(f"{file} is inside the release, which must stay as it is. Name another place.")


def result_file(results: Results, suffix: str) -> bytes:
    if suffix == ".json":
        return json_bytes(results.record())
    if suffix == ".csv":
        rows = results.rows()
        return csv_bytes(list(rows[0]), (list(row.values()) for row in rows))
    return printable(render(f"results{suffix}", "benchrefresh.evaluation", page=outline(results)).decode()).encode()
