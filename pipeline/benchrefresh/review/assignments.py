"""Hands tasks out, takes responses in, and turns agreement into decisions. Every step can be repeated.

A task is on file before anyone sees it, and a response before it decides anything, so a crash loses neither.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import Decision, Item, Opinions, ReviewState
from benchrefresh.common.journal import append_lines, read_lines
from benchrefresh.common.settings.params import ReviewSettings
from benchrefresh.common.wording import printable
from benchrefresh.panel.project import DECISIONS, RESPONSES, TASKS
from benchrefresh.review.decisions import AuditBlock, DecisionLine, read_decisions
from benchrefresh.review.form import CANNOT_TELL, Change, describe
from benchrefresh.review.responses import Agreement, Response, Slot, agreement, latest, outcome_of, person, standing
from benchrefresh.review.ruling import Inapplicable, outcome
from benchrefresh.review.tasks import Task

Case = tuple[str, str]  # a content hash and a key
REOPEN: tuple[Change, ...] = (Change("reopen"),)


class Intake(NamedTuple):
    new_responses: int
    decided: int  # items settled by this intake, or settled anew
    reopened: int  # items whose decision lost the backing of someone who had signed it
    waiting: int  # for more reviewers
    disputed: int
    cannot_tell: int
    agreement: Agreement
    warnings: list[str]


class Assignments:
    def __init__(self, root: Path, settings: ReviewSettings) -> None:
        self.root = root
        self.settings = settings
        self.tasks = {task.id: task for _, task in read_lines(root / TASKS, Task)}
        self._history: dict[Case, list[Response]] = {}
        for where, response in read_lines(root / RESPONSES, Response):
            if response.task not in self.tasks:
                raise InputError(f"{where}: its task is not in {TASKS}, or was edited there. Restore that file.")
            self._history.setdefault(self.tasks[response.task].case, []).append(response)

    def latest(self) -> dict[Slot, Response]:
        return latest(each for history in self._history.values() for each in history)

    def by_case(self) -> dict[Case, list[Response]]:
        """The responses that stand."""
        return {case: responses for case, every in self._history.items() if (responses := standing(every))}

    def answered_by(self, task: Task) -> list[str]:
        """Its reviewers so far, each as the `person` that they are."""
        return [person(each.reviewer) for each in standing(self._history.get(task.case, ())) if not each.adjudication]

    def states(self) -> dict[Case, ReviewState]:
        """Of every case that has a response. A maintainer's later decision closes it, too."""
        (decided, by_hand), states = self._decisions(), dict[Case, ReviewState]()
        for case, given in self.by_case().items():
            state, made = outcome_of(given, self.settings).state, _changes(decided[case]) - set(REOPEN)
            if state == "waiting" and made:  # `reviewers` has been raised since
                state = "cannot_tell" if made == set(CANNOT_TELL) else "decided"
            states[case] = "decided" if any(each.time > given[-1].time for each in by_hand[case[0]]) else state
        return states

    def opinions(self, items: Iterable[Item], applied: Iterable[Decision]) -> list[Opinions]:
        """How reviewers split on each item that they answered. `applied` says where a changed item now is."""
        if not self._history:
            return []
        current = {(item.content_hash, item.key): item for item in items}
        moved = {self.tasks[each.task].case: each.source_id for each in applied if each.task in self.tasks}
        found = []
        for case, given in self.by_case().items():
            item, state = current.get(case), outcome_of(given, self.settings).state
            if not (source_id := item.source_id if item else moved.get(case)):
                continue
            answers = [each.changes for each in given if not each.adjudication]
            sound, unsure = sum(each[0].action == "accept" for each in answers), answers.count(CANNOT_TELL)
            state = state if item and not item.settled else "decided"
            signals = self.tasks[given[0].task].audit
            found.append(Opinions(source_id, case[0], signals, len(answers) - sound - unsure, sound, unsure, state))
        return found

    def hand_out(self, queue: Sequence[Task], unsettled: Collection[Case], reviewer: str | None = None) -> list[Task]:
        """The queue and any half-reviewed item, less what the `reviewer` has answered."""
        states = self.states()
        started = [task for task in self.tasks.values() if task.case in states and task.case in unsettled]
        waiting = [task for task in (*queue, *started) if states.get(task.case, "waiting") == "waiting"]
        due = self.hand_out_these(waiting)
        return [task for task in due if not (reviewer and person(reviewer) in self.answered_by(task))]

    def hand_out_these(self, tasks: Sequence[Task]) -> list[Task]:
        """Whether or not they have been settled, and in an order that says nothing."""
        wanted, first = {task.case: task for task in tasks}, self._first_tasks()
        new = [task for case, task in wanted.items() if case not in first]
        append_lines(self.root / TASKS, Task, new)
        self.tasks |= {task.id: task for task in new}
        return sorted((first.get(case, task) for case, task in wanted.items()), key=lambda task: task.id)

    def disputes(self, unsettled: Collection[Case]) -> list[Task]:
        """Their evidence has each reviewer's answer."""
        (decided, _), responses, first = self._decisions(), self.by_case(), self._first_tasks()
        tasks = []
        for case, state in self.states().items():
            if state == "disputed" and (case in unsettled or decided[case]):
                task = first[case]
                views = [
                    f"{each.reviewer}: {describe(task.item, each.changes)}" + (f" ({each.note})" if each.note else "")
                    for each in responses[case]
                ]
                tasks.append(replace(task, evidence=printable("\n".join([task.evidence, *views]))))
        return sorted(tasks, key=lambda task: task.id)

    def _first_tasks(self) -> dict[Case, Task]:
        """An item keeps the task it first went out as, whatever has been reshuffled since."""
        return {task.case: task for task in reversed(self.tasks.values())}

    def of_use(self, current: Collection[Case], unsettled: Collection[Case]) -> set[str]:
        """Ids of unanswered tasks whose review would still count, as that of one that fell out of the queue does."""
        answered = self.by_case()
        return {
            task.id
            for task in self.tasks.values()
            if task.case not in answered and task.case in (current if task.requested else unsettled)
        }

    def take_in(self, responses: Iterable[Response]) -> Intake:
        known = self.latest()
        new = [response for response in responses if _is_news(response, known.get(response.slot))]
        decided, by_hand = self._decisions()  # first, so that a damaged file stops everything
        append_lines(self.root / RESPONSES, Response, new)
        for response in new:
            self._history.setdefault(self.tasks[response.task].case, []).append(response)
        lines: list[DecisionLine] = []
        warnings = []
        for case, history in self._history.items():
            task, earlier = self.tasks[history[0].task], decided[case]
            revision = self._revision(history, earlier)
            proposed = [line.decision() for line in revision]
            try:
                if proposed and (fixes := by_hand[case[0]]):  # if they clash, every later run would stop
                    outcome(task.item, sorted([*fixes, *proposed], key=lambda each: each.time))
            except Inapplicable as error:
                warnings.append(f"{task.source_id} is left as {DECISIONS} has it: together they would {error.problem}")
                continue
            lines += revision
            if proposed and _changes(earlier) not in (set(), set(REOPEN), _changes(proposed)):
                warnings.append(_overturned(task, earlier, proposed))
        append_lines(self.root / DECISIONS, DecisionLine, lines)
        states = Counter(self.states().values())
        return Intake(
            len(new),
            len({line.task for line in lines if line.action not in ("reopen", "cannot_tell")}),
            sum(line.action == "reopen" for line in lines),
            states["waiting"],
            states["disputed"],
            states["cannot_tell"],
            agreement(self.by_case().values()),
            warnings,
        )

    def _revision(self, history: Sequence[Response], earlier: Sequence[Decision]) -> list[DecisionLine]:
        """A decision stands only while everyone who signed it still gives that answer."""
        given, made = standing(history), _changes(earlier)
        names = f", {earlier[0].reviewer}, " if earlier and made != set(REOPEN) else ""
        backers = {person(each.reviewer) for each in given if set(each.changes) == made}
        gone = [each for each in history if f", {each.reviewer}, " in names and person(each.reviewer) not in backers]
        deciders = outcome_of(given, self.settings).deciders
        if deciders and (gone or set(deciders[0].changes) != made):
            signers, changes, fault = deciders, deciders[0].changes, deciders[0].fault
        elif gone:
            signers, changes, fault = [max(gone, key=lambda each: each.time)], REOPEN, None
        else:
            return []
        task = self.tasks[signers[0].task]
        return [  # made from the responses alone, so that two clones write the very same lines
            DecisionLine.of(
                change,
                task.basis,
                source_id=task.source_id,
                reviewer=", ".join(sorted(each.reviewer for each in signers)),
                time=signers[-1].time,
                fault=fault,
                note=" / ".join(dict.fromkeys(each.note for each in signers if each.note)) or None,
                task=task.id,
                audit=AuditBlock.of(task.audit),
                replaces=sorted(decision.id for decision in earlier) or None,
            )
            for change in changes
        ]

    def _decisions(self) -> tuple[defaultdict[Case, list[Decision]], defaultdict[str, list[Decision]]]:
        """Those that reviewers agreed on, by case, and those made directly, by content hash."""
        agreed, by_hand = defaultdict(list), defaultdict(list)
        for decision in read_decisions(self.root / DECISIONS):
            if not decision.task:
                by_hand[decision.content_hash].append(decision)
            elif decision.task in self.tasks:
                agreed[self.tasks[decision.task].case].append(decision)
        return agreed, by_hand


def _is_news(response: Response, known: Response | None) -> bool:
    if known is None:
        return bool(response.changes or response.to_confirm)
    said, before = ((each.changes, each.fault, each.note, each.to_confirm) for each in (response, known))
    return said != before and response.time >= known.time


def _changes(decisions: Iterable[Decision]) -> set[Change]:
    return {Change(each.action, each.option, each.text) for each in decisions}


def _overturned(task: Task, earlier: Sequence[Decision], proposed: Sequence[Decision]) -> str:
    was, now = describe(task.item, earlier), describe(task.item, proposed)
    start = f"the decision of {earlier[0].reviewer} on {task.source_id} ({was})"
    if proposed[0].action == "reopen":
        return f"{start} is taken back, since {proposed[0].reviewer} no longer gives that answer."
    return f"{start} gives way to that of {proposed[0].reviewer} ({now})."
