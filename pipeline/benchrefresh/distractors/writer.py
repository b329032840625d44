"""Asks a model for candidate distractors."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import Item
from benchrefresh.common.settings.params import ExpandSettings
from benchrefresh.common.text import without_surrogates
from benchrefresh.distractors.candidates import FIELDS, Description, read_description
from benchrefresh.distractors.choice import OptionMix
from benchrefresh.distractors.prompts import load_prompt
from benchrefresh.distractors.structured import TEXT, CallResult, as_data, json_list, list_schema, object_schema
from benchrefresh.models.calls import Generate, Message, Reply
from benchrefresh.models.client import Client
from benchrefresh.sources.options.structure import is_negated

DEFAULT_MAX_TOKENS = 8192
LONGEST_MISTAKE = 300
DISTRACTORS = list_schema(mistake=TEXT, text=TEXT)
SIDES = {"length": ("shorter", "longer"), "value": ("smaller", "greater")}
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
        request = self._list_request if self.prompt.is_template else self._json_request
        replies = self.client.ask(self.label, self.settings, [request(order) for order in orders])
        return [self._read(order.item, reply) for order, reply in zip(orders, replies, strict=True)]

    def _read(self, item: Item, reply: Reply) -> Written:
        offers = read_list(reply) if self.prompt.is_template else read_json(reply)
        call = CallResult.of(item.source_id, "writer", reply, readable=offers is not None)
        return Written(offers or [], call, read_description(reply.text), reply.is_gap and reply.finish != "refused")

    def _json_request(self, order: WriterRequest) -> Generate:
        settings = self.settings
        if self.prompt.format == 1:
            data, schema = _first_format(order), object_schema(distractors=DISTRACTORS)
        else:
            # Without a least number, a small model stops after as many as the shortest example has.
            counted = DISTRACTORS | {"minItems": order.wanted, "maxItems": order.wanted}
            data, schema = _second_format(order), object_schema(**FIELDS, distractors=counted)
        turns, budget = (*self.prompt.turns(), Message("user", data)), settings.max_tokens or DEFAULT_MAX_TOKENS
        temperature = 0.0 if order.is_check else settings.temperature
        return Generate(turns, budget, temperature, None if settings.is_local else schema, order.attempt)

    def _list_request(self, order: WriterRequest) -> Generate:
        """Small models follow an example, where they would lose their way in rules and JSON."""
        item, wanted = order.item, order.wanted
        side = SIDES[order.plan.measure][bool(order.above)]
        is_pointed = order.attempt and not (order.below and order.above)
        messages = self.prompt.turns(
            question=item.question,
            key=item.key_text,
            taken="; ".join(_taken(order)) or "(none yet)",
            wanted=wanted,
            request=f" Each must be {side} than the correct answer." if is_pointed else "",
        )
        # About three characters to a token, and a few tokens for each line's number.
        budget = wanted * (6 + max(map(len, item.texts)) // 3) if self.settings.is_local else DEFAULT_MAX_TOKENS
        return Generate(messages, self.settings.max_tokens or budget, self.settings.temperature, sample=order.attempt)


def _first_format(order: WriterRequest) -> str:
    """Stored replies are found by these bytes, so `negated` stays, though its pattern is often wrong."""
    item = order.item
    return as_data(
        question=item.question,
        negated=is_negated(item.question),
        correct_answer=item.key_text,
        taken=_taken(order),
        wanted=order.wanted,
        spread=order.spread,
    )


def _second_format(order: WriterRequest) -> str:
    item = order.item
    fields = {
        "question": item.question,
        "options": item.texts,
        "correct_answer": item.key_text,
        "taken": [text for text in _taken(order) if text not in item.texts],
        "spread": order.spread,
        "wanted": order.wanted,
    }
    return json.dumps(fields, ensure_ascii=False)


def _taken(order: WriterRequest) -> list[str]:
    return list(dict.fromkeys(text for text in (*order.item.texts, *order.earlier) if text != order.item.key_text))


def read_list(reply: Reply) -> list[Offer] | None:
    # The last line of a reply that was cut off may be half an option.
    lines = _LIST_LINE.findall(reply.text.rpartition("\n")[0] if reply.finish == "length" else reply.text)
    return [Offer(line.strip()) for line in lines] or None


def read_json(reply: Reply) -> list[Offer] | None:
    if (entries := json_list(reply.text, "distractors")) is None:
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
