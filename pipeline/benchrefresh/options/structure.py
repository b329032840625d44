"""Options whose meaning depends on the other options, so that they cannot be shuffled or added to."""

import re
from collections.abc import Sequence

from benchrefresh.items import LETTERS

_LABEL = r"(?:\([a-j]\)|[a-j]\)?)"
_LABEL_LIST = rf"{_LABEL}(?:(?:\s*,\s*(?:(?:and|or|nor)\s+)?|\s+(?:and|or|nor)\s+|\s*&\s*|\s+){_LABEL})+"
_NAMES_LETTERS = re.compile(
    rf"""
    ^(?:(?:both|either|neither|only|all\ of|none\ of)\s+)?{_LABEL_LIST}
        (?:\s*,?\s*(?:only|both|above|below|are|is|but)\b.*)?\W*$
    | \b(?:options?|choices?|answers?|alternatives?)\s+(?:\([a-j]\)|(?-i:[B-H])\b|{_LABEL_LIST}(?!\w))
    | \b(?:both|either|neither)\s+(?:of\s+)?{_LABEL_LIST}\W*$
    | \([a-j]\)\s*(?:,|and|or|nor|&)\s*\([a-j]\)
    | ^(?:only|same\ as)\s+\(?[a-h]\W*$ | ^\(?[a-h]\)?\s+only\W*$
    """,
    re.IGNORECASE | re.VERBOSE,
)
_QUANTITY = r"(?:all|none|both|n?either|nither|any|each|some|one|two|three|[1-3]|combination)"
_NAMES_THE_REST = re.compile(
    rf"""
    \b{_QUANTITY}\s+(?:of\s+)?(?:the\s+)?(?:above|foregoing|preceding|aforementioned)(?!\s+(?:\d|the\b))\b
    | \b(?:of|the)\s+(?:above|below)\W*$
    | \b{_QUANTITY}\s+of\s+(?:these|those)\b
    | ^{_QUANTITY}\s+(?:of\s+)?(?:the\s+)?(?:(?:other|given|listed)\s+)?
        (?:options?|choices?|answers?|statements?|alternatives?|responses?)\b
    | ^{_QUANTITY}\s+of\s+(?:them|the\s+others?)\b
    | ^(?:both|n?either|all|all\ (?:three|four|these))(?:\s+(?:are|is)\s+(?:in)?(?:correct|true|false))?\W*$
    | 以上(?:都|均|皆|全|各项|选项|说法|答案) | (?:todas|ninguna|nenhuma)\s+(?:las|de\ las|das|as)\s+anteriores
    | (?:все|ничего|ни\ один)\s+(?:из\s+)?(?:выше)?перечисленн | (?:alle|keine)\s+der\s+(?:oben\s+)?genannten
    | (?:toutes|aucune)\s+(?:les|des|de\ ces|ces)\s+réponses
    """,
    re.IGNORECASE | re.VERBOSE,
)
_LABEL_PREFIX = re.compile(r"\s*(?:\(([A-Z])\)|([A-Z])\)|([A-Z])\.(?=\s))")
_CLOSED_WORDS = frozenset(
    {"true", "false", "yes", "no", "not", "wrong", "right", "correct", "incorrect"}
    | {"and", "or", "nor", "only", "both", "neither", "either", "none", "all", "statement", "statements"}
    | {"i", "ii", "iii", "iv", "v", "vi"}
)
_NEGATED_STEM = re.compile(r"\b(?:not|except|false|incorrect|least|never|cannot)\b|n[’']t\b", re.IGNORECASE)
# An option that refers to others does so near its start.
_LONGEST_REFERENCE = 200


def names_letters(text: str) -> bool:
    """Whether an option points at others by letter, like "Both A and B"."""
    return bool(_NAMES_LETTERS.search(text[:_LONGEST_REFERENCE]))


def is_positional(text: str) -> bool:
    """Whether an option points at others, by letter or like "All of the above"."""
    return names_letters(text) or bool(_NAMES_THE_REST.search(text[:_LONGEST_REFERENCE]))


def without_labels(texts: Sequence[str]) -> list[str] | None:
    """The options without "(A)", "(B)" and so on, or None unless each begins with its own."""
    stripped = []
    for letter, text in zip(LETTERS, texts, strict=False):
        match = _LABEL_PREFIX.match(text)
        if not match or letter not in match.groups() or not text[match.end() :].strip():
            return None
        stripped.append(text[match.end() :].removeprefix(" "))
    return stripped if len(stripped) > 1 else None


def order_matters(texts: Sequence[str]) -> bool:
    return any(map(is_positional, texts)) or without_labels(texts) is not None


def is_closed_set(texts: Sequence[str]) -> bool:
    """Whether the options only combine truth values or numbered statements: "True, False", "I and II"."""
    word_lists = [re.findall(r"\w+", text.lower()) for text in texts]
    return all(words and _CLOSED_WORDS.issuperset(words) for words in word_lists)


def is_negated(question: str) -> bool:
    return bool(_NEGATED_STEM.search(question))
