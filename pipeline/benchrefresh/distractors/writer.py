"""Asks a model for candidate distractors."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import Item
from benchrefresh.common.settings.params import ExpandSettings
from benchrefresh.common.text import without_surrogates
from benchrefresh.distractors.candidates import DESCRIPTION, Description, read_description
from benchrefresh.distractors.choice import OptionMix
from benchrefresh.distractors.prompts import load_prompt
from benchrefresh.distractors.structured import (
    TEXT,
    TOKENS_TO_WRITE,
    CallResult,
    JsonQuery,
    Schema,
    ask_json,
    list_schema,
)
from benchrefresh.models.calls import Generate, Message, Reply
from benchrefresh.models.client import Client

LONGEST_MISTAKE = 300
SIDES = {"length": ("shorter", "longer"), "value": ("smaller", "greater")}
_BARE_NUMBER = re.compile(r"-?[0-9]{1,20}(?:\.([0-9]+))?")
_LIST_LINE = re.compile(r"^[ \t]*(?:\d{1,2}[.)]|[-*•])[ \t]+(.+)$", re.MULTILINE)
# What JSON makes of \times, \text, \nu and the like when the model forgets to double the backslash.
_LOST_BACKSLASH = re.compile(r"[\t\f\b\r](?=[a-z])|\n(?=(?:u|eq?|abla)\b)")


class WriterRequest(NamedTuple):
    """One call's worth of candidates."""

    item: Item  # with the options that the writer is shown
    earlier: Sequence[str]  # what previous attempts wrote
    plan: OptionMix
    below: int  # how many are wanted on either side of the key
    above: int
    attempt: int
    is_check: bool = False  # asked at temperature 0, for its description of the item

    @property
    def wanted(self) -> int:
        return self.below + self.above

    @property
    def spread(self) -> dict[str, int]:
        return dict(zip(SIDES[self.plan.measure], (self.below, self.above), strict=True))


class Offer(NamedTuple):
    text: str
    mistake: str | None = None


class Written(NamedTuple):
    """One reply, as read."""

    offers: list[Offer]
    call: CallResult
    description: Description = Description()
    is_final: bool = False  # the item fails whatever is asked, where a refusal may pass


class Writer:
    def __init__(self, settings: ExpandSettings, client: Client) -> None:
        self.settings = settings
        self.client = client
        self.label = f"writer {settings.model}"
        self.prompt = load_prompt(settings.prompt_name, client.root)
        self.prompt.check_fields({"question", "key"}, {"taken", "wanted", "request"})
        if self.prompt.is_template and len(self.prompt.parts(question="", key="", taken="", wanted=0, request="")) % 2:
            raise InputError(
                f"{self.prompt.where}: a template needs a system turn, then user and assistant turns that end with "
                "the user's. Divide them with lines of `---`."
            )

    def write(self, orders: Sequence[WriterRequest]) -> list[Written]:
        self.prompt.check_format("writer")
        if self.prompt.is_template:
            replies = self.client.ask(self.label, self.settings, [self._list_request(order) for order in orders])
            read = [(read_list(reply), Description(), reply) for reply in replies]
        else:
            queries = [_query(order) for order in orders]
            answers = ask_json(self.client, self.label, self.settings, self.prompt, queries, TOKENS_TO_WRITE)
            read = [(read_json(content), read_description(content), reply) for content, reply in answers]
        return [
            Written(
                offers or [],
                CallResult.of(order.item.source_id, "writer", reply, readable=offers is not None),
                description,
                reply.is_gap and reply.finish != "refused",
            )
            for order, (offers, description, reply) in zip(orders, read, strict=True)
        ]

    def _list_request(self, order: WriterRequest) -> Generate:
        """Small models follow an example, where they would lose their way in rules and JSON."""
        item, wanted = order.item, order.wanted
        side = SIDES[order.plan.measure][bool(order.above)]
        is_pointed = order.attempt and not (order.below and order.above)
        *examples, last = self.prompt.turns(
            question=item.question,
            key=item.key_text,
            taken="; ".join(_taken(order)) or "(none yet)",
            wanted=wanted,
            request=f" Each must be {side} than the correct answer." if is_pointed else "",
        )
        messages = (*examples, Message("user", last.content, item.pictures))
        # About three characters to a token, and a few tokens for each line's number.
        budget = wanted * (6 + max(map(len, item.texts)) // 3) if self.settings.is_local else TOKENS_TO_WRITE
        return Generate(messages, self.settings.max_tokens or budget, self.settings.temperature, sample=order.attempt)


def _query(order: WriterRequest) -> JsonQuery:
    item = order.item
    data = {
        "question": item.question,
        "options": item.texts,
        "correct_answer": item.key_text,
        "taken": [text for text in _taken(order) if text not in item.texts],
        "spread": order.spread,
        "wanted": order.wanted,
    }
    fields = {**DESCRIPTION, "distractors": list_schema(order.wanted, mistake=TEXT, text=_option_schema(item))}
    return JsonQuery(data, fields, item.pictures, order.attempt, likeliest=order.is_check)


def _option_schema(item: Item) -> Schema:
    """With no options to show it their style, a writer answers a bare number with sums, words or other digits."""
    if not (item.open_answer and (number := _BARE_NUMBER.fullmatch(item.key_text))):
        return TEXT
    decimals = f"[.][0-9]{{{len(number[1])}}}" if number[1] else ""
    return TEXT | {"pattern": f"^-?[0-9]{{1,20}}{decimals}$"}


def _taken(order: WriterRequest) -> list[str]:
    return list(dict.fromkeys(text for text in (*order.item.texts, *order.earlier) if text != order.item.key_text))


def read_list(reply: Reply) -> list[Offer] | None:
    # The last line of a reply that was cut off may be half an option.
    lines = _LIST_LINE.findall(reply.text.rpartition("\n")[0] if reply.finish == "length" else reply.text)
    return [Offer(line.strip()) for line in lines] or None


def read_json(content: Mapping[str, object]) -> list[Offer] | None:
    if not isinstance(entries := content.get("distractors"), list):
        return None
    named = [entry if isinstance(entry, dict) else {"text": entry} for entry in entries]
    return [
        Offer(mended(text), mended(str(entry.get("mistake") or ""))[:LONGEST_MISTAKE] or None)
        for entry in named
        if isinstance(text := entry.get("text"), str)
    ]


def mended(text: str) -> str:
    return _LOST_BACKSLASH.sub(_backslash, without_surrogates(text)).strip()


def _backslash(match: re.Match[str]) -> str:
    # A tab in a listing is meant; one before "imes" is not.
    if match[0] == "\t" and not match.string.startswith(("imes", "ext", "heta", "au", "an", "frac"), match.end()):
        return match[0]
    return "\\" + "tfbrn"["\t\f\b\r\n".index(match[0])]
