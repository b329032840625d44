"""What a stage sees of its project: only what it declared."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

from benchrefresh.common.errors import BenchrefreshError, InputError
from benchrefresh.common.hashing import build, digest
from benchrefresh.common.items import Decision, Item
from benchrefresh.common.journal import adapter
from benchrefresh.common.pictures import look_in
from benchrefresh.common.settings.loading import Settings
from benchrefresh.common.settings.model import ModelSettings
from benchrefresh.common.settings.panel import Panel
from benchrefresh.common.settings.params import Params, manifest_form
from benchrefresh.models.client import Client
from benchrefresh.models.dry_run import CountingClient, NotStored
from benchrefresh.panel import project as layout
from benchrefresh.panel.project import Project
from benchrefresh.scoring.protocols.protocol import Protocol
from benchrefresh.stages import inputs
from benchrefresh.stages.stage import Input, Stage, up_to
from benchrefresh.stages.work import Memo, Work, by_item, joined

R = TypeVar("R")
S = TypeVar("S", bound=Settings)


PICTURES = "pictures"  # in the work folder of the first stage


class Undeclared(AssertionError):
    """A stage read or wrote what it did not declare, so a run would miss changes to it."""


class Workspace:
    """What the stages of one process share."""

    def __init__(self, project: Project, client: Client | None = None, *, is_pilot: bool = False) -> None:
        """With a client that only counts, it is a dry run. A pilot leaves the project's own work alone."""
        self.project, self.is_pilot = project, is_pilot
        self.client = client or Client(project.root / layout.REPLIES, project.root, project.params.budget)
        self.planning = isinstance(client, CountingClient)
        self.cache = project.root / layout.CACHE / ("pilot" if is_pilot else "")
        self.work = Work(self.cache / "work" if is_pilot else project.root / layout.WORK)
        self.read: dict[object, Any] = {}  # by the function that read it
        look_in(project.root / layout.WORK / "ingest" / PICTURES)

    def uses(self, stage: Stage[Any]) -> bool:
        """A stage that is not used gets its empty result."""
        if not (used := stage.used(self.project.params) and (stage.in_pilot or not self.is_pilot)):
            self.work.hold(stage, stage.result())
        return used

    def once(self, read: Callable[[Project], R]) -> R:
        if read not in self.read:
            self.read[read] = read(self.project)
        result: R = self.read[read]
        return result

    def output(self, path: str) -> Path:
        if self.is_pilot:
            return self.project.root / layout.PILOT if path == layout.RELEASE else self.cache / path
        return self.project.root / path

    def basis(self, stage: Stage[Any]) -> str:
        """A hash of all that a stage goes by, but for earlier stages' results."""
        params = {key: getattr(self.project.params, key) for key in stage.params}
        models = [value for value in params.values() if isinstance(value, ModelSettings)]
        models += self.project.voters if inputs.VOTERS in stage.reads else ()
        keys = [each.state(self.project) if each.grows else self.once(each.key or each.state) for each in stage.reads]
        served_by = self.identities(models) if inputs.REPLIES in stage.reads else []
        return digest([build(), self.project.params.model_dump(include={*params}), keys, served_by])

    def identities(self, models: Iterable[ModelSettings]) -> list[str]:
        """As the reply store files them: with the server's address, or the weights' fingerprint."""
        return [self.client.backend(model).identity for model in models]

    def stated_inputs(self, stage: Stage[Any]) -> dict[str, Any]:
        """As the manifest has them. An input is left out while it is empty."""
        params = self.project.params
        states = {each.name: self.once(each.state) for each in stage.reads if each.in_manifest}
        settings = manifest_form(
            params, without={*type(params).model_fields} - {*stage.params} | {"sources", "previous"}
        )
        return {"settings": settings} | {name: state for name, state in states.items() if state not in (None, {})}


class Context:
    def __init__(self, workspace: Workspace, stage: Stage[Any]) -> None:
        self._workspace = workspace
        self._stage = stage
        self.root = workspace.project.root
        self.planning = workspace.planning  # calls are only counted, and nothing may be written
        self.is_pilot = workspace.is_pilot
        self.remembers = not (self.planning or self.is_pilot)  # whether it may add to the record
        self.params: Params = _only(workspace.project.params, stage.params)

    def result(self, stage: Stage[R]) -> R:
        self._require(stage in self._stage.after, f"the result of {stage.name}")
        return self._workspace.work.result(stage)

    def items(self, before: Stage[Any] | None = None) -> list[Item]:
        """The current items, as the stages that this one is declared to follow have handed them on."""
        stages = [each for each in up_to(*self._stage.after) if each.hands_on and each in self._stage.after]
        stages = stages[: stages.index(before)] if before else stages
        start = max(place for place, each in enumerate(stages) if each.hands_on == "all")
        work = self._workspace.work
        gone = {fate.source_id for fate in work.collected(stages[start + 1 :], "fates")}
        whole = [item for item in work.rows(stages[start], "items") if item.source_id not in gone]
        return in_place(whole, work.collected(stages[start + 1 :], "items"))

    def gathered(self, name: str) -> list[Any]:
        """The lists of that name, such as `findings`, of all the stages that this one is declared to follow."""
        return self._workspace.work.collected(self._stage.after, name)

    def folder(self, stage: Stage[Any]) -> Path:
        """For work files that are not part of the result."""
        self._require(stage in (self._stage, *self._stage.after), f"the folder of {stage.name}")
        return self._workspace.work.folder(stage)

    def output(self, path: str) -> Path:
        self._require(path in self._stage.writes, path)
        return self._workspace.output(path)

    def read(self, source: Input, read: Callable[[Project], R]) -> R:
        """Reads an input once for all stages."""
        self._require(source in self._stage.reads, source.name)
        return self._workspace.once(read)

    def for_each_item(
        self, items: Sequence[Item], kind: type[R], work: Callable[[Sequence[Item]], R], guess: Callable[[Item], R]
    ) -> R:
        """Has `work` do the items that changed since the last run. Every row of its result has a `source_id`.

        `guess` gives the rows that a plan goes on with while an item's replies are missing.
        """
        if self.planning:  # items are independent, so those with stored replies go on exactly
            return joined(kind, [attempted(partial(work, [item])) or guess(item) for item in items])
        if inputs.VOTERS in self._stage.reads:  # a vote also rests on the shots, and so on other items
            return work(items) if items else kind()
        memo, keys, codec = self.memo(), self.item_keys(items), adapter(kind)
        changed = [item for item in items if keys[item.source_id] not in memo.values]
        parts = by_item(changed, kind, work(changed)) if changed else {}
        memo.write({key: memo.values.get(key) or codec.dump_json(parts[name]) for name, key in keys.items()})
        return joined(kind, [parts.get(name) or codec.validate_json(memo.values[key]) for name, key in keys.items()])

    def item_keys(self, items: Iterable[Item]) -> dict[str, bytes]:
        """For a memo. An item's key changes with the item, and with all that this stage can read about it."""
        return self._workspace.work.item_keys(self._stage.after, items)

    def memo(self, name: str = "", shared: object = None) -> Memo:
        """It holds while the stage's inputs, settings and models stay the same, and so do the `shared` results."""
        path = self._workspace.cache / f"{self._stage.name}{name}.memo"
        # A plan goes without, so that it counts the stored replies too.
        return Memo(None if self.planning else path, digest([self._workspace.basis(self._stage), shared]))

    @cached_property
    def panel(self) -> Panel:
        project = self._workspace.project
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
        return self.read(inputs.DECISIONS, inputs.decisions_of)

    @property
    def client(self) -> Client:
        self._require(inputs.REPLIES in self._stage.reads, "replies")
        return self._workspace.client

    @property
    def stated_inputs(self) -> dict[str, Any]:
        return self._workspace.stated_inputs(self._stage)

    def warn(self, text: str) -> None:
        """For this run only. A result's `notes` go into the release."""
        self._workspace.client.warn(text)

    def _require(self, declared: bool, what: str) -> None:
        if not declared:
            raise Undeclared(f"the stage {self._stage.name} uses {what}, which it does not declare")


def in_place(items: Iterable[Item], changed: Iterable[Item]) -> list[Item]:
    by_id = {item.source_id: item for item in changed}
    return [by_id.get(item.source_id, item) for item in items]


def attempted(work: Callable[[], R]) -> R | None:
    """In a dry run: None where a reply is missing."""
    try:
        return work()
    except InputError:
        raise
    except (NotStored, BenchrefreshError):
        return None


def _only(settings: S, keys: Collection[str]) -> S:
    """A copy on which reading any other key fails."""
    copy = settings.model_copy()
    for key in type(settings).model_fields.keys() - keys:
        del copy.__dict__[key]
    return copy
