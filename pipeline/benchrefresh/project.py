"""A project folder: its settings, and where everything in it lives."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from benchrefresh.errors import BenchrefreshError, InputError
from benchrefresh.settings.loading import load_settings
from benchrefresh.settings.model import ModelSettings
from benchrefresh.settings.panel import Panel
from benchrefresh.settings.params import Params
from benchrefresh.wording import suggestion

PARAMS = "params.yaml"
PANELS = "panels"
DECISIONS = "review/decisions.jsonl"
QUEUE = "review/queue.csv"
TASKS = "review/tasks.jsonl"
RESPONSES = "review/responses.jsonl"
GUIDELINES = "review/guidelines.md"
ARGILLA = "data/argilla"
METRICS = "metrics.json"
SOURCES = "data/source"
ANSWERS = "data/answers"
WORK = "data/work"
RELEASE = "data/release"
REPLIES = "data/replies/replies.sqlite"
LOCK = "data/replies/run.lock"


@dataclass(frozen=True)
class Project:
    root: Path
    params: Params
    panel: Panel

    @classmethod
    def load(cls, root: Path) -> Self:
        if not (root / PARAMS).is_file():
            raise InputError(
                f"{root.resolve()} has no {PARAMS}. Go to a project folder, or make one with `benchrefresh init DIR`."
            )
        params = load_settings(root / PARAMS, Params)
        panel_file = root / PANELS / f"{params.panel}.yaml"
        if not panel_file.is_file():
            known = [path.stem for path in panel_file.parent.glob("*.yaml")]
            mend = suggestion(params.panel, known) if known else "Write it."
            raise InputError(f"{root / PARAMS}: panel: there is no {panel_file}. {mend}")
        return cls(root, params, load_settings(panel_file, Panel))

    @property
    def models(self) -> list[ModelSettings]:
        return [model for model in (self.params.expand, self.params.verify, *self.panel.live) if model]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Two runs in one project would buy the same replies and overwrite each other's files."""
        (self.root / LOCK).parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.root / LOCK, blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise BenchrefreshError(f"another run is working in {self.root.resolve()}. Wait for it to end.") from None
        try:
            yield
        finally:
            lock.release()
