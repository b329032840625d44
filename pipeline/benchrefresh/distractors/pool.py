"""One item's candidates, and what to ask the writer for next."""

import math
import re
from collections.abc import Iterable, Sequence

from benchrefresh.common.items import Item
from benchrefresh.common.wording import CONTROL_CHARACTERS
from benchrefresh.distractors.candidates import Candidate, Description, Refusal
from benchrefresh.distractors.choice import plan_for
from benchrefresh.distractors.harvest import WrongAnswer, like_key
from benchrefresh.distractors.structured import CallResult
from benchrefresh.distractors.writer import Offer, WriterRequest, Written
from benchrefresh.sources.options.equivalence import passes_for, plain_form
from benchrefresh.sources.options.references import refers_to_others

# A second label, as in "(I) and (IV)", shows that the first is part of the answer.
_LABEL = re.compile(r"^(?:\([A-Z]\)|[A-Z]\))\s+(?!.*\b[A-Z]{1,4} ?\))", re.DOTALL)
_WRAPPED = re.compile(r"^(\*\*|[\"`])([^*\"`]+)\1$")
_FIRST_WORD = re.compile(r"(?:[^\W\d_]{4,}|[Tt]he|[Tt]o|[Ii][nt]|[Bb]y|[Aa]n?(?= [a-z]{3})(?! and | nor ))(?=[ ,.]|$)")
_FIGURE = re.compile(r"([-$€£]*)([1-9]\d{0,2}(?:,\d{3})+|\d{1,20})(?:\.(\d+))?((?: ?[^\d\s,./][^\d]*)?)")
_TELLS_ON_ITSELF = re.compile(
    r"[(\[](?:in)?correct\b|[(\[](?:wrong|distractor|mistake)\b|^(?:wrong|incorrect|correct) answers?\b|^mistake:",
    re.IGNORECASE,
)
# A candidate this many times longer than any source option is an explanation, not an option.
LONGEST_RATIO = 3
SHORTEST_LIMIT = 60
SPARE_CANDIDATES = 3
MOST_WANTED = 12
# A side of the key that lacks this many options is worth another call.
SHORTFALL_WORTH_ASKING = 2
# There is little room for wrong answers that are shorter still.
SHORT_KEY = 12


def in_style(candidate: str, source_texts: Sequence[str]) -> str:
    """Copies the habits that all source options share, lest their absence mark the new ones."""
    text = candidate.strip()
    if not any(_LABEL.match(source) for source in source_texts):
        text = _LABEL.sub("", text)
    if not any(_WRAPPED.match(source) for source in source_texts):
        text = _WRAPPED.sub(r"\2", text).strip()
    endings = {source.endswith(".") for source in source_texts}
    if endings == {True} and text[-1:].isalnum():
        text += "."
    elif endings == {False} and text.endswith(".") and not re.search(r"\.\w?\.$", text):
        text = text[:-1]
    return _with_figures_alike(_with_capital_alike(text, source_texts), source_texts)


def _with_capital_alike(text: str, source_texts: Sequence[str]) -> str:
    word = _FIRST_WORD.match(text)
    if word and all(_FIRST_WORD.match(source) for source in source_texts):
        capitals = {source[0].isupper() for source in source_texts}
        restyled = text[0].upper() + text[1:] if capitals == {True} else text[0].lower() + text[1:]
        if len(capitals) == 1 and (word[0].islower() or word[0].istitle()):
            return restyled
    return text


def _with_figures_alike(text: str, source_texts: Sequence[str]) -> str:
    """Adds trailing zeros and thousands separators, which change no value."""
    figure = _FIGURE.fullmatch(text)
    sources = [match for source in source_texts if (match := _FIGURE.fullmatch(source))]
    if figure is None or len(sources) < len(source_texts):
        return text
    before, whole, decimals, after = figure.groups("")
    places = {len(source[3] or "") for source in sources}
    if len(places) == 1:
        decimals = decimals.ljust(places.pop(), "0")
    commas = {"," in source[2] for source in sources if len(source[2]) > 3}
    if len(commas) == 1 and not whole.startswith("0"):
        whole = f"{int(whole.replace(',', '')):{',' if commas.pop() else ''}}"
    return before + whole + (f".{decimals}" if decimals else "") + after


def objection(text: str, item: Item, others: Iterable[str]) -> Refusal | None:
    """Why a candidate cannot join `item`, beside `others`."""
    if not plain_form(text) or CONTROL_CHARACTERS.search(text):
        return Refusal.NOT_READABLE
    if len(text) > max(SHORTEST_LIMIT, LONGEST_RATIO * max(map(len, item.texts))):
        return Refusal.TOO_LONG
    if refers_to_others(text):
        return Refusal.REFERS_TO_OTHERS
    if _TELLS_ON_ITSELF.search(text):
        return Refusal.GIVES_ITSELF_AWAY
    if passes_for(text, item.key_text):
        return Refusal.EQUALS_KEY
    if any(passes_for(text, other) for other in (*item.texts, *others)):
        return Refusal.EQUALS_OTHER
    return None


class Pool:
    """No two usable candidates are equal, so a withheld one is gone."""

    def __init__(
        self, item: Item, needed: int, barred: Sequence[str], taken: Sequence[str], harvest: Sequence[WrongAnswer] = ()
    ) -> None:
        """Texts that are `barred` or `taken` are refused, and the writer is told of those that are `taken`."""
        self.item = item
        self.plan = plan_for(item)
        self.needed = needed
        self.barred = (*barred, *taken)
        self.offered = list(taken)
        self.candidates: list[Candidate] = []
        self.usable: dict[str, str | None] = {}  # each text's mistake
        self.replies: list[Written] = []
        self.first_candidates = 0  # how many came before anything was withheld
        self._pointed = False
        self._check: int | None = None  # which reply is the check of a doubt
        self.harvested: dict[str, tuple[str, ...]] = {}  # who gave each, commonest first. They are usable too
        for answer in harvest:
            if (candidate := self._screened(Offer(answer.text))).refusal is None:
                self.usable[candidate.text], self.harvested[candidate.text] = None, answer.given_by
                self.offered.append(candidate.text)

    @property
    def description(self) -> Description:
        """The first reply's word stands, unless it was checked."""
        checks = self.replies[self._check :][:1] if self._check else []
        return next((each.description for each in (*checks, *self.replies) if each.call.readable), Description())

    def check_order(self) -> WriterRequest | None:
        """A sampled reply may raise a flag by chance, so the writer is asked once for its likeliest word."""
        if self._check:
            return None
        self._check = len(self.replies)
        return self._order(0, 1)._replace(earlier=(), is_check=True)

    @property
    def calls(self) -> list[CallResult]:
        return [each.call for each in self.replies]

    def add(self, written: Written) -> None:
        self.replies.append(written)
        for offer in written.offers:
            candidate = self._screened(offer)
            self.candidates.append(candidate)
            if candidate.refusal is None:
                self.usable[candidate.text] = candidate.mistake
            if candidate.refusal != Refusal.TOO_LONG:
                self.offered.append(candidate.text)

    def _screened(self, offer: Offer) -> Candidate:
        text = in_style(offer.text, self.item.texts)
        if self.item.open_answer:
            text = like_key(text, self.item.key_text)
        refusal = objection(text, self.item, [*self.usable, *self.barred])
        if refusal is None and text != offer.text:  # added zeros would hide that 3.1 is 3.14 rounded
            refusal = objection(offer.text, self.item, ())
        return Candidate(self.item.source_id, text, offer.mistake, refusal)

    def next_order(self, withheld: int = 0) -> WriterRequest | None:
        """More of the same while there are too few candidates, and then one request for a side that has too few."""
        if self.replies and self.replies[-1].is_final:
            return None
        if len(self.usable) - withheld < self.needed:
            wanted = self._wanted(self.needed - len(self.usable) + withheld)
            below = self.plan.below(wanted)
            return self._order(below, wanted - below)
        if self._pointed or withheld or not self.replies:
            return None
        planned, found = self.plan.below(self.needed), self.plan.count_below(list(self.usable))
        lacking = [int(planned - found), int(self.needed - planned - (len(self.usable) - found))]
        if self.plan.measure == "length" and self.plan.key < SHORT_KEY:
            lacking[0] = 0
        if max(lacking) < SHORTFALL_WORTH_ASKING:
            return None
        self._pointed = True
        return self._order(*(count + 1 if count > 0 else 0 for count in lacking))

    def _wanted(self, lacking: int) -> int:
        """A writer whose candidates were often refused is asked for more of them."""
        if not self.candidates:
            return lacking + SPARE_CANDIDATES
        tries = math.ceil(lacking * len(self.candidates) / max(len(self.usable) - len(self.harvested), 1))
        return min(tries + SPARE_CANDIDATES, MOST_WANTED)

    def _order(self, below: int, above: int) -> WriterRequest:
        return WriterRequest(self.item, tuple(self.offered), self.plan, below, above, len(self.replies))
