"""Review in Argilla."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from benchrefresh.api.review import Folder, Ids, assignments_in, listed
from benchrefresh.common.errors import BenchrefreshError, InputError
from benchrefresh.panel.project import Project
from benchrefresh.review.argilla.address import OWNER, argilla_name, find_argilla, keep_argilla_name
from benchrefresh.review.argilla.exchange import ROUNDS, ArgillaExchange, recent_reviewers
from benchrefresh.review.argilla.local_server import serving
from benchrefresh.review.argilla.server import connected
from benchrefresh.review.assignments import Intake
from benchrefresh.review.responses import needed
from benchrefresh.stages.runner.under_review import UnderReview


class Pushed(NamedTuple):
    to_review: int  # with those that need a further reviewer
    to_review_further: int
    to_adjudicate: int
    pages: dict[str, str]  # by round: review, further or adjudication
    notes: list[str]


class Served(NamedTuple):
    url: str
    accounts: list[str]


def review_push(folder: Folder = ".", *, items: Ids = ()) -> Pushed:
    """Sends the queue and any disputes to Argilla, or else the `items` with these ids. Safe to repeat.

    Uses ARGILLA_API_URL and ARGILLA_API_KEY, or else the server of `review_serve`.
    """
    with assignments_in(folder) as (project, assignments):
        last = UnderReview(project)
        chosen, address = last.tasks(listed(items)), find_argilla(project.root)
        due = assignments.hand_out_these(chosen) if chosen else assignments.hand_out(last.queue, last.unsettled)
        further = [task for task in due if len(assignments.answered_by(task)) >= needed(assignments.settings)]
        first = [task for task in due if len(assignments.answered_by(task)) < needed(assignments.settings)]
        disputes = [] if chosen else assignments.disputes(last.unsettled)
        of_use = [assignments.of_use(last.current, last.unsettled), set(), set()]
        pages: dict[str, str] = {}
        with connected(address) as server:
            exchange = ArgillaExchange(server, _kept_name(project), assignments)
            for kind, tasks, kept in zip(ROUNDS, (first, further, disputes), of_use, strict=True):
                if (page := exchange.push(kind, tasks, None if chosen else kept)) and tasks:
                    pages[kind] = page
        return Pushed(len(due), len(further), len(disputes), pages, last.notes())


def review_pull(folder: Folder = ".") -> Intake:
    """Fetches submitted responses from Argilla, and records what they decide. Safe to repeat.

    A response that cannot be used goes back to its author.
    """
    with assignments_in(folder) as (project, assignments):
        with connected(find_argilla(project.root)) as server:
            name = argilla_name(project.root, project.params.name)
            responses, warnings = ArgillaExchange(server, name, assignments).pull()
        keep_argilla_name(project.root, name)
        intake = assignments.take_in(responses)
        return intake._replace(warnings=warnings + intake.warnings)


def review_serve(
    folder: Folder = ".",
    *,
    reviewers: Sequence[str] = (),
    port: int = 6900,
    on_ready: Callable[[Served], object] = print,
    on_stop: Callable[[dict[str, datetime]], object] = lambda _: None,
) -> None:
    """Runs a local Argilla on 127.0.0.1, with an account for each reviewer, until it is interrupted.

    `on_stop` is then given the reviewers who were active, each with the time of their last answer.
    """
    project = Project.load(Path(folder))
    for name in reviewers:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,49}", name):
            raise InputError(f"--reviewer {name}: use lower-case letters, digits, dots, dashes and underscores.")
    with serving(project.root, port, reviewers) as (local, credentials):
        with connected(credentials.address) as server:
            for name, password in credentials.passwords.items():
                if name != OWNER:
                    server.add_reviewer(f"{_kept_name(project)}-review", name, password)
        on_ready(Served(credentials.url, list(credentials.passwords)))
        try:
            while True:
                local.check()
                time.sleep(1)
        except KeyboardInterrupt:
            with suppress(BenchrefreshError), connected(credentials.address) as server:
                on_stop(recent_reviewers(server))
            raise


def _kept_name(project: Project) -> str:
    name = argilla_name(project.root, project.params.name)
    keep_argilla_name(project.root, name)
    return name
