"""Asks a second model, which is not told the key, whether each option could be right."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, get_args

from benchrefresh.common.errors import BenchrefreshError, InputError
from benchrefresh.common.items import LETTERS, Item, Ruling, Verdict
from benchrefresh.common.settings.params import VerifySettings
from benchrefresh.common.text import without_surrogates
from benchrefresh.distractors.candidates import DESCRIPTION, Description, is_new, read_description
from benchrefresh.distractors.prompts import load_prompt
from benchrefresh.distractors.structured import (
    TEXT,
    TOKENS_TO_JUDGE,
    CallResult,
    JsonQuery,
    all_unreadable,
    ask_json,
    list_schema,
)
from benchrefresh.models.calls import Reply, Score
from benchrefresh.models.client import Client
from benchrefresh.sources.options.equivalence import meaning
from benchrefresh.sources.options.references import reference

RULINGS: dict[str, Ruling] = {each: each for each in get_args(Ruling)}
YES_OR_NO = (" yes", " no")


class Judgement(NamedTuple):
    verdict: Verdict  # `approved`: the judge agrees with the option's role, as key or as distractor
    reason: str
    ruling: Ruling | None = None

    def followed_by(self, later: "Judgement") -> "Judgement":
        """A doubt, once raised, stands, and an option that is ruled two ways is arguable."""
        if self.ruling is None or later.ruling is None:
            return later if later.ruling else self
        kept = self if self.verdict == "doubted" and later.verdict != "doubted" else later
        return kept if self.ruling == later.ruling else kept._replace(ruling="arguable")


SILENCE = Judgement("unverified", "the judge gave no verdict")


class ItemJudgement(NamedTuple):
    """One reply, as read."""

    judgements: list[Judgement]  # of each option
    call: CallResult
    description: Description = Description()


class Judge:
    def __init__(self, settings: VerifySettings, client: Client) -> None:
        self.settings = settings
        self.client = client
        self.label = f"judge {settings.model}"
        self.prompt = load_prompt(settings.prompt_name, client.root)
        self.prompt.check_fields({"question", "option"}, {"key"})
        if self.prompt.is_template:
            self._check_template()

    def _check_template(self) -> None:
        if not self.settings.is_local:
            raise InputError(
                f"{self.prompt.where}: a judge's template is scored for yes and no, which only hf/ models can do. "
                "Use a prompt without `${fields}`."
            )
        if (
            self.prompt.parts(question="", option="", key="1")[0]
            != self.prompt.parts(question="", option="", key="")[0]
        ):
            raise InputError(f"{self.prompt.where}: the judge must not be told the key. Move `${{key}}` below a `---`.")

    def judge(self, items: Sequence[Item]) -> list[ItemJudgement]:
        if items:
            self.prompt.check_format("judge")
        if self.prompt.is_template:
            rulings = [
                ItemJudgement(judgements, CallResult(item.source_id, "judge", _spoke(judgements)))
                for item, judgements in zip(items, self._score(items), strict=True)
            ]
        else:
            queries = [_query(item) for item in items]
            answers = ask_json(self.client, self.label, self.settings, self.prompt, queries, TOKENS_TO_JUDGE)
            rulings = [_read(item, *answer) for item, answer in zip(items, answers, strict=True)]
        return [
            ruling._replace(judgements=_allowing_for_key(item, ruling.judgements))
            for item, ruling in zip(items, rulings, strict=True)
        ]

    def check_it_spoke(self, calls: Sequence[CallResult]) -> None:
        if all_unreadable(calls, fewest_items=2):
            raise BenchrefreshError(
                f"{self.label}: none of its replies holds a verdict. Use a model and server that follow a "
                "JSON schema, or raise `max_tokens` under `verify`."
            )

    def _score(self, items: Sequence[Item]) -> list[list[Judgement]]:
        questions = [[self._questions(item, place) for place in range(len(item.options))] for item in items]
        scores = [
            Score(text, YES_OR_NO, pictures=item.pictures)
            for item, by_option in zip(items, questions, strict=True)
            for texts in by_option
            for text in texts
        ]
        odds = map(_log_odds, self.client.ask(self.label, self.settings, scores))
        return [
            _read_odds(item, [[next(odds) for _ in texts] for texts in by_option])
            for item, by_option in zip(items, questions, strict=True)
        ]

    def _questions(self, item: Item, place: int) -> list[str]:
        """Whether the option is right, and then whether it restates the key, which small models tell far better."""
        option = item.options[place]
        questions = self.prompt.parts(question=item.question, option=option.text, key=item.key_text)
        both_numbers = meaning(option.text)[1] and meaning(item.key_text)[1]  # screening has compared those
        return questions if is_new(option) and option.id != item.key and not both_numbers else questions[:1]


def _spoke(judgements: Sequence[Judgement]) -> bool:
    return any(each != SILENCE for each in judgements)


def _query(item: Item) -> JsonQuery:
    options = dict(zip(LETTERS, item.texts, strict=False))
    letter, ruling = TEXT | {"enum": list(options)}, TEXT | {"enum": list(RULINGS)}
    verdicts = list_schema(len(options), letter=letter, reason=TEXT, verdict=ruling)
    fields = {**DESCRIPTION, "solution": TEXT, "verdicts": verdicts}
    return JsonQuery({"question": item.question, "options": options}, fields, item.pictures)


def _read(item: Item, content: Mapping[str, object], reply: Reply) -> ItemJudgement:
    found: dict[str, Judgement] = {}
    for entry in entries if isinstance(entries := content.get("verdicts"), list) else ():
        if isinstance(entry, dict) and (ruling := RULINGS.get(str(entry.get("verdict")).strip().lower())):
            letter = str(entry.get("letter")).strip("(). ").upper()
            agrees = ruling == ("correct" if letter == item.letter_of(item.key) else "wrong")
            reason = without_surrogates(f"{ruling}: {str(entry.get('reason', ''))[:500]}")
            judgement = Judgement("approved" if agrees else "doubted", reason, ruling)
            found[letter] = found.get(letter, SILENCE).followed_by(judgement)
    judgements = [found.get(letter, SILENCE) for letter in LETTERS[: len(item.options)]]
    call = CallResult.of(item.source_id, "judge", reply, readable=_spoke(judgements))
    return ItemJudgement(judgements, call, read_description(content))


def _log_odds(reply: Reply) -> float:
    return reply.logprobs[0] - reply.logprobs[1] if reply.logprobs else math.nan


def _read_odds(item: Item, answers: Sequence[Sequence[float]]) -> list[Judgement]:
    """Small models say yes to much, so a yes is a doubt only if it is as firm as their yes to the key."""
    if any(math.isnan(each) for by_option in answers for each in by_option):
        return [SILENCE] * len(answers)
    odds = [_odds_in_context(item, place, [each[0] for each in answers]) for place in range(len(answers))]
    key_odds = odds[item.key_index]
    judgements = []
    for place, (value, (_, *restates)) in enumerate(zip(odds, answers, strict=True)):
        reason = f"{_percent(value)} sure that it is right"
        if math.isnan(value):
            judgement = SILENCE
        elif place == item.key_index:
            judgement = Judgement("approved", reason, "correct") if value > 0 else Judgement("doubted", reason, "wrong")
        elif value > 0 and value >= key_odds:
            judgement = Judgement("doubted", f"{reason}, and {_percent(key_odds)} of the key", "correct")
        elif max(restates, default=0) > 0:
            judgement = Judgement("doubted", f"{_percent(max(restates))} sure that it restates the key", "arguable")
        else:
            judgement = Judgement("approved", reason, "wrong")
        judgements.append(judgement)
    return judgements


def _odds_in_context(item: Item, place: int, odds: Sequence[float]) -> float:
    """Shown alone, "All of the above" means nothing. It is as likely as the weakest of the options it speaks of."""
    if (spoken_of := reference(item.texts, place)) is None:
        return odds[place]
    return min((odds[other] if spoken_of.affirms else -odds[other] for other in spoken_of.places), default=math.nan)


def _percent(log_odds: float) -> str:
    return f"{(1 + math.tanh(log_odds / 2)) / 2:.0%}"


def _allowing_for_key(item: Item, ruling: list[Judgement]) -> list[Judgement]:
    """A judge that accepts the key "All of the above" is bound to find each of the above right as well."""
    key = reference(item.texts, item.key_index)
    if key is None or not key.affirms or ruling[item.key_index].verdict != "approved":
        return ruling
    for place, judgement in enumerate(ruling):
        other = reference(item.texts, place)
        is_part = (other.affirms and set(other.places) < set(key.places)) if other else place in key.places
        if is_part and judgement.verdict == "doubted":
            ruling[place] = judgement._replace(verdict="approved", reason="it is part of the key")
    return ruling
