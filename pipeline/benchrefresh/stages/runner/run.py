"""One process's pass over some or all stages, which skips those that are current."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from benchrefresh.common import progress
from benchrefresh.common.errors import InputError
from benchrefresh.common.files import write_bytes
from benchrefresh.common.hashing import digest, tree_digest
from benchrefresh.models.store.sharing import share
from benchrefresh.panel import project as layout
from benchrefresh.panel.project import Project
from benchrefresh.release.folder import MANIFEST
from benchrefresh.sources.account import Ingested
from benchrefresh.stages.catalogue import STAGES
from benchrefresh.stages.context import Context, Shared
from benchrefresh.stages.ingest import INGEST, as_read
from benchrefresh.stages.inputs import REPLIES, SOURCES
from benchrefresh.stages.runner import guard as preflight
from benchrefresh.stages.runner.guard import refuse_to_buy_again, refuse_with_replies_unpulled
from benchrefresh.stages.stage import Stage, up_to

STARTED = "started"  # stands for a stage's record until the stage ends


class StageRecord(NamedTuple):
    inputs: str  # hashes
    outputs: str


class StageRecords:
    """They hold for one copy of a project, so neither git nor DVC keeps them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def has(self, name: str) -> bool:
        return (self.folder / f"{name}.json").is_file()

    def matches(self, name: str, record: object) -> bool:
        return self.has(name) and (self.folder / f"{name}.json").read_bytes() == _encoded(record)

    def put(self, name: str, record: object) -> None:
        write_bytes(self.folder / ".gitignore", b"*\n")
        write_bytes(self.folder / f"{name}.json", _encoded(record))

    def forget_items(self) -> None:
        for memo in self.folder.glob("*.memo"):
            memo.unlink()


def _encoded(record: object) -> bytes:
    return orjson.dumps(record, default=list)


class Run(Shared):
    def __init__(self, project: Project, apart: Path | None = None) -> None:
        super().__init__(project, apart=apart)
        self.may_buy_again = False
        self._guarded = False
        self.stages = [stage for stage in STAGES if not self.skip(stage)]
        self._work_hashes: dict[Stage[Any], str | None] = {}
        self._done: set[Stage[Any]] = set()

    @property
    def records(self) -> StageRecords:
        return StageRecords(self.cache)

    @contextmanager
    def watching_replies(self) -> Iterator[None]:
        """Replies are read again if the store has been mended, merged or restored since the last run."""
        changed = self.records.has("replies") and not self.records.matches("replies", self._store_stamp())
        if changed or self.client.retry_gaps:
            self.read_replies_again()
        try:
            try:
                yield
            finally:
                share(self.project.root, self.project.root / layout.REPLIES)
            if self._guarded:
                self.records.put("guarded", self._holdings())
        finally:
            self.records.put("replies", self._store_stamp())

    def read_replies_again(self) -> None:
        for stage in STAGES:
            if REPLIES in stage.reads:
                self.records.put(stage.name, None)
        self.records.forget_items()

    def due(self) -> list[Stage[Any]]:
        """The stages that may have work, since their inputs changed or follow from a stage that may."""
        due: list[Stage[Any]] = []
        for stage in self.stages:
            if any(earlier in due for earlier in stage.after) or not self._is_current(stage):
                due.append(stage)
        return due

    def check(self) -> None:
        """Finds missing keys and libraries, before any stage spends anything."""
        if self._may_ask():
            self._guard()
            self.client.check_ready(self.project.models)

    def read_inputs(self) -> None:
        """Finds the faults in sources, recorded answers and prompts that would stop a later stage."""
        if self._may_ask():
            preflight.check_inputs(self, self._ingested())

    def perform(self, stage: Stage[Any]) -> None:
        if stage not in self.stages:  # dvc.yaml may still list it, and expects its folder
            self.work.save(stage, stage.result())
            return
        if self._is_current(stage):
            progress.say(f"{stage.name}: unchanged", "dim")
        else:
            if REPLIES in stage.reads:
                self._guard()
            idle = stage.name in stage.params and getattr(self.project.params, stage.name) is None
            progress.say(f"{stage.name}: {'skipped' if idle else stage.summary}", "dim" if idle else "bold")
            self.records.put(stage.name, STARTED)
            self.work.save(stage, stage.perform(Context(self, stage)))
            self._work_hashes.pop(stage, None)
            self.records.put(stage.name, self._record(stage))
        self._done.add(stage)
        self.finished(stage)

    def perform_alone(self, stage: Stage[Any]) -> None:
        """For DVC, whose dvc.yaml may be too old to know every stage and input that this one needs."""
        for earlier in up_to(*stage.after):
            if earlier in self.stages and not (self._is_current(earlier) or self._came_from_dvc(earlier)):
                self.perform(earlier)
        self.perform(stage)

    def _came_from_dvc(self, stage: Stage[Any]) -> bool:
        """Work that this copy never made is taken on DVC's word, if it can be read."""
        with suppress(InputError):
            fresh_inputs = any(earlier in self._done for earlier in stage.after)
            return not (self.records.has(stage.name) or fresh_inputs) and self.work.load(stage) is not None
        return False

    def _guard(self) -> None:
        if not (self._guarded or self.may_buy_again or self.client.stored_only):
            refuse_with_replies_unpulled(self.project)
            if not self.records.matches("guarded", self._holdings()):
                refuse_to_buy_again(self, self._ingested())
        self._guarded = not self.client.stored_only

    def _holdings(self) -> object:
        """The guard need not look again while the store and the release are as a guarded run left them."""
        return self._store_stamp(), tree_digest(self.project.root / layout.RELEASE / MANIFEST)

    def _ingested(self) -> Ingested:
        return self.work.load(INGEST) if self._is_current(INGEST) else self.once(as_read)

    def _may_ask(self) -> bool:
        return any(REPLIES in stage.reads for stage in self.due())

    def _is_current(self, stage: Stage[Any]) -> bool:
        sources = self.project.params.sources
        unpinned = SOURCES in stage.reads and any(source.dataset and not source.revision for source in sources)
        return stage in self._done or (not unpinned and self.records.matches(stage.name, self._record(stage)))

    def _record(self, stage: Stage[Any]) -> StageRecord:
        earlier = {each.name: self._work_hash(each) for each in stage.after if each in self.stages}
        outputs = [self._work_hash(stage), *(tree_digest(self.output(path)) for path in stage.writes)]
        return StageRecord(digest([self.basis(stage), earlier]), digest(outputs))

    def _work_hash(self, stage: Stage[Any]) -> str | None:
        if stage not in self._work_hashes:
            self._work_hashes[stage] = tree_digest(self.work.folder(stage))
        return self._work_hashes[stage]

    def _store_stamp(self) -> object:
        store = self.project.root / layout.REPLIES
        packs = sorted(path.name for path in store.parent.glob("*/*"))
        return packs, [store.stat().st_size, store.stat().st_mtime_ns] if store.exists() else []
