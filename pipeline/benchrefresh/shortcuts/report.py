"""The shortcut figures of any benchmark, in words."""

from collections.abc import Sequence

from benchrefresh.items import Item
from benchrefresh.shortcuts.estimates import FEWEST_ITEMS, accuracy, best_guesser, chances
from benchrefresh.shortcuts.guessers import Choices, guess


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
