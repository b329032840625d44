"""Takes models through items under whole protocols. The panel and `evaluate` both measure with this."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import Item, VoteStatus
from benchrefresh.common.settings.model import ModelSettings
from benchrefresh.models.calls import ROOM_TO_THINK, Generate, Message, Reply, Request, Score
from benchrefresh.models.client import Client, Job
from benchrefresh.models.costs import fewest_tokens, texts_of
from benchrefresh.models.notes import dropped_notes, gap_notes, served_notes
from benchrefresh.scoring.marking import Answer, awaits_matcher, decided, is_right
from benchrefresh.scoring.protocols.asking import as_question, build_request, read_answer
from benchrefresh.scoring.protocols.definitions import UNCAPPED
from benchrefresh.scoring.protocols.members import without_temperature
from benchrefresh.scoring.protocols.open_answers import matcher_prompt, matcher_verdict
from benchrefresh.scoring.protocols.prompting import WORKED, ShotPool
from benchrefresh.scoring.protocols.protocol import Protocol

MATCHER_TOKENS = 2048


class Majority(NamedTuple):
    answer: Answer
    share: float  # of all the samples, those with no answer included


def majority(samples: Sequence[Answer]) -> Majority:
    """A tie goes to the answer that was drawn first, which favours no letter."""
    samples = [each for each in samples if each.status != "error"] or samples  # a failed call drew no sample
    counts = Counter(samples).most_common()
    for answer, count in counts:
        if answer.status == "answered":
            return Majority(answer, count / len(samples))
    return Majority(counts[0][0], 0.0)


def route(voted: Majority, fallback: Answer, threshold: float) -> Answer:
    return voted.answer if voted.share > threshold else fallback


@dataclass(frozen=True, slots=True)
class Outcome:
    status: VoteStatus
    option: str | None = None
    shots: int = 0  # that the model saw
    served: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()  # the parts of the request that did not apply
    said: str = ""  # the server's words, where it gave no reply
    text: str | None = None  # an open answer

    @property
    def answer(self) -> Answer:
        return Answer(self.status, self.option, self.text)


def served_by(outcomes: Collection[Outcome]) -> list[str]:
    return sorted({name for each in outcomes for name in each.served})


def shots_used(outcomes: Collection[Outcome]) -> Counter[int]:
    """How many items had each number of shots."""
    return Counter(each.shots for each in outcomes if each.status != "missing" or each.text)


def _dropped(outcomes: Collection[Outcome]) -> set[str]:
    return {name for each in outcomes for name in each.dropped}


def applied(outcomes: Collection[Outcome]) -> dict[str, str | None]:
    """The settings that differed from those asked for, each with what held instead. None is the server's default."""
    instead = {
        "temperature": None,
        "stop": "applied when reading",
        "max_tokens": "lowered to the server's limit",
        "prompt": "shortened by the server",
    }
    dropped = _dropped(outcomes)
    return {name: value for name, value in instead.items() if name in dropped}


def protocol_as_run(protocol: Protocol, outcomes: Collection[Outcome]) -> Protocol:
    return without_temperature(protocol) if "temperature" in _dropped(outcomes) else protocol


def outcome_notes(label: str, model: str, protocol: Protocol, by_item: Mapping[str, Outcome]) -> list[str]:
    outcomes, notes = by_item.values(), []
    if (fewest := min(shots_used(outcomes), default=protocol.shots)) < protocol.shots:
        kind = f"{protocol.shot_split} items" + " with worked solutions" * ("{solution}" in protocol.answer)
        notes.append(
            f"{label} saw as few as {fewest} of the {protocol.shots} shots of `{protocol.name}`: "
            f"the source has too few {kind}, or they did not fit."
        )
    return [
        *notes,
        *gap_notes(label, {name: each.said for name, each in by_item.items() if each.said}),
        *dropped_notes(label, _dropped(outcomes)),
        *served_notes(label, model, served_by(outcomes)),
    ]


@dataclass
class Round:
    """One model's pass over some items. The fields from `outcomes` on are what `ask` finds."""

    label: str
    model: ModelSettings
    protocol: Protocol
    items: Sequence[Item]
    sample: int = 0
    outcomes: list[Outcome] = field(default_factory=list)
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def answers(self) -> list[Answer]:
        return [each.answer for each in self.outcomes]


class _Prompts:
    """Rounds under one protocol share their requests, which are then built and hashed once."""

    def __init__(self, pool: ShotPool, dropped_shots: int) -> None:
        self.pool = pool
        self.dropped_shots = dropped_shots
        self._built: dict[tuple[str, bool, int, int], tuple[Request, int]] = {}

    def of(self, asked: Round, item: Item, sample: int) -> tuple[Request, int]:
        """The request, and the number of shots in it."""
        protocol = asked.protocol
        may_grow = protocol.name in UNCAPPED and asked.model.max_tokens is None
        if (key := (protocol.hash, may_grow, id(item), sample)) in self._built:
            return self._built[key]
        if sample:
            request, shot_count = self.of(asked, item, 0)
            assert isinstance(request, Generate)
            self._built[key] = replace(request, sample=sample), shot_count
        else:
            question = as_question(item)
            shots = self.pool.shots_for(protocol, question)
            shots = shots[: len(shots) - self.dropped_shots]
            request = build_request(protocol, question, shots, item.pictures)
            if may_grow and isinstance(request, Generate):
                request = replace(request, most_tokens=ROOM_TO_THINK)
            self._built[key] = request, len(shots)
        return self._built[key]


def ask(rounds: Sequence[Round], pool: ShotPool, client: Client) -> None:
    for each in rounds:
        each.outcomes = [Outcome("missing")] * len(each.items)
    unanswered = [(each, list(range(len(each.items)))) for each in rounds]
    dropped_shots = 0
    # Where a protocol drops shots until the prompt fits, each pass asks again with one fewer.
    while unanswered := [(each, places) for each, places in unanswered if places]:
        prompts = _Prompts(pool, dropped_shots)
        asked = [[prompts.of(each, each.items[n], each.sample) for n in places] for each, places in unanswered]
        jobs = [
            Job(each.label, each.model, [request for request, _ in built])
            for (each, _), built in zip(unanswered, asked, strict=True)
        ]
        for (each, places), built, replies in zip(unanswered, asked, client.ask_all(jobs), strict=True):
            too_long = []
            for place, (request, shot_count), reply in zip(places, built, replies, strict=True):
                if shot_count and _did_not_fit(request, reply):
                    too_long.append(place)
                else:
                    _record(each, place, request, shot_count, reply)
            places[:] = too_long
        dropped_shots += 1


def _did_not_fit(request: Request, reply: Reply) -> bool:
    # A generated reply has been paid for in full, so it stands if the server took the prompt.
    limit = request.max_context_tokens
    return bool(limit and (reply.finish == "rejected" or (isinstance(request, Score) and reply.input_tokens > limit)))


def _shots_kept(request: Request, shot_count: int, tokens: int) -> int:
    """At most how many shots are left in a prompt that has lost its start, or -1 if the item itself was cut."""
    sizes = [fewest_tokens(text) for text in texts_of(request)]
    if len(sizes) == 1:  # one text, in which the shots and the item are taken to be equally long
        return tokens * (shot_count + 1) // sizes[0] - 1
    return sum(sum(sizes[-1 - 2 * kept :]) <= tokens for kept in range(shot_count + 1)) - 1


def _record(asked: Round, place: int, request: Request, shot_count: int, reply: Reply) -> None:
    if "prompt" in reply.dropped:
        shot_count = _shots_kept(request, shot_count, reply.input_tokens)
        if shot_count < 0:
            shot_count, reply = 0, Reply("rejected", said=f"the server kept only {reply.input_tokens:,} tokens of it.")
    said = "" if reply.finish == "unasked" else reply.said
    answer = read_answer(asked.protocol, asked.items[place], reply)
    served = (reply.served_model,) if reply.served_model else ()
    asked.outcomes[place] = Outcome(answer.status, answer.option, shot_count, served, reply.dropped, said, answer.text)
    asked.input_tokens += reply.input_tokens
    asked.output_tokens += reply.output_tokens


@dataclass(frozen=True)
class HeldOut:
    """The source's other splits, which shots and fitted constants come from."""

    dev: Sequence[Item]
    validation: Sequence[Item]
    fitting: Sequence[Item]  # the validation items that repeat no test item
    worked: Sequence[Item] = ()  # a release's own validation split, for shots that need a worked solution

    @classmethod
    def apart_from(cls, tested: Sequence[Item], dev: Sequence[Item], validation: Sequence[Item]) -> Self:
        def essence(item: Item) -> tuple[str, str]:
            return " ".join(item.question.casefold().split()), item.key_text.casefold()

        taken = {mark for item in tested for mark in (essence(item), item.original.content_hash)} if validation else ()
        fitting = [item for item in validation if essence(item) not in taken and item.content_hash not in taken]
        return cls(dev, validation, fitting)

    @property
    def splits(self) -> dict[str, Sequence[Item]]:
        """An item with a picture is no shot: a prompt's marks count the pictures of one item."""
        splits = {"dev": self.dev, "validation": self.validation} | ({WORKED: self.worked} if self.worked else {})
        return {name: [item for item in items if not item.pictures] for name, items in splits.items()}

    @cached_property
    def pool(self) -> ShotPool:
        return ShotPool({split: [*map(as_question, items)] for split, items in self.splits.items()})

    def problem_with(self, protocol: Protocol) -> str | None:
        if protocol.fallback and protocol.threshold is None and not self.fitting:
            return (
                f"protocol `{protocol.name}` fits its threshold on a validation split, and the source has none. "
                "Add one to the source, or write a protocol that extends this one and gives a `threshold`."
            )
        return None


class EvaluationJob(NamedTuple):
    label: str  # how messages name the model
    model: ModelSettings
    protocol: Protocol
    items: Sequence[Item]


class Measured:
    """One job's answers. The first k samples serve for any smaller k."""

    def __init__(self, job: EvaluationJob, fitting: Sequence[Item]) -> None:
        self.job = job
        self.protocol = protocol = job.protocol
        self.fitted_on = fitting if protocol.fallback and protocol.threshold is None and job.items else []
        self.rounds = self._rounds(job.items)
        self.fitting_rounds = self._rounds(self.fitted_on)

    def _rounds(self, items: Sequence[Item]) -> list[Round]:
        """One for each sample, and last the fallback's."""
        label, model, protocol, _ = self.job
        # Protocols that differ only in how they combine samples share them.
        single = replace(protocol, samples=1, fallback=None, threshold=None)
        rounds = [Round(label, model, single, items, sample) for sample in range(protocol.samples)]
        return rounds + ([Round(label, model, protocol.fallback, items)] if protocol.fallback else [])

    def _majorities(self, rounds: Sequence[Round], samples: int | None) -> list[Majority]:
        drawn = rounds[: samples or self.protocol.samples]
        return [majority(answers) for answers in zip(*(each.answers for each in drawn), strict=True)]

    def threshold(self, samples: int | None = None) -> float | None:
        """Where it is fitted: the lowest of those that get the most validation items right."""
        if not self.fitted_on:
            return self.protocol.threshold
        voted, count = self._majorities(self.fitting_rounds, samples), samples or self.protocol.samples
        examples = list(zip(self.fitted_on, voted, self.fitting_rounds[-1].answers, strict=True))

        def right(threshold: float) -> int:
            return sum(is_right(item, route(most, fallback, threshold).option) for item, most, fallback in examples)

        return max((votes / count for votes in range(count + 1)), key=right)

    def answers(self, samples: int | None = None) -> list[Answer]:
        if len(self.rounds) == 1:
            return self.rounds[0].answers
        voted = self._majorities(self.rounds, samples)
        if (threshold := self.threshold(samples)) is None:
            return [each.answer for each in voted]
        return [route(each, other, threshold) for each, other in zip(voted, self.rounds[-1].answers, strict=True)]

    def outcomes(self) -> list[Outcome]:
        """One for each item of the job."""
        if len(self.rounds) == 1:
            return self.rounds[0].outcomes
        by_item = zip(*(each.outcomes for each in self.rounds), strict=True)
        return [_combined(answer, parts) for answer, parts in zip(self.answers(), by_item, strict=True)]

    @property
    def shots_used(self) -> Counter[int]:
        return shots_used(self.rounds[0].outcomes)

    @property
    def served(self) -> list[str]:
        return served_by(self.outcomes())

    @property
    def protocol_as_run(self) -> Protocol:
        return protocol_as_run(self.protocol, self.outcomes())

    def notes(self) -> list[str]:
        label, model, protocol, items = self.job
        by_item = {item.source_id: outcome for item, outcome in zip(items, self.outcomes(), strict=True)}
        return outcome_notes(label, model.model, protocol, by_item)


def _combined(answer: Answer, parts: Sequence[Outcome]) -> Outcome:
    served, dropped = tuple(served_by(parts)), tuple(sorted(_dropped(parts)))
    said = next((each.said for each in parts if each.said), "")
    return Outcome(answer.status, answer.option, parts[0].shots, served, dropped, said)


def ask_matcher(answers: Sequence[tuple[Item, Answer]], matcher: ModelSettings | None, client: Client) -> list[Answer]:
    """With a verdict on each open answer that rules could not decide. One that gets none stays no vote."""
    settled = [answer for _, answer in answers]
    waiting = [
        (place, item, str(answer.text))
        for place, (item, answer) in enumerate(answers)
        if awaits_matcher(answer.status, answer.text)
    ]
    if matcher is None or not waiting:
        return settled
    prompts = (matcher_prompt(item.question, item.key_text, text) for _, item, text in waiting)
    budget, most = (matcher.max_tokens, None) if matcher.max_tokens else (MATCHER_TOKENS, ROOM_TO_THINK)
    requests = [
        Generate((Message("user", each),), budget, matcher.temperature, may_be_cut_off=not most, most_tokens=most)
        for each in prompts
    ]
    for (place, item, text), reply in zip(waiting, client.ask("the matcher", matcher, requests), strict=True):
        if (verdict := matcher_verdict(reply.text)) is not None:
            settled[place] = decided(item, text, matches=verdict)
    return settled


def measure(
    jobs: Sequence[EvaluationJob], held_out: HeldOut, client: Client, matcher: ModelSettings | None = None
) -> list[Measured]:
    for job in jobs:
        if problem := held_out.problem_with(job.protocol):
            raise InputError(f"{job.label}: {problem}")
    results = [Measured(job, held_out.fitting) for job in jobs]
    ask([each for result in results for each in (*result.rounds, *result.fitting_rounds)], held_out.pool, client)
    rounds = [result.rounds[0] for result in results if result.protocol.reader == "open"]
    pairs = [pair for each in rounds for pair in zip(each.items, each.answers, strict=True)]
    settled = iter(ask_matcher(pairs, matcher, client))
    for each in rounds:
        each.outcomes = [replace(outcome, **next(settled)._asdict()) for outcome in each.outcomes]
    return results
