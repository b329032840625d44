"""The shortcut gate, which stops an expansion that leaves no useful core, and the other checks without questions."""

from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from benchrefresh.common.errors import BenchrefreshError
from benchrefresh.common.hashing import digest
from benchrefresh.common.items import LETTERS, Item
from benchrefresh.common.settings.params import VerifySettings
from benchrefresh.distractors.prompts import load_prompt
from benchrefresh.distractors.shortcuts.estimates import FEWEST_ITEMS, Floats, accuracy, best_guesser, excess, mean_of
from benchrefresh.distractors.shortcuts.guessers import Choices, choices, guess
from benchrefresh.distractors.structured import TEXT, TOKENS_TO_JUDGE, JsonQuery, ask_json
from benchrefresh.models.calls import Score
from benchrefresh.models.client import Client

# A core is of use if thinning leaves this many items, or this share of them.
USEFUL_ITEMS, USEFUL_SHARE = 100, 0.1

Hits = dict[str, Floats]  # by guesser, for each item


class Checked(NamedTuple):
    figures: dict[str, Any]  # for the manifest
    notes: list[str]


def chances(items: Sequence[Choices]) -> Floats:
    return np.array([1 / len(item.texts) for item in items])


def shortcut_lines(items: Sequence[Item], *, full: bool = False) -> list[str]:
    """A verdict, and then a line for each guesser. `full` adds the boosted trees, which take much longer."""
    shown = [choices(item) for item in items if len(item.options) > 1]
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


def rise(expanded: Sequence[Item], scores: Floats, trees: Callable[[Sequence[Choices]], Floats]) -> dict[str, Any]:
    """How much easier to guess these items are for their new options.

    `scores` are the trees' on those options, and `trees` gives them for any others.
    """
    if len(expanded) < FEWEST_ITEMS:
        return {"outcome": "too few items" if expanded else "nothing generated"}
    before, after = list(map(without_generated, expanded)), list(map(choices, expanded))
    hits_before, hits_after = guess(before, trees=trees(before)), guess(after, trees=scores)
    # A guesser that does worse than chance was unlucky, which is no standard to hold the expansion to.
    baseline = excess(hits_before[best_guesser(hits_before)], chances(before))
    baseline -= min(baseline.mean(), 0)
    risen = mean_of(excess(hits_after[best_guesser(hits_after)], chances(after)) - baseline, among=len(hits_after))
    # An open answer had no options to guess among, so it has no part in the source's chance level.
    had_options = [len(each.texts) > 1 for each in before]
    source, hits_source = list(compress(before, had_options)), {k: v[had_options] for k, v in hits_before.items()}
    return {
        "outcome": "passed",
        **({"before": _figures(hits_source, source)} if len(source) > 1 else {}),
        "after": _figures(hits_after, after),
        "rise_in_excess": risen.rounded(),
    }


def has_risen(figures: Mapping[str, Any]) -> bool:
    return "rise_in_excess" in figures and figures["rise_in_excess"]["low"] > 0


def shortcut_gate(figures: Mapping[str, Any], core: int, guessable: int, *, enforced: bool) -> Checked:
    """`figures` are those of `rise`. Thinning left `core` items, and took out `guessable`."""
    if not has_risen(figures) or core >= min(USEFUL_ITEMS, USEFUL_SHARE * (core + guessable)):
        return Checked({**figures}, [])
    after = figures["after"]
    problem = (
        f"expansion made keys so easy to guess without the question that no useful core is left. The best guesser "
        f"({after['best']}) scores {after['accuracy'][after['best']]['value']:.1%} on the expanded items, where chance "
        f"is {after['chance']:.1%}."
    )
    if enforced:
        raise BenchrefreshError(
            f"The shortcut gate stopped the release, and the last one is unchanged: {problem} Thinning keeps {core:,} "
            f"of {core + guessable:,}.\nUnder `expand` in params.yaml, try another `model` or `prompt`, or more "
            "`attempts`. To release as it is, with this warning, set `shortcuts: warn` there; no call is repeated."
        )
    return Checked({**figures, "outcome": "overridden"}, [problem])


def without_generated(item: Item) -> Choices:
    """In the released order: undoing a source's habit of keying A must not pay for a new leak."""
    original = item.original
    from_source = {option.id for option in original.options}
    kept = [option for option in item.options if option.id in from_source]
    if len(kept) < len(from_source):  # a replaced option has no place in the release
        kept = sorted(original.options, key=lambda option: digest([original.content_hash, option.id]))
    return Choices(tuple(option.text for option in kept), [option.id for option in kept].index(item.key), item.question)


def _figures(hits: Hits, items: Sequence[Choices]) -> dict[str, Any]:
    best = best_guesser(hits)
    return {
        "chance": round(float(chances(items).mean()), 4),
        "accuracy": {name: accuracy(each, among=len(hits)).rounded() for name, each in hits.items()},
        "best": best,
        "excess": mean_of(excess(hits[best], chances(items)), among=len(hits)).rounded(),
    }


def probe(items: Sequence[Item], settings: VerifySettings, client: Client) -> Checked:
    """Reports, and never blocks: a model may have met the source's items in training."""
    sample = sorted(items, key=lambda item: digest(item.source_id))[: settings.probe]
    versions = {
        "before": [each for item in sample if len((each := without_generated(item)).texts) > 1],
        "after": list(map(choices, sample)),
    }
    figures: dict[str, Any] = {"model": settings.model}
    notes = []
    for name, shown in versions.items():
        guesses = zip(shown, _guesses(shown, settings, client), strict=True)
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
    return Checked(figures, notes)


def _guesses(items: Sequence[Choices], settings: VerifySettings, client: Client) -> list[int | None]:
    """The place of the option that the model names."""
    label, lettered = f"probe {settings.model}", [dict(zip(LETTERS, item.texts, strict=False)) for item in items]
    if settings.is_local:
        replies = client.ask(label, settings, list(map(_scored, lettered)))
        return [int(np.argmax(reply.logprobs)) if reply.logprobs else None for reply in replies]
    queries = [JsonQuery({"options": options}, {"guess": TEXT}) for options in lettered]
    answers = ask_json(client, label, settings, load_prompt("probe-1", client.root), queries, TOKENS_TO_JUDGE)
    letters = (str(answer.content.get("guess")).strip("(). ").upper() for answer in answers)
    return [LETTERS.index(each) if each in options else None for each, options in zip(letters, lettered, strict=True)]


def _scored(options: Mapping[str, str]) -> Score:
    listed = "".join(f"{letter}. {text}\n" for letter, text in options.items())
    return Score(f"Which option is the correct answer?\n{listed}Answer:", tuple(f" {each}" for each in options))
