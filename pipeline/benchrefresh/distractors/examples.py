"""The validation split: a source's dev items, expanded like the others, each with a worked solution."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from benchrefresh.common.hashing import digest
from benchrefresh.common.items import LETTERS, Item
from benchrefresh.common.wording import excerpt
from benchrefresh.distractors.candidates import Revised
from benchrefresh.distractors.expansion import Expander, expand
from benchrefresh.distractors.judge import Judge
from benchrefresh.distractors.prompts import load_prompt
from benchrefresh.distractors.structured import FLAG, TEXT, TOKENS_TO_WRITE, JsonQuery, ask_json
from benchrefresh.distractors.verification import FEWEST_OPTIONS, verify
from benchrefresh.distractors.writer import mended
from benchrefresh.sources.options.equivalence import plain_form

# MMLU-Pro's wording, which the harnesses' prompts and readers look for.
OPENING = "A: Let's think step by step."
_STATED_ANSWER = re.compile(
    r"(?:(?:So|Thus|Therefore|Hence),? )?(?:[Tt]he )?(?:\w+ )?[Aa]nswer(?: is|:) \(?([A-Z])\b\)?\.?"
)


def worked_examples(
    dev: Sequence[Item], test: Sequence[Item], expander: Expander, judge: Judge, published: Sequence[Item] = ()
) -> Revised:
    """Up to `expand.validation` items for each category of `test`. A dev item that fails gives way to the next.

    A `published` example stays as it is while its source has not changed it.
    """
    wanted, result, passed_over = expander.settings.validation, Revised(), dict[str, str]()
    waiting = _queues(dev, test, expander)
    for example in published:
        now = _take_source_of(example, waiting)
        if now and sum(item.category == now.category for item in result.items) < wanted:
            result.items.append(replace(now, options=example.options, cot_content=example.cot_content))
    while True:
        found = Counter(item.category for item in result.items)
        due = [queue.pop(0) for name, queue in waiting.items() for _ in range(min(wanted - found[name], len(queue)))]
        if not due:
            break
        judged = verify(expand(due, expander).items, judge, expander).items
        faults = {item.source_id: fault for item in judged if (fault := _fault(item))}
        solved, unsolved = _solved([item for item in judged if item.source_id not in faults], expander, judge)
        result.items += solved
        passed_over |= faults | unsolved
    result.items.sort(key=lambda item: item.category)
    if short := sorted({item.category for item in test if found[item.category] < wanted}):
        counts = ", ".join(f"{name or 'no category'} ({found[name]})" for name in short[:10])
        why = next((f" {name} was passed over: {reason}" for name, reason in passed_over.items()), "")
        result.notes.append(f"the validation split has fewer than {wanted} worked examples for {counts}.{why}")
    return result


def _queues(dev: Sequence[Item], test: Sequence[Item], expander: Expander) -> dict[str, list[Item]]:
    """Subjects take turns, and items that can be expanded come first. None gives away a test item's key."""
    categories = {item.category for item in test}
    asked = {_gist(item) for item in test}
    queues: dict[str, list[tuple[bool, int, Item]]] = defaultdict(list)
    turns: Counter[tuple[str, bool]] = Counter()
    for item in sorted(dev, key=lambda item: digest([item.content_hash, item.source_id])):
        if item.category in categories and _gist(item) not in asked:
            asked.add(_gist(item))
            left_alone = bool(expander.why_left_alone(item))
            turns[item.subject, left_alone] += 1
            queues[item.category].append((left_alone, turns[item.subject, left_alone], item))
    return {name: [item for *_, item in sorted(queue, key=lambda row: row[:2])] for name, queue in queues.items()}


def _take_source_of(example: Item, waiting: dict[str, list[Item]]) -> Item | None:
    for queue in waiting.values():
        for item in queue:
            if (item.content_hash, item.key) == (example.original.content_hash, example.key):
                queue.remove(item)
                return item
    return None


def _gist(item: Item) -> object:
    return " ".join(item.question.casefold().split()), plain_form(item.key_text), item.pictures


def _fault(item: Item) -> str | None:
    if item.open_answer and len(item.options) < FEWEST_OPTIONS:
        return "it got too few options."
    doubted = next((option for option in item.options if option.verdict != "approved"), None)
    return f"the judge did not approve {excerpt(doubted.text)}." if doubted else None


def _solved(items: Sequence[Item], expander: Expander, judge: Judge) -> tuple[list[Item], dict[str, str]]:
    """The items that got a sound solution, and for each of the others why it got none."""
    solved, objections = [], {item.source_id: "" for item in items}
    for attempt in range(expander.settings.attempts):
        drafts = list(_drafts([item for item in items if item.source_id in objections], objections, attempt, expander))
        for item, objection in zip(drafts, _objections(drafts, judge), strict=True):
            if objection is None:
                solved.append(item)
                del objections[item.source_id]
            else:
                objections[item.source_id] = objection
    return solved, {
        name: f"the judge turned down its solution: {objection}" if objection else "no solution reached its key."
        for name, objection in objections.items()
    }


def _drafts(items: Sequence[Item], objections: dict[str, str], attempt: int, expander: Expander) -> Iterator[Item]:
    """The items for which the writer gave steps that name no other answer than the key."""
    writer, queries = expander.writer, []
    for item in items:
        extras = {"source_solution": item.cot_content, "objection_to_last_attempt": objections[item.source_id]}
        data = _data(item, correct_letter=item.letter_of(item.key), **{k: v for k, v in extras.items() if v})
        queries.append(JsonQuery(data, {"steps": TEXT}, item.pictures, attempt))
    prompt = load_prompt("solution-1", writer.client.root)
    answers = ask_json(writer.client, writer.label, writer.settings, prompt, queries, TOKENS_TO_WRITE)
    for item, (content, _) in zip(items, answers, strict=True):
        steps, letter = content.get("steps"), item.letter_of(item.key)
        if isinstance(steps, str) and set(_STATED_ANSWER.findall(steps)) <= {letter}:
            steps = mended(steps)
            closing = [match for match in _STATED_ANSWER.finditer(steps) if match.end() == len(steps)]
            if steps := steps[: closing[0].start()].strip() if closing else steps:
                yield replace(item, cot_content=f"{OPENING} {steps} The answer is ({letter}).")


def _objections(items: Sequence[Item], judge: Judge) -> Iterator[str | None]:
    prompt, fields = load_prompt("check-solution-1", judge.client.root), {"reason": TEXT, "sound": FLAG}
    queries = [
        JsonQuery(_data(item, solution=item.cot_content.removeprefix(OPENING).strip()), fields, item.pictures)
        for item in items
    ]
    for found, _ in ask_json(judge.client, judge.label, judge.settings, prompt, queries, TOKENS_TO_WRITE):
        yield None if found.get("sound") is True else mended(str(found.get("reason") or "it gave no verdict."))[:500]


def _data(item: Item, **more: str) -> dict[str, object]:
    return {"question": item.question, "options": dict(zip(LETTERS, item.texts, strict=False)), **more}
