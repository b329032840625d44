"""Items that repeat others, exactly or nearly. Each is compared with a bounded number, so time is linear."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import groupby
from statistics import median
from typing import TypeVar

from benchrefresh.common.findings import FindingKind
from benchrefresh.common.items import Finding, Item
from benchrefresh.common.wording import as_typed, excerpt
from benchrefresh.sources.options.references import names_places

T = TypeVar("T")

# "Which of the following is true?" says nothing without its options.
FEWEST_TELLING_WORDS = 10  # a shorter question must share its options too
FEWEST_IN_A_ROW = 5
FEWEST_ANYWHERE = 20
# Options as long as statements need no question but "Which is true?".
SHORTEST_STATEMENT_BYTES = 30
# A question that nearly every item has is the task's instruction.
MOST_SHARE = 0.9
_ASKS_OF_THE_OPTIONS = re.compile(
    r"following|statement|sentence|\bthese\b|\bodd\b|\bis (?:not )?(?:true|false|(?:in)?correct)\b"
    r"|^(?:choose|select|pick|find)\b|folgende|siguiente|seguinte|suivante|seguent|следующ|berikut|aşağıdaki"
    r"|التالية|يلي|निम्न|下列|以下|正しい|誤って|次の|다음",
    re.IGNORECASE,
)
LEAST_SHARED_WORDS = 0.75  # of all the words in either question
RAREST_WORDS = 6
COMPARED_PER_WORD = 4
LONGEST_COMPARED = 400  # words
FEWEST_IN_A_TEMPLATE = 5
TEMPLATE_SAMPLE = 200
# Chinese, Japanese and Thai put no spaces between words, so there each character stands for one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+|[+=<>^∨∧⊃≡~•−]")
_TURNING_WORDS = frozenset(
    {"not", "no", "except", "false", "incorrect", "least", "most", "never", "cannot", "t", "不", "非"}
    | set("+=<>^∨∧⊃≡~•−")
)


def twin_findings(items: Sequence[Item]) -> dict[str, Finding]:
    """By source_id."""

    def content(item: Item) -> Hashable:
        # An open answer is the whole of its item's options, so two answers to one question hash apart.
        is_open = item.open_answer and len(item.options) == 1
        return as_typed(item.question), item.pictures, *(() if is_open else sorted(map(as_typed, item.texts)))

    def order(item: Item) -> Hashable:
        # "Both A and B" means something else once the options are in another order.
        places = range(len(item.options))
        return item.texts if len(places) > 1 and any(names_places(item, place) for place in places) else ()

    groups = (twins for group in _groups(items, content) for twins in _groups(group, order))
    return {finding.source_id: finding for twins in groups for finding in _among_twins(twins)}


def _among_twins(twins: list[Item]) -> Iterator[Finding]:
    decided = [item for item in twins if item.settled]
    # The first item of each key stands for the rest. Once people have settled on keys, only those stand.
    firsts: dict[str, Item] = {}
    for item in decided or twins:
        firsts.setdefault(as_typed(item.key_text), item)
    first_in_order: dict[tuple[str, ...], Item] = {}
    for item in twins:
        first = firsts.get(as_typed(item.key_text)) or decided[0]
        if first is not item:
            if list(map(as_typed, item.texts)) == list(map(as_typed, first.texts)) or item.texts in first_in_order:
                kind, detail = FindingKind.DUPLICATE_ITEM, f"repeats {first.source_id}"
            else:
                kind, detail = FindingKind.REORDERED_ITEM, f"repeats {first.source_id}, in another order"
            yield Finding(item.source_id, kind, detail, twin=first.source_id)
        elif rival := next((other for other in firsts.values() if other is not item), None):
            detail = f"keyed {excerpt(item.key_text)}, but {rival.source_id} is keyed {excerpt(rival.key_text)}"
            yield Finding(item.source_id, FindingKind.CONFLICTING_KEYS, detail, needs_review=True, twin=rival.source_id)
        first_in_order.setdefault(item.texts, item)


def split_overlaps(items: Sequence[Item], others: Sequence[Item], splits: Mapping[str, str]) -> Iterator[Finding]:
    """The items whose answer a model may have seen in a worked example or in training."""
    seen = {mark: other for other in reversed(others) for mark in _marks(other)}
    for item in items if others else ():
        if other := next((seen[mark] for mark in _marks(item) if mark in seen), None):
            detail = f"also in the {splits[other.source_id]} split, as {other.source_id}"
            yield Finding(item.source_id, FindingKind.SPLIT_OVERLAP, detail, twin=other.source_id)


def _marks(item: Item) -> Iterator[tuple[str, ...]]:
    words = as_typed(item.question).casefold().split()
    question = " ".join([*words, *(picture.sha256 for picture in item.pictures)])
    yield question, *sorted(map(as_typed, item.texts))
    if len(words) >= FEWEST_TELLING_WORDS:
        yield question, as_typed(item.key_text)


def overwritten_findings(items: Sequence[Item]) -> dict[str, Finding]:
    """By source_id. Give it items in their source's order, without their exact repeats."""
    groups: dict[str, list[Item]] = defaultdict(list)
    longest_run: dict[str, int] = defaultdict(int)
    # With a picture of its own, each item may well ask the same.
    for question, run in groupby((item for item in items if not item.pictures), lambda item: item.question):
        before = len(groups[question])
        groups[question] += run
        longest_run[question] = max(longest_run[question], len(groups[question]) - before)
    found = {}
    for question, group in groups.items():
        if FEWEST_IN_A_ROW <= len(group) < MOST_SHARE * len(items) and _is_suspect(group, longest_run[question]):
            detail = f"{len(group):,} items with unrelated options all ask {excerpt(question)}"
            for item in group:
                found[item.source_id] = Finding(item.source_id, FindingKind.OVERWRITTEN_QUESTION, detail, True)
    return found


def _is_suspect(group: Sequence[Item], in_a_row: int) -> bool:
    texts = [text for item in group for text in item.texts]
    if 2 * len(set(texts)) < len(texts) or _ASKS_OF_THE_OPTIONS.search(group[0].question):
        return False
    are_statements = median(len(text.encode()) for text in texts) >= SHORTEST_STATEMENT_BYTES
    return in_a_row >= FEWEST_IN_A_ROW or (len(group) >= FEWEST_ANYWHERE and not are_statements)


class _Entry:
    def __init__(self, item: Item) -> None:
        self.item = item
        self.key = _folded(item.key_text)

    @cached_property
    def sequence(self) -> list[str]:
        return _WORD.findall(self.item.question.casefold())

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(self.sequence)

    @cached_property
    def essentials(self) -> tuple[str, ...]:
        """With another number, sign or negation, it is another question."""
        return tuple(word for word in self.sequence if word in _TURNING_WORDS or word[0].isdigit())

    @cached_property
    def options(self) -> frozenset[str]:
        return frozenset(map(_folded, self.item.texts))


def _folded(text: str) -> str:
    return "".join(text.casefold().split()).removesuffix(".")


def near_twin_findings(items: Sequence[Item]) -> dict[str, Finding]:
    """By source_id. Give it items without their exact repeats."""
    entries = [_Entry(item) for item in items]
    found: dict[str, Finding] = {}
    for group in _groups(entries, lambda entry: (_folded(entry.item.question), entry.item.pictures)):
        for entry, earlier in _candidates(group, lambda entry: entry.options):
            if entry.item.content_hash != earlier.item.content_hash and _share_options(entry, earlier):
                found.setdefault(entry.item.source_id, _finding(entry, earlier))
    for same_key in _groups(entries, lambda entry: (entry.key, entry.item.pictures)):
        for group in _groups(same_key, lambda entry: entry.essentials):
            for entry, earlier in _candidates(group, lambda entry: entry.words):
                is_near = entry.item.source_id not in found and _ask_the_same(entry, earlier)
                if is_near and not _fill_one_template(entry, earlier, group):
                    found[entry.item.source_id] = _finding(entry, earlier)
    return found


def _groups(entries: Sequence[T], by: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[by(entry)].append(entry)
    return [group for group in groups.values() if len(group) > 1]


def _candidates(group: Sequence[_Entry], parts: Callable[[_Entry], frozenset[str]]) -> Iterator[tuple[_Entry, _Entry]]:
    """Pairs each entry with the last few that share one of its rarest parts."""
    counts = Counter(part for entry in group for part in parts(entry))
    holders: dict[str, deque[_Entry]] = defaultdict(lambda: deque(maxlen=COMPARED_PER_WORD))
    for entry in group:
        rarest = sorted((counts[part], part) for part in parts(entry) if counts[part] > 1)[:RAREST_WORDS]
        for earlier in dict.fromkeys(earlier for _, part in rarest for earlier in holders[part]):
            yield entry, earlier
        for _, part in rarest:
            holders[part].append(entry)


def _share_options(one: _Entry, other: _Entry) -> bool:
    shared, most = len(one.options & other.options), max(len(one.options), len(other.options))
    return 2 * shared >= most if one.key == other.key else 4 * shared >= 3 * most


def _ask_the_same(one: _Entry, other: _Entry) -> bool:
    shared = len(one.words & other.words)
    if shared < LEAST_SHARED_WORDS * len(one.words | other.words) or one.item.content_hash == other.item.content_hash:
        return False
    # Questions on one long passage share nearly every word, and differ where they end.
    ends = [set(entry.sequence[-12:]) for entry in (one, other)]
    if 2 * len(ends[0] & ends[1]) < len(ends[0] | ends[1]):
        return False
    return shared >= FEWEST_TELLING_WORDS or _share_options(one, other)


def _fill_one_template(one: _Entry, other: _Entry, group: Sequence[_Entry]) -> bool:
    """Whether they differ as a template's items do: the same words change places, or many items are as alike."""
    first, second = one.sequence[-LONGEST_COMPARED:], other.sequence[-LONGEST_COMPARED:]
    changes = [
        (first[start:end], second[since:until])
        for change, start, end, since, until in SequenceMatcher(None, first, second, autojunk=False).get_opcodes()
        if change != "equal"
    ]
    if not (any(lost for lost, _ in changes) and any(gained for _, gained in changes)):
        return False  # one has only gained words
    shared = one.words & other.words
    swaps = sum(shared.issuperset(lost + gained) for lost, gained in changes if lost and gained)
    if swaps > 1 or (swaps and one.words == other.words):
        return True
    alike = sum(len(shared & each.words) >= LEAST_SHARED_WORDS * len(shared) for each in group[:TEMPLATE_SAMPLE])
    return alike >= FEWEST_IN_A_TEMPLATE


def _finding(entry: _Entry, earlier: _Entry) -> Finding:
    detail = f"nearly repeats {earlier.item.source_id}"
    is_conflict = entry.key != earlier.key and earlier.key in entry.options and entry.key in earlier.options
    if is_conflict:
        detail += f", which is keyed {excerpt(earlier.item.key_text)} and not {excerpt(entry.item.key_text)}"
    return Finding(entry.item.source_id, FindingKind.NEAR_DUPLICATE, detail, is_conflict, twin=earlier.item.source_id)
