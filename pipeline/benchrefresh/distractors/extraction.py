"""Where a source has only a worked solution, one model copies out the answer and another checks the copy."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from benchrefresh.common.errors import BenchrefreshError, InputError
from benchrefresh.common.items import Fate, Item, source_options
from benchrefresh.common.settings.model import ModelSettings
from benchrefresh.common.text import tidy, without_surrogates
from benchrefresh.common.wording import counted, excerpt
from benchrefresh.distractors.prompts import load_prompt
from benchrefresh.distractors.structured import FLAG, TEXT, TOKENS_TO_WRITE, JsonQuery, Schema, ask_json
from benchrefresh.models.client import Client
from benchrefresh.sources.account import Ingested
from benchrefresh.sources.layout.open_answers import LONGEST_SHORT_ANSWER, options_for


class Step(NamedTuple):
    label: str
    prompt: str
    fields: Mapping[str, Schema]
    kind: type  # of the last field
    setting: str


EXTRACTION = Step("extractor", "extract-1", {"final_answer": TEXT}, str, "expand")
CHECK = Step("extraction judge", "check-extraction-1", {"reason": TEXT, "faithful": FLAG}, bool, "verify")


def check_extractable(unsolved: Sequence[Item], writer: ModelSettings, judge: ModelSettings | None) -> None:
    if unsolved and (judge is None or judge.is_local or writer.is_local):
        raise InputError(
            f"{counted(len(unsolved), 'record')} with only a worked solution, such as {unsolved[0].source_id}: one "
            "model extracts each answer and another checks it. Set both `expand` and `verify` to openai/ or gemini/ "
            "models, or give those records an `answer`."
        )


def with_extracted_answers(ingested: Ingested, writer: ModelSettings, judge: ModelSettings, client: Client) -> Ingested:
    failures: dict[str, str] = {}
    answered = []
    replies = _ask(EXTRACTION, writer, client, [_data(item) for item in ingested.unsolved])
    for item, reply in zip(ingested.unsolved, replies, strict=True):
        answer = tidy(without_surrogates(reply.get("final_answer", "")))
        if not reply:
            failures[item.source_id] = "the extractor's reply could not be read"
        elif not answer or len(answer) > LONGEST_SHORT_ANSWER:
            failures[item.source_id] = "the extractor found no single short answer in its solution"
        else:
            answered.append((item, answer))

    solved = []
    rulings = _ask(CHECK, judge, client, [_data(item, copied_answer=text) for item, text in answered])
    for (item, answer), ruling in zip(answered, rulings, strict=True):
        if ruling.get("faithful"):
            solved.append(_keyed(item, *options_for(answer)))
        elif ruling:
            reason = excerpt(without_surrogates(str(ruling.get("reason", ""))), 200)
            failures[item.source_id] = f"the judge rejected the extracted answer {excerpt(answer)}: {reason}"
        else:
            failures[item.source_id] = f"the judge gave no verdict on the extracted answer {excerpt(answer)}"

    note = (
        f"{counted(len(ingested.unsolved) - len(failures), 'key')} extracted from worked solutions by {writer.model} "
        f"and checked by {judge.model}; {counted(len(failures), 'record')} refused, with reasons in the ledger."
    )
    fates = ingested.fates + [Fate(source_id, "refused", reason) for source_id, reason in failures.items()]
    return replace(_with_solved(ingested, solved), unsolved=[], fates=fates, notes=[*ingested.notes, note])


def with_published_answers(ingested: Ingested, published: Iterable[Item]) -> Ingested:
    """An answer that was extracted for an earlier version stands, while its question and solution do."""
    known = {(item.question, item.cot_content, item.pictures): item for item in published}
    solved = [
        replace(item, options=old.options, key=old.key, open_answer=len(old.options) == 1)
        for item in ingested.unsolved
        if (old := known.get((item.question, item.cot_content, item.pictures)))
    ]
    return _with_solved(ingested, solved)


def with_guessed_answers(ingested: Ingested) -> Ingested:
    """For a plan, which counts the later calls for answers that have yet to be extracted."""
    return _with_solved(ingested, [_keyed(item, ["the answer"], 0) for item in ingested.unsolved])


def _keyed(item: Item, texts: Sequence[str], key: int) -> Item:
    options = source_options(texts)
    return replace(item, options=options, key=options[key].id, open_answer=len(options) == 1)


def _with_solved(ingested: Ingested, solved: Sequence[Item]) -> Ingested:
    items = {item.source_id: item for item in (*ingested.items, *solved)}
    unsolved = [item for item in ingested.unsolved if item.source_id not in items]
    return replace(ingested, items=[items[name] for name in ingested.source_ids if name in items], unsolved=unsolved)


def _data(item: Item, **more: str) -> dict[str, str]:
    return {"question": item.question, "solution": item.cot_content, **more}


def _ask(step: Step, model: ModelSettings, client: Client, data: Sequence[Mapping[str, str]]) -> list[dict[str, Any]]:
    """Each reply's JSON, or nothing where it lacks the answer."""
    label, name = f"{step.label} {model.model}", [*step.fields][-1]
    queries = [JsonQuery(each, step.fields) for each in data]
    answers = ask_json(client, label, model, load_prompt(step.prompt, client.root), queries, TOKENS_TO_WRITE)
    contents = [content if isinstance(content.get(name), step.kind) else {} for content, _ in answers]
    if len(contents) > 1 and not any(contents):
        raise BenchrefreshError(
            f"{label}: none of its replies holds `{name}`. Use a model and server that follow a JSON schema, or "
            f"raise `max_tokens` under `{step.setting}`."
        )
    return contents
