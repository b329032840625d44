"""Where a source has only a worked solution, one model copies out the answer and another checks the copy."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from benchrefresh.common.errors import BenchrefreshError, InputError
from benchrefresh.common.items import Fate, Item, source_options
from benchrefresh.common.settings.model import ModelSettings
from benchrefresh.common.text import tidy, without_surrogates
from benchrefresh.common.wording import counted, excerpt
from benchrefresh.distractors.prompts import prompt
from benchrefresh.distractors.structured import TEXT, as_data, json_object, object_schema
from benchrefresh.models.calls import Generate, Message, Reply
from benchrefresh.models.client import Client
from benchrefresh.sources.account import Ingested
from benchrefresh.sources.layout.open_answers import LONGEST_SHORT_ANSWER, options_for

DEFAULT_MAX_TOKENS = 8192  # room for a reasoning model to think
ANSWER_SCHEMA = object_schema(final_answer=TEXT)
CHECK_SCHEMA = object_schema(reason=TEXT, faithful={"type": "boolean"})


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
    label = f"extractor {writer.model}"
    requests = [_request("extract-1", writer, ANSWER_SCHEMA, item) for item in ingested.unsolved]
    replies = _read(client.ask(label, writer, requests), "final_answer", str, label, "expand")
    for item, reply in zip(ingested.unsolved, replies, strict=True):
        answer = tidy(without_surrogates(reply.get("final_answer", "")))
        if not reply:
            failures[item.source_id] = "the extractor's reply could not be read"
        elif not answer or len(answer) > LONGEST_SHORT_ANSWER:
            failures[item.source_id] = "the extractor found no single short answer in its solution"
        else:
            answered.append((item, answer))

    items = list(ingested.items)
    label = f"extraction judge {judge.model}"
    requests = [
        _request("check-extraction-1", judge, CHECK_SCHEMA, item, copied_answer=text) for item, text in answered
    ]
    rulings = _read(client.ask(label, judge, requests), "faithful", bool, label, "verify")
    for (item, answer), ruling in zip(answered, rulings, strict=True):
        if ruling.get("faithful"):
            texts, key = options_for(answer)
            options = source_options(texts)
            items.append(replace(item, options=options, key=options[key].id, open_answer=len(options) == 1))
        elif ruling:
            reason = excerpt(without_surrogates(str(ruling.get("reason", ""))), 200)
            failures[item.source_id] = f"the judge rejected the extracted answer {excerpt(answer)}: {reason}"
        else:
            failures[item.source_id] = f"the judge gave no verdict on the extracted answer {excerpt(answer)}"

    places = {source_id: place for place, source_id in enumerate(ingested.source_ids)}
    note = (
        f"{counted(len(ingested.unsolved) - len(failures), 'key')} extracted from worked solutions by {writer.model} "
        f"and checked by {judge.model}; {counted(len(failures), 'record')} refused, with reasons in the ledger."
    )
    return replace(
        ingested,
        items=sorted(items, key=lambda item: places[item.source_id]),
        unsolved=[],
        fates=ingested.fates + [Fate(source_id, "refused", reason) for source_id, reason in failures.items()],
        notes=[*ingested.notes, note],
    )


def with_published_answers(ingested: Ingested, published: Iterable[Item]) -> Ingested:
    """An answer that was extracted for an earlier version stands, while its question and solution do."""
    known = {(item.question, item.cot_content): item for item in published}
    items, unsolved = list(ingested.items), []
    for item in ingested.unsolved:
        if old := known.get((item.question, item.cot_content)):
            items.append(replace(item, options=old.options, key=old.key, open_answer=len(old.options) == 1))
        else:
            unsolved.append(item)
    places = {source_id: place for place, source_id in enumerate(ingested.source_ids)}
    return replace(ingested, items=sorted(items, key=lambda item: places[item.source_id]), unsolved=unsolved)


def with_guessed_answers(ingested: Ingested) -> Ingested:
    """For a plan, which counts the later calls for answers that have yet to be extracted."""
    options = source_options(["the answer"])
    guessed = [replace(item, options=options, key=options[0].id, open_answer=True) for item in ingested.unsolved]
    return replace(ingested, items=[*ingested.items, *guessed], unsolved=[])


def _request(name: str, model: ModelSettings, schema: dict[str, Any], item: Item, **more: str) -> Generate:
    data = as_data(question=item.question, solution=item.cot_content, **more)
    messages = (Message("system", prompt(name)), Message("user", data))
    return Generate(messages, model.max_tokens or DEFAULT_MAX_TOKENS, model.temperature, schema)


def _read(replies: Sequence[Reply], name: str, kind: type, label: str, setting: str) -> list[dict[str, Any]]:
    """Each reply's JSON, or nothing where it lacks the field."""
    contents = [
        content if isinstance((content := json_object(reply.text, name)).get(name), kind) else {} for reply in replies
    ]
    if len(contents) > 1 and not any(contents):
        raise BenchrefreshError(
            f"{label}: none of its replies holds `{name}`. Use a model and server that follow a JSON schema, or "
            f"raise `max_tokens` under `{setting}`."
        )
    return contents
