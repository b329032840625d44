"""Turns recorded answers into panel members and their votes."""

from pathlib import Path

from benchrefresh.common.settings.panel import Panel, RecordedMembers
from benchrefresh.panel.members import Member, refuse_namesakes
from benchrefresh.scoring.answers.recorded import RecordedAnswers, read_answers
from benchrefresh.sources.benchmark import source_path


def read_recorded(panel: Panel, root: Path) -> list[RecordedAnswers]:
    recorded = [read_member(each, source_path(each.answers, root)) for each in panel.recorded]
    # A column that may yet turn out to be the key is no member so far.
    refuse_namesakes(
        [*(member.label for member in panel.live), *(name for each in recorded for name in each.certain_models)]
    )
    return recorded


def read_member(entry: RecordedMembers, path: Path) -> RecordedAnswers:
    return read_answers(path, entry.models, entry.answer_format, order=entry.order, encoding=entry.encoding)


def recorded_members(entry: RecordedMembers, answers: RecordedAnswers) -> list[Member]:
    """As they go into the lock, once the answers have been joined to items."""
    content = answers.content_hash(entry)
    members = []
    for name in answers.models:
        # What a log says of itself is never replaced by what the panel file says of it.
        logged = sorted(filter(None, answers.protocols[name]))
        stated = "; ".join(filter(None, [*logged, entry.protocol])) or "not stated"
        members.append(
            Member(
                name=name,
                answers=answers.path.name,
                answers_hash=content,
                models_in_answers=answers.model_count,
                protocol={"name": f"recorded: {stated}"},
                notes=tuple(answers.notes),
            )
        )
    return members
