"""The shortcut gate: expansion must not make keys easier to guess without the question."""

from collections.abc import Callable, Collection, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from benchrefresh.common.errors import BenchrefreshError
from benchrefresh.common.hashing import digest
from benchrefresh.common.items import LETTERS, Item
from benchrefresh.common.settings.params import VerifySettings
from benchrefresh.distractors.prompts import load_prompt
from benchrefresh.distractors.shortcuts.estimates import FEWEST_ITEMS, accuracy, best_guesser, chances, excess, mean_of
from benchrefresh.distractors.shortcuts.guessers import Choices, guess
from benchrefresh.distractors.structured import TEXT, as_data, json_object, object_schema
from benchrefresh.models.calls import Generate, Message, Reply, Request, Score
from benchrefresh.models.client import Client
from benchrefresh.sources.options.traits import Floats


def shortcut_lines(items: Sequence[Item], *, full: bool = False) -> list[str]:
    """A verdict, and then a line for each guesser. `full` adds the boosted trees, which take much longer."""
    shown = [Choices(item.texts, item.key_index) for item in items if len(item.options) > 1]
    if len(shown) < FEWEST_ITEMS:
        return [f"Shortcuts: not measured, as that takes {FEWEST_ITEMS} items with two options or more."]
    hits = guess(shown, trees=full)
    scores = {name: accuracy(each, among=len(hits)) for name, each in hits.items()}
    best, chance = best_guesser(hits), float(chances(shown).mean())
    verdict = "the options give keys away" if scores[best].low > chance else "no leak found"
    width = max(map(len, scores))
    return [
        f"Shortcuts: {verdict}. Without the question the best guesser scores {scores[best].value:.1%}, "
        f"where chance is {chance:.1%}.",
        *(f"  {name:<{width}}  {score}" for name, score in scores.items()),
    ]


Hits = dict[str, Floats]  # by guesser, for each item


class Gated(NamedTuple):
    figures: dict[str, Any]  # for the manifest
    notes: list[str]


def guess_with_trees(items: Sequence[Choices]) -> Hits:
    return guess(items, trees=True)


def shortcut_gate(
    items: Sequence[Item],
    *,
    enforced: bool,
    changed: Collection[str] = (),
    guess: Callable[[Sequence[Choices]], Hits] = guess_with_trees,
) -> Gated:
    """The guessers learn from all `items`, and are not scored on those that people have since `changed` or dropped."""
    scored = [item.source_id not in changed for item in items]
    if sum(scored) < FEWEST_ITEMS:
        return Gated({"outcome": "too few items"}, [])
    before = [without_generated(item) for item in items]
    after = [Choices(item.texts, item.key_index) for item in items]
    if before == after:
        return Gated({"outcome": "nothing generated"}, [])
    hits_before, before = _among(guess(before), before, scored)
    hits_after, after = _among(guess(after), after, scored)
    best_before, best_after = best_guesser(hits_before), best_guesser(hits_after)
    # A guesser that does worse than chance was unlucky, which is no standard to hold the expansion to.
    baseline = excess(hits_before[best_before], before)
    baseline -= min(baseline.mean(), 0)
    rise = mean_of(excess(hits_after[best_after], after) - baseline, among=len(hits_after))
    worse = rise.low > 1e-9
    # An open answer had no options to guess among, so it has no part in the source's chance level.
    hits_source, source = _among(hits_before, before, [len(each.texts) > 1 for each in before])
    figures = {
        "outcome": "overridden" if worse else "passed",
        **({"before": _figures(hits_source, source)} if len(source) > 1 else {}),
        "after": _figures(hits_after, after),
        "rise_in_excess": rise.rounded(),
    }
    if not worse:
        return Gated(figures, [])
    on_source = (
        f"; on the source's options the best scores {hits_source[best_before].mean():.1%} where chance is "
        f"{chances(source).mean():.1%}"
        if source
        else ""
    )
    problem = (
        f"expansion made keys easier to guess without the question. The best guesser ({best_after}) scores "
        f"{hits_after[best_after].mean():.1%} where chance is {chances(after).mean():.1%}{on_source}. "
        f"The excess over chance rose by {rise}."
    )
    if enforced:
        raise BenchrefreshError(
            f"The shortcut gate stopped the release, and the last one is unchanged: {problem}\n"
            "Under `expand` in params.yaml, try another `model` or `prompt`, or more `attempts`. To release as it is, "
            "with this warning on its card, set `shortcuts: warn` there; no call is repeated."
        )
    return Gated(figures, [problem])


def without_generated(item: Item) -> Choices:
    """In the released order: undoing a source's habit of keying A must not pay for a new leak."""
    original = item.original
    from_source = {option.id for option in original.options}
    kept = [option for option in item.options if option.id in from_source]
    if len(kept) < len(from_source):  # a replaced option has no place in the release
        kept = sorted(original.options, key=lambda option: digest([original.content_hash, option.id]))
    return Choices(tuple(option.text for option in kept), [option.id for option in kept].index(item.key))


def _among(hits: Hits, items: Sequence[Choices], kept: list[bool]) -> tuple[Hits, list[Choices]]:
    return {name: each[kept] for name, each in hits.items()}, list(compress(items, kept))


def _figures(hits: Hits, items: Sequence[Choices]) -> dict[str, Any]:
    best = best_guesser(hits)
    return {
        "chance": round(float(chances(items).mean()), 4),
        "accuracy": {name: accuracy(each, among=len(hits)).rounded() for name, each in hits.items()},
        "best": best,
        "excess": mean_of(excess(hits[best], items), among=len(hits)).rounded(),
    }


DEFAULT_MAX_TOKENS = 16384
SCHEMA = object_schema(guess=TEXT)


def probe(items: Sequence[Item], settings: VerifySettings, client: Client) -> Gated:
    """Reports, and never blocks: a model may have met the source's items in training."""
    sample = sorted(items, key=lambda item: digest(item.source_id))[: settings.probe]
    versions = {
        "before": [choices for item in sample if len((choices := without_generated(item)).texts) > 1],
        "after": [Choices(item.texts, item.key_index) for item in sample],
    }
    prompt = load_prompt("probe-1", client.root).text
    figures: dict[str, Any] = {"model": settings.model}
    notes = []
    for name, shown in versions.items():
        replies = client.ask(f"probe {settings.model}", settings, [_request(each, prompt, settings) for each in shown])
        guesses = [(each, _read(reply, len(each.texts))) for each, reply in zip(shown, replies, strict=True)]
        answered = [(each, place) for each, place in guesses if place is not None]  # silence is not a miss
        figures[name] = {"asked": len(shown), "answered": len(answered)}
        if answered:
            score = accuracy(np.array([float(each.key == place) for each, place in answered]))
            chance = float(chances([each for each, _ in answered]).mean())
            figures[name] |= {"chance": round(chance, 4), "accuracy": score.rounded()}
            if name == "after" and score.low > chance:
                notes.append(f"{settings.model} scores {score} without the questions, where chance is {chance:.1%}.")
        elif shown:
            notes.append(f"the probe {name} expansion measured nothing: no reply of {settings.model} names an option.")
    return Gated(figures, notes)


def _request(item: Choices, prompt: str, settings: VerifySettings) -> Request:
    options = dict(zip(LETTERS, item.texts, strict=False))
    if settings.is_local:
        listed = "".join(f"{letter}. {text}\n" for letter, text in options.items())
        return Score(f"Which option is the correct answer?\n{listed}Answer:", tuple(f" {each}" for each in options))
    messages = (Message("system", prompt), Message("user", as_data(options=options)))
    return Generate(messages, settings.max_tokens or DEFAULT_MAX_TOKENS, settings.temperature, SCHEMA)


def _read(reply: Reply, count: int) -> int | None:
    if reply.logprobs:
        return int(np.argmax(reply.logprobs))
    letter = str(json_object(reply.text, "guess").get("guess")).strip("(). ").upper()
    return LETTERS.index(letter) if letter in tuple(LETTERS[:count]) else None
