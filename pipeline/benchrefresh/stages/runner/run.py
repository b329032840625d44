"""The runner: one process's pass over some or all stages, which skips those that are current."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import orjson

from benchrefresh.common import progress
from benchrefresh.common.files import keep_from_git, save_aside, write_bytes
from benchrefresh.common.hashing import digest, file_digest, tree_digest
from benchrefresh.models.dry_run import CountingClient, Line
from benchrefresh.models.store.replies import open_store
from benchrefresh.panel import project as layout
from benchrefresh.panel.project import Project
from benchrefresh.sources.account import Ingested
from benchrefresh.sources.record import REPLIES as PAID
from benchrefresh.stages.context import Context, Workspace, attempted
from benchrefresh.stages.ingest import INGEST, as_read
from benchrefresh.stages.inputs import REPLIES, SOURCES
from benchrefresh.stages.release import RELEASE
from benchrefresh.stages.runner import guard
from benchrefresh.stages.runner.pilot import PilotItems
from benchrefresh.stages.runner.privacy import share_project
from benchrefresh.stages.stage import Stage, up_to

STAGES = up_to(RELEASE)  # in order
STARTED = "started"  # stands for a stage's record until the stage ends


class StageRecords:
    """What each stage last ran on and wrote. They hold for one copy of a project, so neither git nor DVC keeps them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, name: str) -> Any:
        try:
            return orjson.loads((self.folder / f"{name}.json").read_bytes())
        except (OSError, ValueError):
            return None

    def put(self, name: str, record: object) -> None:
        write_bytes(self.folder / f"{name}.json", orjson.dumps(record))


class Runner(Workspace):
    """With a client that only counts, it is a dry run, which writes nothing. With a `limit`, it is a pilot."""

    def __init__(self, project: Project, client: CountingClient | None = None, limit: int | None = None) -> None:
        self.sample = None if limit is None else PilotItems(limit)
        super().__init__(self.sample.of(project) if self.sample else project, client, is_pilot=limit is not None)
        self.may_buy_again = False
        self.stages = [stage for stage in STAGES if self.uses(stage)]
        self.records = StageRecords(self.cache)
        self._guarded = False
        self._work_hashes: dict[Stage[Any], str | None] = {}
        self._done: set[Stage[Any]] = set()
        if self.sample:
            self.read[as_read] = self.sample.with_few_unsolved(as_read(project), project.params.seed)

    @contextmanager
    def watching_replies(self) -> Iterator[None]:
        """Replies are read again if the store has been mended, merged or restored since the last run."""
        keep_from_git(self.cache)
        if self.records.get("replies") not in (None, self._store_stamp()) or self.client.retry_gaps:
            for stage in STAGES:
                if REPLIES in stage.reads:
                    self.records.put(stage.name, None)
            for memo in self.cache.glob("*.memo"):
                memo.unlink()
        started = time.time()
        try:
            yield
        finally:
            guard.record_replies(self, started)
            share_project(self.project)
            self.records.put("replies", self._store_stamp())
        if self._guarded:
            self.records.put("guarded", self._holdings())

    def due(self) -> list[Stage[Any]]:
        """The stages that may have work, since their inputs changed or follow from a stage that may."""
        due: list[Stage[Any]] = []
        for stage in self.stages:
            if any(earlier in due for earlier in stage.after) or not self._is_current(stage):
                due.append(stage)
        return due

    def check(self) -> None:
        """Finds missing replies, keys and libraries, before any stage spends anything."""
        if self._may_ask():
            self._guard()
            self.client.check_ready(self.project.models)

    def read_inputs(self) -> None:
        """Finds the faults in sources, recorded answers and prompts that would stop a later stage."""
        if self._may_ask():
            ingested: Ingested = self.work.result(INGEST) if self._is_current(INGEST) else self.once(as_read)
            guard.check_inputs(self, ingested)

    def perform(self, stage: Stage[Any]) -> None:
        if stage not in self.stages:  # dvc.yaml may still list it, and expects its folder
            self.work.save(stage, stage.result())
            return
        if isinstance(self.client, CountingClient):
            self.client.stage, context = stage.name, Context(self, stage)
            tries = (attempted(partial(work, context)) for work in (stage.perform, stage.guess) if work)
            self.work.hold(stage, next(filter(None, tries), None) or stage.result())
        elif self._is_current(stage):
            progress.say(f"{stage.name}: unchanged", "dim")
        else:
            if REPLIES in stage.reads:
                self._guard()
            idle = stage.name in stage.params and getattr(self.project.params, stage.name) is None
            progress.say(f"{stage.name}: {'skipped' if idle else stage.summary}", "dim" if idle else "bold")
            self.records.put(stage.name, STARTED)
            with self._saving_edits(stage):
                self.work.save(stage, stage.perform(Context(self, stage)))
            self._work_hashes.pop(stage, None)
            self.records.put(stage.name, self._record(stage))
        self._done.add(stage)
        if stage is STAGES[-1]:
            self.records.put("models", self.models_now())
        if self.sample:
            self.sample.narrow(stage, self)

    def perform_alone(self, stage: Stage[Any]) -> None:
        """For DVC, whose dvc.yaml may not know every stage and input that this one needs."""
        for each in (*(earlier for earlier in up_to(*stage.after) if earlier in self.stages), stage):
            if each is stage or not self._is_current(each):
                self.perform(each)

    def models_now(self) -> dict[str, list[str]]:
        """Hashes of the server or the weights behind each model's name."""
        found: dict[str, set[str]] = defaultdict(set)
        for model, identity in zip(self.project.models, self.identities(self.project.models), strict=True):
            found[model.model].add(digest(identity)[:12])
        return {name: sorted(hashes) for name, hashes in found.items()}

    @contextmanager
    def _saving_edits(self, stage: Stage[Any]) -> Iterator[None]:
        """People write in the review queue, though every run makes it anew."""
        files = {name: path for name in stage.writes if (path := self.output(name)).suffix == ".csv"}
        written = self.records.get("written") or {}
        edited = {
            path: path.read_bytes()
            for name, path in files.items()
            if path.is_file() and file_digest(path) != written.get(name)
        }
        try:
            yield
        finally:
            for path, content in edited.items():
                if content != path.read_bytes():
                    saved = save_aside(path, content, self.project.root / layout.EDITED)
                    if written:  # else this copy of the project never wrote it, and cannot tell
                        self.client.warn(saved)
        if files:
            self.records.put("written", written | {name: tree_digest(path) for name, path in files.items()})

    def _guard(self) -> None:
        if not (self._guarded or self.may_buy_again or self.client.stored_only):
            guard.refuse_with_replies_unpulled(self.project, self._missing)
            if self.records.get("guarded") != self._holdings():
                guard.refuse_to_buy_again(self, self._missing)
        self._guarded = not self.client.stored_only

    def _holdings(self) -> str:
        """The guard need not look again while these are as a guarded run left them."""
        return digest([self._store_stamp(), self.models_now(), tree_digest(self.project.root / PAID)])

    def _missing(self) -> list[Line]:
        with dry_run(self.project) as client:
            return [line for line in client.lines.values() if line.missing]

    def _may_ask(self) -> bool:
        return any(REPLIES in stage.reads for stage in self.due())

    def _is_current(self, stage: Stage[Any]) -> bool:
        sources = self.project.params.sources
        unpinned = SOURCES in stage.reads and any(source.dataset and not source.revision for source in sources)
        return stage in self._done or (not unpinned and self.records.get(stage.name) == self._record(stage))

    def _record(self, stage: Stage[Any]) -> str:
        earlier = {each.name: self._work_hash(each) for each in stage.after if each in self.stages}
        outputs = [self._work_hash(stage), *(tree_digest(self.output(path)) for path in stage.writes)]
        return digest([self.basis(stage), earlier, outputs])

    def _work_hash(self, stage: Stage[Any]) -> str | None:
        if stage not in self._work_hashes:
            self._work_hashes[stage] = tree_digest(self.work.folder(stage))
        return self._work_hashes[stage]

    def _store_stamp(self) -> str:
        store = self.project.root / layout.REPLIES
        packs = sorted(path.name for path in store.parent.glob("*/*"))
        return digest([packs, [store.stat().st_size, store.stat().st_mtime_ns] if store.exists() else []])


@contextmanager
def dry_run(project: Project, *, retry_gaps: bool = False, limit: int | None = None) -> Iterator[CountingClient]:
    """Takes the stages that call models through the stored replies alone, and gives what they found and lacked."""
    with open_store(project.root / layout.REPLIES, read_only=True) as store:
        client = CountingClient(project.root / layout.REPLIES, project.root, store)
        client.retry_gaps = retry_gaps
        runner = Runner(project, client, limit)
        for stage in up_to(*(stage for stage in STAGES if REPLIES in stage.reads)):
            if stage in runner.stages:
                runner.perform(stage)
        counted: set[object] = set()  # a reply that two stages need is bought by the first
        for name, line in list(client.lines.items()):
            line.stored -= counted
            line.missing = {key: request for key, request in line.missing.items() if key not in counted}
            counted |= {*line.stored, *line.missing}
            if not (line.stored or line.missing):
                del client.lines[name]
        yield client
