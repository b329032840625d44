"""Whether an item's options may be shuffled and added to. Any doubt leaves them as the source has them."""

import re
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from benchrefresh.common.hashing import digest
from benchrefresh.common.items import Item
from benchrefresh.common.pictures import MARK
from benchrefresh.sources.options.labels import (
    alphabets_of,
    bare_letters,
    begin_with_own_labels,
    labels_in,
    name_parts_of_a_picture,
)
from benchrefresh.sources.options.references import referring_places

MOST_STATEMENTS = 6
LONGEST_WORDING = 18  # letters beside the labels
# With any other word, as in "I or II" and "I but not II", an option is not simply the set that it lists.
_LISTING_WORDS = re.compile(
    r"(?:[\s,.&()（）、，和与と]|and|only|both|statements?|is|are|correct|true)*", re.IGNORECASE
)
_AND = re.compile(r"and|[&和与と]")
_SHOUTED = re.compile(r"\b(?:NOT|EXCEPT|FALSE|INCORRECT|UNTRUE|LEAST|NEVER|CANNOT)\b")
_CLAUSE_OPENERS = r"that|who|whom|whose|when|where|if|because|although|while|unless|since|why"
_ASKS_FOR_THE_EXCEPTION = re.compile(
    rf"""\b(?:which|what)\b(?:(?!\b(?:{_CLAUSE_OPENERS}|which)\b)[^?]){{0,120}}?
        (?:\b(?:not|cannot|never|(?<!at\ )least|unlikely)\b|n[’']t\b|\b(?:is|are)\ (?:false|incorrect|untrue)\b)
    | \bexcept(?:\ for)?(?:\ which\b[^.?]*|\ one)?\W*$
    | \b(?:nicht|außer|sauf|excepto|не|кроме)\b | 不正确 | 错误的 | 不属于 | 不是""",
    re.IGNORECASE | re.VERBOSE,
)
# The full stops of "U. S." and "Dr. Ames" end no sentence.
_SENTENCE_END = re.compile(r"(?<=[.?!])(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)\s+(?=[A-Z])")
_RELATIVE = re.compile(r"(?:\b(?:an?|the|in|of|for|by|to) \w+|,) which\b(?! of\b| one\b)", re.IGNORECASE)
_NEEDS_OPTIONS = re.compile(
    r"""\b(?:which|what|who|select|choose|identify|pick|all|each|none|any)\b[^.?]{0,80}?
        \b(?:the\ following|of\ (?:these|those)|listed|below)\b
    | \b(?:options?|choices?|alternatives|statements?|an\ example\ of|examples\ of|true\ (?:of|about|regarding))\b
    | \b(?:is|are)\ (?:true|correct|accurate)\b | \bbest\ (?:describe|explain|illustrate|support|summari[sz]e)s?\b
    | \b(?:includes?|one\ of|such\ as|is\ an?)\W*$ | ^(?:select|choose|pick)\b
    | folgende|siguiente|seguinte|suivante|seguent|следующ|berikut|aşağıdaki|التالية|निम्न|下列|以下|次の|다음""",
    re.IGNORECASE | re.VERBOSE,
)
_NO_ANSWER_ALONE = re.compile(r"(?i)\b(?:(?:enough|insufficient) information|cannot be determined)\b")
_CLOSED_WORDS = frozenset(
    {"and", "or", "nor", "not", "but", "only", "both", "neither", "either", "none", "all", "is", "are"}
    | {"statement", "statements", "correct", "incorrect"}
    | {"true", "false", "yes", "no", "wrong", "right", "valid", "invalid", "uncertain", "unknown", "maybe"}
    | {"i", "ii", "iii", "iv", "v", "vi", "vii", "viii"}
    | {"vrai", "faux", "oui", "non", "richtig", "wahr", "falsch", "ja", "nein", "verdadero", "falso", "sí"}
    | {"да", "нет", "верно", "неверно", "对", "错", "是", "否", "正确", "错误"}
)
_DIRECTION = re.compile(
    r"(?:(?:it|they|will|would)\s+)*(?:(?:increase|decrease|rise|fall)s?|(?:remain|stay)s?\s+(?:the\s+same|constant)"
    r"|(?:(?:remains?|is|be)\s+)?unchanged|(?:do(?:es)?\s+)?not?\s+change)\W*",
    re.IGNORECASE,
)
_NUMBERED_STATEMENTS = re.compile(r"(?<![\w.])1[.):]\s*[^\W\d].*(?<!\d)2[.):]\s*[^\W\d]", re.DOTALL)
# It speaks of all the others, or of none, without counting them or singling one out.
_BLANKET = re.compile(
    r"(?:all|none) (?:of )?(?:the |these )?(?:above|these|them|foregoing|options|choices|answers)\b"
    r"(?!.*\b(?:except|but|two|three|four|[b-j1-9])\b)",
    re.IGNORECASE | re.DOTALL,
)
# A longer key is one of many true things that could be said, the more so where it completes a sentence.
MOST_WORDS_ALONE, MOST_WORDS_TO_COMPLETE = 12, 4


class Combination(NamedTuple):
    places: tuple[int, ...]  # of the statements that it lists
    wording: tuple[str, ...]  # before, between and after their labels


class Statements(NamedTuple):
    labels: Sequence[str]
    options: list[Combination]


def statements(question: str, texts: Sequence[str]) -> Statements | None:
    """None unless the question numbers its statements, and each option is little but some of their labels."""
    found = []
    for text in texts:
        labels = labels_in(text) if len(text) < 4 * LONGEST_WORDING else []
        if not labels or sum(map(str.isalpha, text)) - sum(len(each.text) for each in labels) > LONGEST_WORDING:
            return None
        found.append(labels)
    used = [text[label.start : label.end] for text, labels in zip(texts, found, strict=True) for label in labels]
    if len(used) == len(texts):  # no option combines any
        return None
    for alphabet in alphabets_of(used):
        numbered = _numbered(question, alphabet)
        if len(numbered) > 1 and set(used) <= set(numbered):
            options = []
            for text, labels in zip(texts, found, strict=True):
                edges = [0, *(edge for label in labels for edge in (label.start, label.end)), len(text)]
                wording = tuple(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
                options.append(Combination(tuple(numbered.index(label.text) for label in labels), wording))
            return Statements(numbered, options)
    return None


def _numbered(question: str, alphabet: Sequence[str]) -> list[str]:
    """The labels that open the question's statements, as far as they come in order."""
    labels, start = [], 0
    for label in alphabet:
        marked = rf"(?<![A-Za-z\d]){label}(?:\ ?[):：）、]|\.(?!\d))|^\s*{label}\s"
        pattern = re.compile(marked if label.isalnum() and label not in "①②③④⑤⑥⑦⑧⑨" else label, re.MULTILINE)
        if (match := pattern.search(question, start)) is None:
            break
        labels.append(label)
        start = match.end()
    return labels


def unused_combinations(question: str, texts: Sequence[str]) -> list[str]:
    """In the options' own style. The key lists just the right statements, so any other combination is wrong."""
    numbered = statements(question, texts)
    if numbered is None or len(numbered.labels) > MOST_STATEMENTS:
        return []
    options = numbered.options
    if _are_orderings(options) or not all(
        _LISTING_WORDS.fullmatch(part) for option in options for part in option.wording
    ):
        return []
    count = len(numbered.labels)
    sizes = {len(option.places) for option in options}
    used = {option.places for option in options}
    highest = max(map(max, used))  # of a statement that no option lists, the key may say nothing
    return [
        "".join(
            part + label for part, label in zip(wording, [*(numbered.labels[at] for at in places), ""], strict=True)
        )
        # A question that asks for a pair has only pairs for options.
        for size in (sizes if len(sizes) == 1 else range(1, count + 1))
        if (wording := _wording(size, count, options))
        for places in combinations(range(highest + 1), size)
        if places not in used
    ]


def _are_orderings(options: Sequence[Combination]) -> bool:
    return any(list(option.places) != sorted(set(option.places)) for option in options)


def _wording(size: int, count: int, options: Sequence[Combination]) -> tuple[str, ...] | None:
    """That of an option of this size, or else one put together from the others'. None if they show too little."""
    for option in options:
        if len(option.places) == size:
            return tuple(part.replace(" )", ")") for part in option.wording)
    model = min(options, key=lambda option: (len(option.places) == count, abs(len(option.places) - size)))
    before, after = model.wording[0], model.wording[-1].replace(" )", ")")
    if re.search(r"(?i)both|statement|\b(?:is|are)\b", before + after):  # words that change with the number
        return None
    if size == count:
        before, after = re.sub(r"(?i)only ?", "", before), re.sub(r"(?i) ?only", "", after)
    elif len(model.places) == count and any("only" in "".join(each.wording).lower() for each in options):
        return None
    longest = max(options, key=lambda option: len(option.places)).wording[1:-1]
    last = longest[-1]
    comma = longest[0] if len(longest) > 1 else _AND.sub(",", last).replace(" ,", ",")
    if size == 2 and _AND.search(last):
        last = re.sub(r" ?,", "", last)
    return (before, *[comma] * (size - 2), *[last][: size - 1], after)


def _asking(question: str) -> list[str]:
    """The sentences that ask, and not the passage before them."""
    sentences = _SENTENCE_END.split(question.strip())
    return [each for each in sentences if each.endswith("?")] or sentences[-1:]


def plainly_negated(question: str) -> bool:
    return any(
        _SHOUTED.search(each) or _ASKS_FOR_THE_EXCEPTION.search(_RELATIVE.sub(" that", each))
        for each in _asking(question)
    )


class Arrangement(NamedTuple):
    why_left_alone: str | None = None  # why no option may be added
    keeps_order: bool = False
    last: tuple[str, ...] = ()  # ids of the options that stay at the end, in this order
    combinations: tuple[str, ...] = ()  # wrong options that need no writer, in the order to take them


_REFERS = Arrangement("an option refers to the others", keeps_order=True)
_CLOSED = Arrangement("its options are a closed set")
_STOCK = Arrangement("many items have just these options, so they may be a closed set", keeps_order=True)
_LABELLED = Arrangement("its options begin with their own labels", keeps_order=True)
_PICTURED = Arrangement("its options are pictures, or labels in one", keeps_order=True)
_BARE = Arrangement("its options are bare letters", keeps_order=True)


def arrangement(item: Item, *, extend: bool = True) -> Arrangement:
    """`extend` allows options before a wrong "All of the above", and further combinations of statements."""
    texts = item.texts
    if item.open_answer:
        return Arrangement()
    if item.pictures and (any(map(MARK.search, texts)) or name_parts_of_a_picture(texts)):
        return _PICTURED
    if bare_letters(texts):
        return _BARE
    if begin_with_own_labels(texts):
        return _LABELLED
    is_listed_set = is_closed_set(texts, item.question)
    referring = [place for place in referring_places(item) if not (is_listed_set and item.options[place].refers)]
    # A wrong "All of the above" or "None of the above" stays wrong whatever wrong options come before it.
    if referring and not (
        extend and item.key_index not in referring and all(_BLANKET.match(texts[at]) for at in referring)
    ):
        return _REFERS
    last = tuple(item.options[place].id for place in referring)
    rest = [text for place, text in enumerate(texts) if place not in referring]
    if extend and (unused := _combinations(item, rest, has_blanket=bool(last))):
        return Arrangement(last=last, combinations=unused)
    if is_listed_set or is_closed_set(rest, item.question) or _is_closed_by_form(item.question, rest):
        return _REFERS if last else _CLOSED
    return _STOCK if item.stock_options else Arrangement(last=last)


def may_move(item: Item) -> bool:
    """Whether its options, generated ones included, mean the same in any order."""
    return not arrangement(item, extend=False).keeps_order


def stands_alone(item: Item) -> bool:
    """Whether the question can be asked without its options, and then has the key for its one answer."""
    item = item.original
    if item.open_answer or len(item.options) == 1:
        return True
    asking = " ".join(_asking(item.question))
    if _NEEDS_OPTIONS.search(asking) or plainly_negated(item.question) or len(re.findall("_{3,}", item.question)) > 1:
        return False
    most = MOST_WORDS_ALONE if "?" in asking or re.search(r"\d", item.key_text) else MOST_WORDS_TO_COMPLETE
    if len(item.key_text.split()) > most or _NO_ANSWER_ALONE.search(item.key_text):
        return False
    return arrangement(item, extend=False).why_left_alone is None


def _combinations(item: Item, texts: Sequence[str], *, has_blanket: bool) -> tuple[str, ...]:
    unused = unused_combinations(item.question, texts)
    if has_blanket and (numbered := statements(item.question, [*texts, *unused])):
        # "All of the above" may be meant of the statements, and would then equal their full list.
        sizes = [len(option.places) for option in numbered.options[len(texts) :]]
        unused = [text for text, size in zip(unused, sizes, strict=True) if size < len(numbered.labels)]
    return tuple(sorted(unused, key=lambda text: digest([item.content_hash, text])))


def is_closed_set(texts: Sequence[str], question: str = "") -> bool:
    """Whether the options only combine truth values, directions or numbered statements: "True, False", "I and II"."""
    word_lists = [re.findall(r"\w+", text.lower()) for text in texts]
    allowed = _CLOSED_WORDS
    if _NUMBERED_STATEMENTS.search(question) or any("only" in words or "statement" in words for words in word_lists):
        allowed |= frozenset("123456789")
    if all(words and allowed.issuperset(words) for words in word_lists):
        return True
    # Up, down and unchanged leave nothing else that could happen.
    return sum(bool(_DIRECTION.fullmatch(text)) for text in texts) >= 3


def _is_closed_by_form(question: str, texts: Sequence[str]) -> bool:
    """Every pairing of two words, as in "High, Low", or lists of the question's statements."""
    pairs = {tuple(re.findall(r"[^\s,;.、，；。/]+", text.lower())) for text in texts}
    words = {word for pair in pairs for word in pair if word[0].isalpha()}
    if len(words) == 2 and pairs == {(first, second) for first in words for second in words}:
        return True
    numbered = statements(question, texts)
    return numbered is not None and not _are_orderings(numbered.options)
