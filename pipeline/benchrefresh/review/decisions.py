"""The lines of review/decisions.jsonl."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, model_validator

from benchrefresh.common.hashing import digest
from benchrefresh.common.items import Action, Basis, Decision, Fault, Signals
from benchrefresh.common.journal import append_lines, read_lines
from benchrefresh.common.settings.loading import Settings
from benchrefresh.common.text import tidy
from benchrefresh.panel.project import DECISIONS, TASKS
from benchrefresh.review.form import Change
from benchrefresh.review.tasks import Task

SEEN = "seen.jsonl"  # beside decisions.jsonl
NEEDS_OPTION = ("accept", "change_key", "drop_option", "edit_option")
NEEDS_TEXT = ("edit_option", "edit_question")


class AuditBlock(Settings):
    """`Signals` as a line has them. They decide what the error rate counts, so a misspelt key is refused."""

    prior: float = Field(ge=0, le=1)
    sampled: bool = False
    flags: list[str] = Field(default_factory=list)
    focused: bool | None = None
    core: bool | None = None

    @classmethod
    def of(cls, signals: Signals) -> Self:
        sets = {"focused": signals.focused or None, "core": signals.core or None}
        return cls(prior=signals.prior, sampled=signals.sampled, flags=list(signals.flags), **sets)

    @property
    def signals(self) -> Signals:
        return Signals(self.prior, self.sampled, tuple(self.flags), bool(self.focused), bool(self.core))


class DecisionLine(Settings):
    format: Literal[1, 2, 3] = 3
    source_id: str
    content_hash: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
    action: Action
    option: str | None = None
    text: str | None = None
    reviewer: str = Field(min_length=1)
    time: datetime = Field(strict=False)
    fault: Fault | None = None
    note: str | None = None
    labels: str | None = None
    task: str | None = None
    audit: AuditBlock | None = None
    replaces: list[str] | None = None
    basis: Annotated[Basis, BeforeValidator(TypeAdapter(Basis).validate_python)] | None = None

    @model_validator(mode="after")
    def _check_action_has_its_fields(self) -> Self:
        for name, value, actions in (("option", self.option, NEEDS_OPTION), ("text", self.text, NEEDS_TEXT)):
            if (self.action in actions) != bool(value and value.strip()):
                raise ValueError(f"`{self.action}` {'needs' if self.action in actions else 'takes no'} `{name}`.")
        if (basis := self.basis) and (basis.key not in basis.options or basis.content.hash != self.content_hash):
            raise ValueError("`basis` is not the content that `content_hash` names. Restore the line.")
        return self

    @classmethod
    def of(cls, change: Change, basis: Basis, **rest: Any) -> Self:
        known = basis if basis.source_options else None
        return cls(**asdict(change), content_hash=basis.content.hash, basis=known, **rest)

    def decision(self, where: str = "") -> Decision:
        time = self.time if self.time.tzinfo else self.time.replace(tzinfo=UTC)
        replaces = tuple(self.replaces or ())
        identity = [self.content_hash, self.action, self.option, self.text, self.reviewer, time.timestamp(), *replaces]
        fields = {name: value for name, value in self if name not in ("format", "audit")}
        fields |= {"time": time, "text": self.text and tidy(self.text), "replaces": replaces}
        return Decision(digest(identity)[:16], where, signals=self.audit.signals if self.audit else None, **fields)


@dataclass(frozen=True)
class Seen:
    """The basis of a decision whose own line has a hash alone, as one written by hand does."""

    decision: str
    basis: Basis


def read_decisions(path: Path) -> list[Decision]:
    """Those that count, in the order they were made, which a git merge cannot change. A repeated line counts once."""
    decisions: dict[str, Decision] = {}
    for where, line in read_lines(path, DecisionLine):
        decision = line.decision(where)
        decisions.setdefault(decision.id, decision)
    replaced = {old for decision in decisions.values() for old in decision.replaces}
    standing = sorted((each for each in decisions.values() if each.id not in replaced), key=lambda each: each.time)
    return standing if all(each.basis for each in standing) else _with_bases(standing, path.parent)


def _with_bases(decisions: list[Decision], folder: Path) -> list[Decision]:
    bases = {seen.decision: seen.basis for _, seen in read_lines(folder / SEEN, Seen)}
    if wanted := [each for each in decisions if each.task and not each.basis and each.id not in bases]:
        lines = read_lines(folder / Path(TASKS).name, Task)
        tasks = {task.id: task.basis for _, task in lines}
        bases |= {each.id: tasks[each.task] for each in wanted if each.task in tasks}
    return [each if each.basis else replace(each, basis=bases.get(each.id)) for each in decisions]


def remember(root: Path, anchored: Iterable[Decision]) -> None:
    """Records what decisions were about while that can still be found, so that they outlive it."""
    path = (root / DECISIONS).with_name(SEEN)
    if found := {each.id: each.basis for each in anchored if each.basis}:
        known = {seen.decision for _, seen in read_lines(path, Seen)}
        append_lines(path, Seen, [Seen(name, basis) for name, basis in found.items() if name not in known])
