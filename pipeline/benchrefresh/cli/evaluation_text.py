"""Results, for the terminal."""

import textwrap

from benchrefresh.cli.layout import columns
from benchrefresh.common.wording import counted, printable
from benchrefresh.evaluation.exam import title_of
from benchrefresh.evaluation.outline import BY_CATEGORY, Outline
from benchrefresh.evaluation.rescoring import Scored
from benchrefresh.panel.analysis.scores import Accuracy
from benchrefresh.release.conformance.checking import Conformance

UNSEEN = {
    "prompts": "add each item's `prompt` to the output, or use --serve",
    "answers": "pass the harness's per-sample log as OUTPUT",
}
PROSE_WIDTH = 120


def conformance_text(found: Conformance) -> str:
    protocol = found.protocol
    label = f"`{protocol.name}` v{protocol.version} ({protocol.hash})"
    if found.differences:
        lines = [f"Differs from {label}:"]
        for kind, source_ids, example in found.differences:
            where = (
                f" ({len(source_ids)} of {counted(found.items, 'item')}, such as {source_ids[0]})" if source_ids else ""
            )
            lines += [f"  {kind}{where}", f"    {example}"]
    else:
        lines = [f"Conforms to {label} on {counted(found.items, 'item')}, in: {', '.join(found.checked)}."]
    if found.score is not None:
        lines.append(f"It scores {found.score:.1%} on the kit; {found.expected_score:.1%} is expected.")
    if found.checked:
        lines += [
            f"Its {aspect} were not checked: {mend}." for aspect, mend in UNSEEN.items() if aspect not in found.checked
        ]
    return printable("\n".join(lines))


def evaluation_text(shown: Outline, by_category: bool) -> str:
    lines = [shown.title, _prose(shown.text)]
    for section in shown.sections:
        asked_for = by_category and section.title == BY_CATEGORY
        if tables := [table for table in section.tables if asked_for or not table.is_detail]:
            lines += ["", section.title, _prose(section.text)]
            for table in tables:
                lines += ["", _prose(table.caption)] if table.caption else [""]
                lines += columns(table.columns, table.rows, range(table.text_columns))
    if shown.warnings or shown.alerts:
        lines += ["", *(_prose(f"Warning: {text}") for text in (*shown.warnings, *shown.alerts))]
    return printable("\n".join(lines))


def _prose(text: str) -> str:
    return textwrap.fill(text, PROSE_WIDTH, break_long_words=False, break_on_hyphens=False)


def score_text(scored: Scored) -> str:
    full, guessed = scored.full, int(scored.marks.guessed.sum())
    kinds = ", ".join(f"{count:,} {status}" for status, count in full.non_answers.items())
    counted_as = f"{guessed:,} counted as a guess at chance" if guessed else "counted as wrong"
    lines = [
        f"{scored.model}: {full.accuracy:.1%}",
        f"  Interval    {_interval(full)}; chance is {full.chance:.1%}",
        f"  Correct     {full.correct:,} of {full.items:,}",
        f"  Unanswered  {sum(full.non_answers.values()):,}" + (f" ({kinds}); {counted_as}" if kinds else ""),
    ]
    for name, part in (("Hard", scored.hard), ("Core", scored.core)):
        if part:
            lines.append(f"  {name}        {part.accuracy:.1%}, {part.correct:,} of {part.items:,}; {_interval(part)}")
    if scored.exam:
        lines.append(f"  Release     {title_of(scored.exam.record())}: {scored.carried_over}")
    lines += [
        f"  Protocol    {scored.protocol}",
        f"  Reader      {scored.reader}" + (f" v{scored.reader_version}" if scored.reader_version else ""),
    ]
    return printable("\n".join(lines))


def _interval(score: Accuracy) -> str:
    return f"{score.low:.1%} to {score.high:.1%} (95%)"
