"""Asks a second model, which is not told the key, whether each option could be right."""

from collections.abc import Sequence
from typing import NamedTuple

from benchrefresh.errors import BenchrefreshError
from benchrefresh.items import LETTERS, Item, Verdict
from benchrefresh.models.calls import Generate, Message, Reply, Score
from benchrefresh.models.client import Client
from benchrefresh.prompts import prompt
from benchrefresh.settings.generation import VerifySettings
from benchrefresh.stages.structured import TEXT, as_data, json_list, list_schema, object_schema
from benchrefresh.text import without_surrogates

DEFAULT_MAX_TOKENS = 16384
RULINGS = ("correct", "arguable", "wrong")
SCHEMA = object_schema(
    solution=TEXT,
    verdicts=list_schema(letter=TEXT, reason=TEXT, verdict={"type": "string", "enum": list(RULINGS)}),
)
YES_OR_NO = "Question: {question}\nProposed answer: {option}\nIs the proposed answer correct (yes or no)?\nAnswer:"


class Judgement(NamedTuple):
    verdict: Verdict  # `approved`: the judge agrees with the option's role, as key or as distractor
    reason: str


SILENCE = Judgement("unverified", "the judge gave no verdict")


class Judge:
    def __init__(self, settings: VerifySettings, client: Client) -> None:
        self.settings = settings
        self.client = client
        self.label = f"judge {settings.model}"

    def judge(self, items: Sequence[Item]) -> list[list[Judgement]]:
        """For each item, a judgement of each option."""
        if self.settings.is_local:
            scores = [
                Score(YES_OR_NO.format(question=item.question, option=text), (" yes", " no"))
                for item in items
                for text in item.texts
            ]
            replies = iter(self.client.ask(self.label, self.settings, scores))
            return [_compare_with_key(item, [next(replies) for _ in item.options]) for item in items]
        answers = self.client.ask(self.label, self.settings, [self._request(item) for item in items])
        return [_read_verdicts(item, reply) for item, reply in zip(items, answers, strict=True)]

    def check_it_spoke(self, judgements: Sequence[Sequence[Judgement]]) -> None:
        if len(judgements) > 1 and all(each == SILENCE for by_option in judgements for each in by_option):
            raise BenchrefreshError(
                f"{self.label}: none of its replies holds a verdict. Use a model and server that follow a "
                "JSON schema, or raise `max_tokens` under `verify`."
            )

    def _request(self, item: Item) -> Generate:
        data = as_data(question=item.question, options=dict(zip(LETTERS, item.texts, strict=False)))
        messages = (Message("system", prompt("judge-1")), Message("user", data))
        return Generate(messages, self.settings.max_tokens or DEFAULT_MAX_TOKENS, self.settings.temperature, SCHEMA)


def _read_verdicts(item: Item, reply: Reply) -> list[Judgement]:
    found: dict[str, Judgement] = {}
    key_letter = item.letter_of(item.key)
    for entry in json_list(reply.text, "verdicts") or ():
        if isinstance(entry, dict) and (ruling := str(entry.get("verdict")).lower()) in RULINGS:
            letter = str(entry.get("letter")).strip("(). ").upper()
            agrees = ruling == ("correct" if letter == key_letter else "wrong")
            reason = without_surrogates(f"{ruling}: {str(entry.get('reason', ''))[:500]}")
            if letter not in found or not agrees:  # of two verdicts on one option, the doubt stands
                found[letter] = Judgement("approved" if agrees else "doubted", reason)
    return [found.get(letter, SILENCE) for letter in LETTERS[: len(item.options)]]


def _compare_with_key(item: Item, replies: Sequence[Reply]) -> list[Judgement]:
    """Small models say yes to much, so a yes is a doubt only if it is as firm as their yes to the key."""
    if not all(reply.logprobs for reply in replies):
        return [SILENCE] * len(replies)
    odds = [reply.logprobs[0] - reply.logprobs[1] for reply in replies]
    key_odds = odds[item.key_index]
    judgements = []
    for place, value in enumerate(odds):
        if place == item.key_index:
            judgement = Judgement("approved", "") if value > 0 else Judgement("doubted", "it answers no")
        elif value > 0 and value >= key_odds:
            judgement = Judgement("doubted", "it answers yes, at least as firmly as for the key")
        else:
            judgement = Judgement("approved", "")
        judgements.append(judgement)
    return judgements
