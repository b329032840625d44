"""Sends tasks to Argilla, and fetches the responses."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from benchrefresh.common.errors import InputError
from benchrefresh.common.hashing import digest
from benchrefresh.common.wording import counted
from benchrefresh.panel.project import TASKS
from benchrefresh.review.argilla import form
from benchrefresh.review.argilla.carried import Filled, carried_fields
from benchrefresh.review.argilla.server import ARGILLA_NAME, Json, Server
from benchrefresh.review.assignments import Assignments
from benchrefresh.review.form import FIELDS, BadAnswer
from benchrefresh.review.responses import Response, needed, person
from benchrefresh.review.tasks import Task, guidelines, guidelines_file

LONGEST_GUIDELINES = 10_000
RECENT = timedelta(minutes=30)
LEFT_OVER = (
    "it repeats the answer to another item, as happens in the bulk view, which keeps the form after Submit. "
    "If it was meant for this item, enter it again in the focus view."
)
# A dataset asks the same number of people about every record, so items that need one more have their own.
Round = Literal["review", "further", "adjudication"]
ROUNDS: tuple[Round, ...] = ("review", "further", "adjudication")


class _Given(NamedTuple):
    """One response in Argilla, with what it is on."""

    dataset: Json
    record: Json
    response: Json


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
        server.send(dataset, records)  # those already there too, which mends any that were left out of the search index
        wanted = {each["external_id"] for each in records} | set(of_use or ())
        ours = [each for each in present if of_use is not None and _task_id(each) in self._assignments.tasks]
        server.withdraw(
            dataset, [each["id"] for each in ours if each["external_id"] not in wanted and not _begun(each, kind)]
        )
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
        by_person: dict[tuple[str, str, bool], list[_Given]] = defaultdict(list)
        forms: dict[tuple[Round, str], dict[str, Filled]] = defaultdict(dict)  # each reviewer's, by response id
        for kind, each in records:
            if not (task := tasks.get(_task_id(each))):
                continue
            for given in each.get("responses") or ():
                if not (reviewer := names.get(given.get("user_id"))):
                    warnings.append(f"a response on {task.source_id} is from a deleted account, and was left unread.")
                    continue
                by_person[task.id, reviewer, kind == "adjudication"].append(_Given(datasets[kind], each, given))
                times = _time(given["inserted_at"]), _time(given["updated_at"])
                forms[kind, reviewer][given["id"]] = Filled(task, form.fields_of(given["values"]), *times)
        carried = {
            name: fields
            for own in forms.values()
            for name, fields in zip(own, carried_fields(list(own.values())), strict=True)
        }
        responses = [
            self._response(tasks[task_id], reviewer, adjudication, given, carried, warnings)
            for (task_id, reviewer, adjudication), given in by_person.items()
        ]
        return [*responses, *self._deleted(responses, records, names.values())], warnings

    def _response(
        self,
        task: Task,
        reviewer: str,
        adjudication: bool,
        given: Sequence[_Given],
        carried: Mapping[str, set[str]],
        warnings: list[str],
    ) -> Response:
        last = max(given, key=lambda each: (each.response["status"] == "submitted", _time(each.response["updated_at"])))
        blank = Response(task.id, reviewer, _time(last.response["updated_at"]), "argilla", adjudication, ())
        known, stale = self._known.get(blank.slot, blank), carried[last.response["id"]]
        if last.response["status"] != "submitted":
            return replace(blank, to_confirm=known.to_confirm)
        try:
            changes, fault, note = form.answer_of(
                task.item, form.fields_of(last.response["values"]), last.record["fields"]
            )
        except BadAnswer as bad:
            problem = bad
        else:
            answer = digest([[astuple(change) for change in changes], fault])[:16]
            is_known = changes == known.changes or answer == known.to_confirm
            if not stale or is_known or changes[0].action in ("accept", "cannot_tell"):
                return replace(blank, changes=changes, fault=fault, note=note)
            blank, problem = replace(blank, to_confirm=answer), BadAnswer(min(stale), LEFT_OVER)
        where = self._give_back(last, task, problem, stale)
        warnings.append(f"{reviewer}'s response on {task.source_id} went back to {where}. {problem}")
        return blank

    def _give_back(self, given: _Given, task: Task, problem: BadAnswer, stale: set[str]) -> str:
        """Left as submitted, it would count towards the record's completion, and nobody would see the item again."""
        values, path = given.response["values"], f"/responses/{given.response['id']}"
        fields = form.fields_of(values)
        if stale or any(text for name, text in fields.items() if name != "correct"):
            kept = {name: value for name, value in values.items() if name not in stale}
            note = {"note": {"value": form.with_reason(fields["note"], problem)}}
            self._server.call("PUT", path, json={"status": "draft", "values": kept | note})
            return "their drafts"
        shown = given.record["fields"] | {"about": form.about(task, came_back=True)}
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
                server.call(
                    "PATCH", f"/fields/{field['id']}", json={"settings": {"type": "text", "use_markdown": True}}
                )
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
