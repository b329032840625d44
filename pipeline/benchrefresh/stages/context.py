"""What a stage sees of its project: only what it declared."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from benchrefresh.common.hashing import code_digest, digest, tree_digest
from benchrefresh.common.items import Decision, Item
from benchrefresh.common.settings.loading import Settings
from benchrefresh.common.settings.panel import Panel
from benchrefresh.common.settings.params import Params, stated
from benchrefresh.models.client import Client
from benchrefresh.panel import project as layout
from benchrefresh.panel.project import Project
from benchrefresh.review.decisions import read_decisions
from benchrefresh.scoring.protocols.protocol import Protocol
from benchrefresh.stages import inputs
from benchrefresh.stages.stage import Input, Stage
from benchrefresh.stages.work import Memo, Work, remembered

R = TypeVar("R")
S = TypeVar("S", bound=Settings)


class Undeclared(AssertionError):
    """A stage read or wrote what it did not declare, so a run would miss changes to it."""


class Shared:
    """What the stages of one process share."""

    planning = False

    def __init__(self, project: Project, client: Client | None = None, apart: Path | None = None) -> None:
        """`apart` is a folder for work that must leave the project's own alone."""
        self.project = project
        self.client = client or Client(project.root / layout.REPLIES, project.root, project.params.budget)
        self.work = Work(apart / "work" if apart else project.root / layout.WORK)
        self.cache = apart or project.root / layout.CACHE
        self._read: dict[object, Any] = {}

    def skip(self, stage: Stage[Any]) -> bool:
        """Gives a stage that the project does not use its empty result."""
        if unused := not stage.used(self.project.params):
            self.work.hold(stage, stage.result())
        return unused

    def finished(self, stage: Stage[Any]) -> None:
        """Called once a stage's result is there."""

    def once(self, read: Callable[[Project], R]) -> R:
        if read not in self._read:
            self._read[read] = read(self.project)
        result: R = self._read[read]
        return result

    def output(self, path: str) -> Path:
        return self.project.root / path

    def basis(self, stage: Stage[Any], without: Collection[Input] = ()) -> str:
        """A hash of all that a stage goes by, but for earlier stages' results."""
        params = self.project.params.model_dump(include=set(stage.params))
        return digest([code_digest(), params, [self._mark(each) for each in stage.reads if each not in without]])

    def _mark(self, source: Input) -> object:
        if source.files and source not in self._read:
            self._read[source] = [tree_digest(self.project.root / path) for path in source.files]
        return self._read[source] if source.files else self.once(source.state)

    def stated_inputs(self, stage: Stage[Any]) -> dict[str, Any]:
        """As the manifest has them. An input that format 1 lacked is left out while it is empty."""
        params = self.project.params
        states = {each.name: self.once(each.state) for each in stage.reads if each.in_manifest}
        settings = stated(params, without={*type(params).model_fields} - {*stage.params} | {"sources", "previous"})
        return {"settings": settings} | {name: state for name, state in states.items() if state not in (None, {})}

    def for_each_item(
        self,
        stage: Stage[Any],
        items: Sequence[Item],
        kind: type[R],
        work: Callable[[list[Item]], R],
        guess: Callable[[Item], R],
        also: Callable[[Item], object],
    ) -> R:
        return remembered(self.memo(stage.name, self.basis(stage, without=[inputs.DECISIONS])), items, kind, work, also)

    def memo(self, name: str, basis: str) -> Memo:
        """A plan goes without, so that it counts the stored replies too."""
        return Memo(None if self.planning else self.cache / f"{name}.memo", digest([code_digest(), basis]))


class Context:
    def __init__(self, shared: Shared, stage: Stage[Any]) -> None:
        self._shared = shared
        self._stage = stage
        self.root = shared.project.root
        self.planning = shared.planning  # calls are only counted, and nothing may be written
        self.params: Params = _only(shared.project.params, stage.params)

    def result(self, stage: Stage[R]) -> R:
        self._require(stage in self._stage.after, f"the result of {stage.name}")
        return self._shared.work.load(stage)

    def gathered(self, name: str) -> list[Any]:
        """The lists of that name, such as `findings`, of all the stages that this one is declared to follow."""
        return self._shared.work.gathered(self._stage.after, name)

    def folder(self, stage: Stage[Any]) -> Path:
        """For work files that are not part of the result."""
        self._require(stage in (self._stage, *self._stage.after), f"the folder of {stage.name}")
        return self._shared.work.folder(stage)

    def output(self, path: str) -> Path:
        self._require(path in self._stage.writes, path)
        return self._shared.output(path)

    def read(self, source: Input, read: Callable[[Project], R]) -> R:
        """Reads an input once for all stages."""
        self._require(source in self._stage.reads, source.name)
        return self._shared.once(read)

    def for_each_item(
        self,
        items: Sequence[Item],
        kind: type[R],
        work: Callable[[list[Item]], R],
        guess: Callable[[Item], R],
        also: Callable[[Item], object] = lambda _: None,
    ) -> R:
        """Has `work` do the items that changed since the last run. Every row of its result has a `source_id`.

        `also` gives what `work` uses for an item from earlier stages or decisions, besides the item itself.
        `guess` gives the rows that a plan goes on with while an item's replies are missing.
        """
        return self._shared.for_each_item(self._stage, items, kind, work, guess, also)

    def memo(self, name: str, basis: str) -> Memo:
        """`basis` is a hash of all that its values depend on, besides their keys and the stored replies."""
        return self._shared.memo(name, basis)

    @cached_property
    def panel(self) -> Panel:
        project = self._shared.project
        if inputs.PANEL in self._stage.reads:
            return project.panel
        return _only(project.panel, self.read(inputs.VOTERS, inputs.voting_keys))

    @property
    def protocols(self) -> Mapping[str, Protocol]:
        """The built-in ones and the project's own."""
        return self.read(inputs.PROTOCOLS, lambda project: project.protocols)

    @property
    def panel_protocols(self) -> dict[str, Protocol]:
        return self.read(inputs.PROTOCOLS, lambda project: project.panel_protocols)

    @property
    def decisions(self) -> list[Decision]:
        return self.read(inputs.DECISIONS, _decisions)

    @property
    def client(self) -> Client:
        self._require(inputs.REPLIES in self._stage.reads, "replies")
        return self._shared.client

    @property
    def stated_inputs(self) -> dict[str, Any]:
        return self._shared.stated_inputs(self._stage)

    def warn(self, text: str) -> None:
        """For this run only. A result's `notes` go into the release."""
        self._shared.client.warn(text)

    def _require(self, declared: bool, what: str) -> None:
        if not declared:
            raise Undeclared(f"the stage {self._stage.name} uses {what}, which it does not declare")


def _only(settings: S, keys: Collection[str]) -> S:
    """A copy on which reading any other key fails."""
    copy = settings.model_copy()
    for key in type(settings).model_fields.keys() - keys:
        del copy.__dict__[key]
    return copy


def _decisions(project: Project) -> list[Decision]:
    return read_decisions(project.root / layout.DECISIONS)
