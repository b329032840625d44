"""Adds generated distractors to each item, and shuffles its options."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from benchrefresh.errors import BenchrefreshError
from benchrefresh.hashing import digest
from benchrefresh.items import Finding, Item, Option, option_id
from benchrefresh.models.client import Client
from benchrefresh.options.sameness import plain_form, same_answer
from benchrefresh.options.structure import is_closed_set, is_negated, is_positional, order_matters
from benchrefresh.progress import CONTROL_CHARACTERS
from benchrefresh.settings.generation import ExpandSettings
from benchrefresh.stages.writer import read_candidates, writer_request
from benchrefresh.wording import counted

_LABEL = re.compile(r"^(?:\([A-Z]\)|[A-Z]\))\s+")
_ASIDE = re.compile(r"\s+\([^()]*\)\.?$")
# A candidate this many times longer than any source option is an explanation, not an option.
LONGEST_RATIO = 3
SHORTEST_LIMIT = 60


@dataclass
class Expanded:
    items: list[Item]
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class _Pool:
    """What the writer has offered for one item."""

    candidates: list[str] = field(default_factory=list)
    attempts: int = 0
    readable: bool = False


class Expander:
    """The same withheld options give the same items, so verify can go on from where expand stopped."""

    def __init__(self, settings: ExpandSettings, client: Client, seed: int) -> None:
        self.settings = settings
        self.client = client
        self.seed = seed
        self._pools: dict[str, _Pool] = {}

    def why_left_alone(self, item: Item) -> str | None:
        if order_matters(item.texts):
            return "an option refers to the others"
        if is_closed_set(item.texts):
            return "its options are a closed set"
        if self.settings.is_local and is_negated(item.question):
            return "its question is negated, which the prompt for local writers does not handle"
        return None

    def fill(self, items: Sequence[Item], withheld: Mapping[str, Sequence[str]]) -> list[Item]:
        """Tops the items up, never with a withheld text or its equal."""
        filled = {item.source_id: item for item in items}
        short = [item for item in items if not self.why_left_alone(item)]
        while short:
            short = [self._top_up(item, withheld.get(item.source_id, ())) for item in short]
            filled |= {item.source_id: item for item in short}
            short = [
                item
                for item in short
                if len(item.options) < self.settings.options
                and self._pools[item.source_id].attempts < self.settings.attempts
            ]
            self._write_for(short)
        return [self._shuffled(item) for item in filled.values()]

    def unreadable(self) -> tuple[list[str], int]:
        """The items that the writer never gave a readable reply for, and how many it was asked about."""
        asked = {source_id: pool for source_id, pool in self._pools.items() if pool.attempts}
        return [source_id for source_id, pool in asked.items() if not pool.readable], len(asked)

    def _write_for(self, items: Sequence[Item]) -> None:
        pools = [self._pools[item.source_id] for item in items]
        requests = [
            writer_request(self.settings, item.original, pool.candidates, pool.attempts)
            for item, pool in zip(items, pools, strict=True)
        ]
        replies = self.client.ask(f"writer {self.settings.model}", self.settings, requests)
        for pool, reply in zip(pools, replies, strict=True):
            candidates = read_candidates(self.settings, reply)
            pool.candidates += candidates.texts
            pool.readable |= candidates.readable
            pool.attempts += 1
        unreadable, asked = self.unreadable()
        if replies and len(unreadable) == asked and any(reply.finish != "refused" for reply in replies):
            raise BenchrefreshError(
                f"writer {self.settings.model}: none of its replies holds a list of options. Use a model and "
                "server that follow a JSON schema, or raise `max_tokens` under `expand`."
            )

    def _top_up(self, item: Item, withheld: Sequence[str]) -> Item:
        options = list(item.options)
        source_texts = item.original.texts
        for candidate in self._pools.setdefault(item.source_id, _Pool()).candidates:
            if len(options) >= self.settings.options:
                break
            text = _in_style(candidate, source_texts)
            if _is_usable(text, item.key_text, source_texts, [*(option.text for option in options), *withheld]):
                options.append(Option(option_id(text), text, origin="generated", writer=self.settings.model))
        return replace(item, options=tuple(options))

    def _shuffled(self, item: Item) -> Item:
        """Each option draws its own place, so no other item or option affects the order."""
        if order_matters(item.original.texts):
            return item
        salt = item.original.content_hash
        options = sorted(item.options, key=lambda option: digest([self.seed, salt, option.id]))
        return replace(item, options=tuple(options))


def _in_style(candidate: str, source_texts: Sequence[str]) -> str:
    """Gives a candidate the full stop that all source options have, or lack, lest that mark them."""
    text = _LABEL.sub("", candidate)
    endings = {source.endswith(".") for source in source_texts}
    if endings == {True} and text[-1:].isalnum():
        return text + "."
    return text.removesuffix(".") if endings == {False} and text.count(".") == 1 else text


def _is_usable(text: str, key: str, source_texts: Sequence[str], taken: Sequence[str]) -> bool:
    longest = max(SHORTEST_LIMIT, LONGEST_RATIO * max(map(len, source_texts)))
    if not plain_form(text) or len(text) > longest or CONTROL_CHARACTERS.search(text) or is_positional(text):
        return False
    # "Paris (France)" restates the key "Paris".
    if same_answer(_ASIDE.sub("", text), key) or same_answer(text, _ASIDE.sub("", key)):
        return False
    return not any(same_answer(text, other) for other in taken)


def expand(items: Sequence[Item], expander: Expander) -> Expanded:
    result = Expanded(expander.fill(items, {}))
    for item in items:
        if len(item.options) < expander.settings.options and (reason := expander.why_left_alone(item)):
            result.findings.append(Finding(item.source_id, "not_expanded", reason))
    if unreadable := expander.unreadable()[0]:
        result.notes.append(
            f"the writer gave no readable reply for {counted(len(unreadable), 'item')}, such as {unreadable[0]}; "
            "they keep their source options."
        )
    return result
