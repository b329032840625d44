"""Sends tasks to Argilla, and fetches the responses."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from datetime import UTC, datetime, timedelta
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Literal, NamedTuple

from benchrefresh.common.errors import InputError
from benchrefresh.common.hashing import digest
from benchrefresh.common.wording import counted
from benchrefresh.panel.project import TASKS
from benchrefresh.review.argilla import form
from benchrefresh.review.argilla.address import ARGILLA_NAME
from benchrefresh.review.argilla.server import Json, Server
from benchrefresh.review.assignments import Assignments
from benchrefresh.review.form import FIELDS, OPTION_LINE, BadAnswer
from benchrefresh.review.responses import Response, needed, person
from benchrefresh.review.tasks import Task, guidelines, guidelines_file

LONGEST_GUIDELINES = 10_000
RECENT = timedelta(minutes=30)
EDITS = ("new_question", "new_options")
ONE_CLICK = timedelta(seconds=1)  # responses this close may have been submitted together, in any order
LEFT_OVER = (
    "it repeats the answer to another item, as happens in the bulk view, which keeps the form after Submit. "
    "If it was meant for this item, enter it again in the focus view."
)
# A dataset asks the same number of people about every record, so items that need one more have their own.
Round = Literal["review", "further", "adjudication"]
ROUNDS: tuple[Round, ...] = ("review", "further", "adjudication")


class Filled(NamedTuple):
    """One reviewer's form for one item, whether submitted, saved or discarded."""

    task: Task
    fields: Mapping[str, str]
    first_saved: datetime
    last_saved: datetime


class _Given(NamedTuple):
    """A filled form, with where it lies in Argilla."""

    filled: Filled
    dataset: Json
    record: Json
    response: Json
    stale: set[str]  # the fields that may have been meant for another item


class ArgillaExchange:
    """Adjudications have a workspace of their own, so that reviewers never see one another's answers."""

    def __init__(self, server: Server, name: str, assignments: Assignments) -> None:
        self._server, self.name, self._assignments = server, name, assignments
        self._known = assignments.latest()

    def push(self, kind: Round, tasks: Sequence[Task], of_use: Collection[str] | None) -> str | None:
        """Returns the page to review on. Other tasks that are not `of_use` are withdrawn, unless someone has begun."""
        text = guidelines(self._assignments.root, kind == "adjudication")
        if len(text) > LONGEST_GUIDELINES or not text.strip():
            file = guidelines_file(kind == "adjudication")
            raise InputError(f"{file}: Argilla takes 1 to {LONGEST_GUIDELINES:,} characters. Edit it to fit.")
        server, dataset = self._server, self._dataset(kind)
        present = server.records(dataset) if dataset else []
        widest = max((len(task.item.options) for task in tasks), default=0)
        people = needed(self._assignments.settings) if kind == "review" else 1
        if tasks and not present:
            # A failed creation can leave a dataset that looks ready and is not. An empty one is safe to make again.
            if dataset:
                server.call("DELETE", f"/datasets/{dataset['id']}")
            dataset = server.create_dataset(*self._place(kind), form.form_settings(text, widest, people))
        if dataset is None:
            return None
        self._update_form(dataset, widest, text, people)
        records = list(self._records(kind, tasks, present))
        server.send(dataset, records)  # those already there too, which restores any that the search index left out
        wanted = {each["external_id"] for each in records} | set(of_use or ())
        ours = [each for each in present if of_use is not None and _task_id(each) in self._assignments.tasks]
        spare = [each["id"] for each in ours if each["external_id"] not in wanted and not _begun(each, kind)]
        server.withdraw(dataset, spare)
        return f"{server.address.shown}/dataset/{dataset['id']}/annotation-mode"

    def pull(self) -> tuple[list[Response], list[str]]:
        """Responses, and warnings. One that was taken back, or cannot be used, comes with no changes."""
        datasets = {kind: dataset for kind in ROUNDS if (dataset := self._dataset(kind))}
        if not datasets:
            raise InputError(
                f"Argilla at {self._server.address.shown} has no `{self.name}-review`. Run `review push` first, or, "
                f"if the project was pushed under another name, write that name in {ARGILLA_NAME}."
            )
        records = [(kind, each) for kind, dataset in datasets.items() for each in self._server.records(dataset)]
        names, tasks, warnings = self._server.users(), self._assignments.tasks, []
        if strangers := sum(_task_id(each) not in tasks for _, each in records):
            warnings.append(f"{counted(strangers, 'record')} in Argilla left unread: get the {TASKS} that has them.")
        by_slot: dict[tuple[str, str, bool], list[_Given]] = defaultdict(list)
        by_reviewer: dict[tuple[str, Round], list[_Given]] = defaultdict(list)
        for kind, record in records:
            if not (task := tasks.get(_task_id(record))):
                continue
            for each in record.get("responses") or ():
                if not (reviewer := names.get(each.get("user_id"))):
                    warnings.append(f"a response on {task.source_id} is from a deleted account, and was left unread.")
                    continue
                times = _time(each["inserted_at"]), _time(each["updated_at"])
                given = _Given(
                    Filled(task, form.fields_of(each["values"]), *times), datasets[kind], record, each, set()
                )
                by_slot[task.id, reviewer, kind == "adjudication"].append(given)
                by_reviewer[reviewer, kind].append(given)
        for own in by_reviewer.values():
            for given, stale in zip(own, carried_fields([each.filled for each in own]), strict=True):
                given.stale.update(stale)
        responses = [self._response(*slot, given, warnings) for slot, given in by_slot.items()]
        return [*responses, *self._deleted(responses, records, names.values())], warnings

    def _response(
        self, task: str, reviewer: str, adjudication: bool, given: list[_Given], warnings: list[str]
    ) -> Response:
        last = max(given, key=lambda each: (each.response["status"] == "submitted", each.filled.last_saved))
        item = last.filled.task.item
        blank = Response(task, reviewer, last.filled.last_saved, "argilla", adjudication, ())
        known = self._known.get(blank.slot, blank)
        if last.response["status"] != "submitted":
            return replace(blank, to_confirm=known.to_confirm)
        try:
            changes, fault, note = form.answer_of(item, last.filled.fields, last.record["fields"])
        except BadAnswer as bad:
            problem = bad
        else:
            answer = digest([[astuple(change) for change in changes], fault])[:16]
            is_known = changes == known.changes or answer == known.to_confirm
            if not last.stale or is_known or changes[0].action in ("accept", "cannot_tell"):
                return replace(blank, changes=changes, fault=fault, note=note)
            blank, problem = replace(blank, to_confirm=answer), BadAnswer(min(last.stale), LEFT_OVER)
        where = self._give_back(last, problem)
        warnings.append(f"{reviewer}'s response on {item.source_id} went back to {where}. {problem}")
        return blank

    def _give_back(self, given: _Given, problem: BadAnswer) -> str:
        """Left as submitted, it would count towards the record's completion, and nobody would see the item again."""
        fields, path = given.filled.fields, f"/responses/{given.response['id']}"
        if given.stale or any(text for name, text in fields.items() if name != "correct"):
            kept = {name: value for name, value in given.response["values"].items() if name not in given.stale}
            note = {"note": {"value": form.with_reason(fields["note"], problem)}}
            self._server.call("PUT", path, json={"status": "draft", "values": kept | note})
            return "their drafts"
        shown = given.record["fields"] | {"about": form.about(given.filled.task, came_back=True)}
        self._server.send(given.dataset, [{"external_id": given.record["external_id"], "fields": shown}])
        self._server.call("DELETE", path)
        return "their pending items"

    def _deleted(
        self, responses: Sequence[Response], records: Sequence[tuple[Round, Json]], accounts: Collection[str]
    ) -> Iterator[Response]:
        """Responses on file that are gone from a record which was there when they were given."""
        seen, since = {each.slot for each in responses}, {}
        for kind, each in sorted(records, key=lambda entry: _time(entry[1]["inserted_at"]), reverse=True):
            since[_task_id(each), kind == "adjudication"] = _time(each["inserted_at"])
        for slot, known in self._known.items():
            is_gone = known.via == "argilla" and known.changes and slot not in seen and known.reviewer in accounts
            if is_gone and since.get((known.task, known.adjudication), known.time) < known.time:
                yield replace(known, time=known.time + timedelta(microseconds=1), changes=(), fault=None, note=None)

    def _records(self, kind: Round, tasks: Sequence[Task], present: Sequence[Json]) -> Iterator[Json]:
        notices = {each["external_id"]: each["fields"].get("about") or "" for each in present}
        accounts = {person(name): user for user, name in self._server.users().items()} if kind == "further" else {}
        for task in tasks:
            # An item that needs yet another answer needs a record that is not complete.
            answered_by = self._assignments.answered_by(task)
            name = f"{task.id}-{len(answered_by)}" if kind == "further" else task.id
            came_back = form.CAME_BACK in notices.get(name, "")
            record = form.record(task, adjudication=kind == "adjudication", came_back=came_back)
            if kind == "further" and name not in notices:
                # A record that is discarded in a reviewer's name stays out of their pending items.
                earlier = sorted(accounts[each] for each in answered_by if each in accounts)
                record["responses"] = [{"user_id": user, "status": "discarded", "values": {}} for user in earlier]
            yield record | {"external_id": name}

    def _update_form(self, dataset: Json, widest: int, text: str, people: int) -> None:
        server, path = self._server, f"/datasets/{dataset['id']}"
        questions = {each["name"]: each["settings"] for each in server.items(f"{path}/questions")}
        if set(questions) != set(FIELDS) or len(questions["drop_options"]["options"]) < widest:
            raise InputError(
                f"the dataset `{dataset['name']}` in Argilla has a form that does not fit these items. "
                "Run `review pull`, rename that dataset in Argilla, and push again."
            )
        for field in server.items(f"{path}/fields"):
            if field["name"] in form.TYPESET_FIELDS and not field["settings"]["use_markdown"]:
                typeset = {"settings": {"type": "text", "use_markdown": True}}
                server.call("PATCH", f"/fields/{field['id']}", json=typeset)
        wanted = {"guidelines": text, "distribution": {"strategy": "overlap", "min_submitted": people}}
        if changed := {name: value for name, value in wanted.items() if dataset[name] != value}:
            server.call("PATCH", path, json=changed)

    def _place(self, kind: Round) -> tuple[str, str]:
        """The names of the workspace and of the dataset."""
        return f"{self.name}-{'adjudication' if kind == 'adjudication' else 'review'}", f"{self.name}-{kind}"

    def _dataset(self, kind: Round) -> Json | None:
        return self._server.dataset(*self._place(kind))


def recent_reviewers(server: Server) -> dict[str, datetime]:
    """Those who answered in the last half hour, with the time when they last did."""
    names = server.users()
    records = [each for dataset in server.items("/me/datasets") for each in server.records(dataset)]
    given = [(_time(each["updated_at"]), each["user_id"]) for one in records for each in one.get("responses") or ()]
    return {names[user]: time for time, user in sorted(given) if user in names and datetime.now(UTC) - time < RECENT}


def _task_id(record: Json) -> str:
    return str(record["external_id"]).partition("-")[0]


def _begun(record: Json, kind: Round) -> bool:
    return any(kind != "further" or each["status"] != "discarded" for each in record.get("responses") or ())


def _time(stamp: str) -> datetime:
    time = datetime.fromisoformat(stamp)
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def carried_fields(forms: Sequence[Filled]) -> list[set[str]]:
    """For each of one reviewer's forms, the fields whose content may have been meant for another item.

    Argilla's bulk view does not clear the form after Submit. A response does not say in which view it was given, so
    this goes by what the forms have in common.
    """
    carried: list[set[str]] = [set() for _ in forms]
    # An answer that was revised later has moved in one of these orders, and not in the other.
    for saved in ([filled.first_saved for filled in forms], [filled.last_saved for filled in forms]):
        for before, after in pairwise(sorted(range(len(forms)), key=saved.__getitem__)):
            carried[after] |= _still_selected(forms[before].fields, forms[after].fields)
    holders: dict[tuple[str, str], list[int]] = defaultdict(list)
    for place, filled in enumerate(forms):
        for name in EDITS:
            text = filled.fields.get(name, "").strip()
            for part in {*map(str.strip, text.split("\n") if name == "new_options" else [text])} - {""}:
                if name == "new_question" or _is_new_option(filled.task, part):
                    holders[name, part].append(place)
    for (name, text), places in holders.items():
        for place in places:
            if not all(_has_the_better_claim(forms[place], forms[other], text) for other in places if other != place):
                carried[place].add(name)
    return carried


def _still_selected(before: Mapping[str, str], after: Mapping[str, str]) -> set[str]:
    """A single letter under `correct` is a whole answer, which the reviewer saw. A click adds to it, though."""

    def labels(fields: Mapping[str, str], name: str) -> set[str]:
        return set(fields.get(name, "").split(", ")) - {""}

    names = ["problem", "drop_options", *["correct"] * (len(labels(after, "correct")) > 1)]
    return {name for name in names if labels(before, name) & labels(after, name)}


def _is_new_option(task: Task, line: str) -> bool:
    """Reviewers paste all the options to change one, and items have options in common."""
    return OPTION_LINE.fullmatch(line) is not None and line not in task.shown_options


def _has_the_better_claim(filled: Filled, other: Filled, text: str) -> bool:
    if abs(filled.last_saved - other.last_saved) > ONE_CLICK:
        return filled.first_saved < other.first_saved and filled.last_saved < other.last_saved
    return _likeness(filled.task, text) > _likeness(other.task, text)


def _likeness(task: Task, text: str) -> float:
    return max(SequenceMatcher(None, text, each).ratio() for each in (task.item.question, *task.item.texts))
