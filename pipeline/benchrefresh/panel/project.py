"""A project folder: its settings, and where everything in it lives."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from benchrefresh.common.errors import BenchrefreshError, InputError
from benchrefresh.common.settings.loading import load_settings
from benchrefresh.common.settings.model import ModelSettings
from benchrefresh.common.settings.panel import OWN_PROTOCOLS as OWN_PROTOCOLS
from benchrefresh.common.settings.panel import PANELS as PANELS
from benchrefresh.common.settings.panel import Panel
from benchrefresh.common.settings.params import Params
from benchrefresh.common.wording import suggestion
from benchrefresh.scoring.protocols.files import protocol_named, protocols_with
from benchrefresh.scoring.protocols.members import protocol_of, why_unable
from benchrefresh.scoring.protocols.protocol import Protocol

PARAMS = "params.yaml"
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
CACHE = "data/cache"
RELEASE = "data/release"
PILOT = "data/pilot"
PRIVATE = "data/private"
HOLDOUT = "data/holdout"  # what no run can make again of the held-out items: keys, and the last published side
PUBLISHED_PRIVATE = f"{HOLDOUT}/published"
KEPT = "data/kept"
EDITED = "data/edited"
REPLIES = "data/replies/replies.sqlite"
LOCK = "data/replies/run.lock"


@dataclass(frozen=True)
class Project:
    root: Path
    params: Params
    panel: Panel
    protocols: Mapping[str, Protocol]  # the built-in ones and the project's own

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
        project = cls(root, params, load_settings(panel_file, Panel), protocols_with(root / OWN_PROTOCOLS))
        if params.expand and params.expand.only == "hard" and project.panel.sees != "original":
            raise InputError(
                f"{panel_file}: with `only: hard` under `expand`, the panel votes before there are new options. "
                "Set `sees: original` here, or remove `only`."
            )
        try:
            project._check_protocols()
        except InputError as error:
            raise InputError(f"{panel_file}: {error}") from None
        return project

    def _check_protocols(self) -> None:
        protocol_named(self.panel.protocol, self.protocols)
        for member in self.everyone.live:
            if reason := why_unable(member, protocol_of(self.panel, member, self.protocols)):
                raise InputError(f"member `{member.label}`: {reason} Give this member `protocol: chat`.")

    @property
    def panel_protocols(self) -> dict[str, Protocol]:
        """Those that the panel file names, the standard one first, without members' own settings."""
        names = [self.panel.protocol, *(member.protocol for member in self.panel.live if member.protocol)]
        return {name: self.protocols[name] for name in names}

    @property
    def models(self) -> list[ModelSettings]:
        return [model for model in (self.params.expand, self.params.verify, *self.voters) if model]

    @property
    def voters(self) -> list[ModelSettings]:
        return [model for model in (*self.everyone.live, self.panel.matcher) if model]

    @property
    def everyone(self) -> Panel:
        """Members, observers and those without pictures."""
        return self.panel.of(self.panel.entries)

    def locked(self) -> AbstractContextManager[None]:
        return sole_run(self.root / LOCK, self.root)


@contextmanager
def sole_run(lock_file: Path, folder: Path) -> Iterator[None]:
    """Two runs in one folder would buy the same replies and overwrite each other's files."""
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_file, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise BenchrefreshError(f"another run is working in {folder.resolve()}. Wait for it to end.") from None
    try:
        yield
    finally:
        lock.release()
