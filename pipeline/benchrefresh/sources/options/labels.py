"""Finds the labels of other options inside an option, as in "Sowohl A als auch B", without reading its language."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

_ALPHABETS: tuple[Sequence[str], ...] = (
    "ABCDEFGHIJ", "abcdefghij", "ＡＢＣＤＥＦＧＨＩＪ", "ａｂｃｄｅｆｇｈｉｊ",
    "АБВГДЕ", "абвгде", "AБВГДЕ", "ΑΒΓΔΕ",  # the third begins with the Latin letter
    "أبجده", ("الف", "ب", "ج", "د"), "אבגדה", "कखगघ", "কখগঘ", "กขคงจ",
    "アイウエオ", "ㄱㄴㄷㄹㅁ", "가나다라마", "甲乙丙丁戊",
    "①②③④⑤⑥⑦⑧⑨", "123456789", "ⅠⅡⅢⅣⅤⅥⅦⅧ",
    ("I", "II", "III", "IV", "V", "VI", "VII", "VIII"), ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii"),
)  # fmt: skip
_PLACES = [{label: place for place, label in enumerate(alphabet)} for alphabet in _ALPHABETS]
_CASED = "A-Za-zÀ-ɏΆ-ϿЀ-ӿḀ-ỿＡ-Ｚａ-ｚ"
# A label stands apart from the letters of its own script, but may touch another's: "AとBの両方".
_TOKEN = re.compile(
    rf"""(?<![{_CASED}\d'’_])(?:(?:[IV]{{2,4}}|[iv]{{2,4}}|[{_CASED}])|(?<!\d[.,:/])\d(?![.,:/]\d))(?![{_CASED}\d'’_%°])
    | (?:(?<!\w)|(?<=\bو)|(?<=\bו))(?:الف|[أبجدهא-הकखगघকখগঘกขคงจ가나다라마])(?![\w\u0900-\u09ff\u0e00-\u0e7f])
    | (?<![ァ-ー])[アイウエオ](?![ァ-ー]) | [ㄱㄴㄷㄹㅁ甲乙丙丁戊①-⑨Ⅰ-Ⅷ]""",
    re.VERBOSE,
)
_BRACKETED = re.compile(rf"(?<![{_CASED}\d)′'])[(（]([^\W\d])[)）]")
_FORMULA = re.compile(r"[=^<>\\_{}*$|~×÷−→∪∩∨∧⊃≡]|\w\(|\w-\w|\) ?/|/ ?\(")
_INITIALS = re.compile(r"\b[A-Z]\. ?[A-Z]\b")
_NAMED_BY_LETTER = re.compile(
    r"(?:vitamin|hepatitis|influenza|type|group|class|section|clause|paragraph|rule|restriction)(?:e?s)? $",
    re.IGNORECASE,
)
_OWN_LABEL = re.compile(r"[(（\[]?([^\W\d_])[.):．）：、\]]\s*\S")
_AROUND_A_LABEL = re.compile(r"[()（）. ]")
_DRAWN_LABEL = re.compile(
    r"(?:[^\W\d]{2,12}\.? )?(?:[A-Z]|[IVX]{2,4}|[①-⑳])(?:(?:,| and| or|, and) (?:[A-Z]|[IVX]{2,4}))*(?: only)?\.?|[a-h]"
    r"|(?i:figure|fig\.|picture|image|diagram|graph|panel|point|curve|line|shape|region|option) \w\.?"
)
LONGEST_WORD = 100
LONGEST_GAP = 14  # between two labels: " as well as "
LONGEST_REMARK = 24  # the rest of an option that only lists labels


class Label(NamedTuple):
    text: str
    start: int
    end: int


def labels_in(text: str) -> list[Label]:
    """Lone letters, numerals and digits. Digits of every script are given as 1 to 9."""
    return [
        Label(str(unicodedata.decimal(match[0])) if match[0].isdecimal() else match[0], *match.span())
        for match in _TOKEN.finditer(text)
    ]


def alphabets_of(labels: Sequence[str]) -> list[Sequence[str]]:
    """The ways of labelling a list that have every one of these."""
    return [alphabet for alphabet, places in zip(_ALPHABETS, _PLACES, strict=True) if places.keys() >= set(labels)]


def names_neighbours(question: str, texts: Sequence[str], place: int) -> bool:
    """Whether an option holds labels that nothing but the other options can explain."""
    text = texts[place]
    is_short, has_brackets = len(text) <= LONGEST_REMARK + 2 * LONGEST_GAP, "(" in text or "（" in text
    if not (is_short or has_brackets) or _FORMULA.search(text):
        return False
    if has_brackets and _brackets_a_neighbour(question, texts, place):
        return True
    if not is_short or len(found := labels_in(text)) < 2:
        return False
    if _INITIALS.search(text) or _NAMED_BY_LETTER.search(text, 0, found[0].start):
        return False
    written = {label.text for label in found}
    alphabets = (places for places in _PLACES if not written.isdisjoint(places))
    return any(_lists_neighbours(question, texts, place, found, places) for places in alphabets)


def _lists_neighbours(
    question: str, texts: Sequence[str], place: int, found: list[Label], places: dict[str, int]
) -> bool:
    own = [label for label in found if places.get(label.text, len(texts)) < len(texts)]
    named = {label.text for label in own}
    if len(named) < 2 or any(places[label] == place for label in named):
        return False
    first, last = own[0], own[-1]
    # A lone letter between two labels is a word, as in "A y B". Elsewhere it shows that these are names: "A, D and K".
    strays = [label for label in found if label not in own]
    if any(label.text.isupper() == first.text.isupper() and not _is_word(label, first, last) for label in strays):
        return False
    if any(after.start - before.end > LONGEST_GAP for before, after in pairwise(own)):
        return False
    if len(texts[place]) - (last.end - first.start) > LONGEST_REMARK:
        return False
    theirs = [{label.text for label in labels_in(texts[places[each]])} for each in named]
    in_question = named <= {label.text for label in labels_in(question)}
    if first.text.isdigit():
        # Among numbers, "2 and 3" is an answer of its own.
        spoken_of = " ".join(texts[places[each]] for each in named)
        if texts[place].lower().startswith(("both ", "either ", "neither ")):
            return not in_question and named.isdisjoint(label.text for label in labels_in(" ".join(texts[:place])))
        return not re.search(r"\b\d", spoken_of) and not in_question
    # "a" and "A" are words as well, so it takes a later letter to show that the options' letters are names.
    if any(places.get(label) for labels in theirs for label in labels):
        return False
    return not in_question or not any(theirs)


def _is_word(label: Label, first: Label, last: Label) -> bool:
    return label.text.isalpha() and not label.text.isupper() and first.start < label.start < last.start


def _brackets_a_neighbour(question: str, texts: Sequence[str], place: int) -> bool:
    """As in "Use the method in (A), but hotter"."""
    for match in _BRACKETED.finditer(texts[place]):
        label = match[1]
        named = [places[label] for places in _PLACES if places.get(label, place) < place]
        if not named or label in "iI" or re.search(rf"\b{label}[.)）]", question):
            continue
        before = texts[place][max(match.start() - LONGEST_WORD, 0) : match.start()]
        abbreviates = any(word[0].lower() == label.lower() and len(word) > 3 for word in before.split()[-1:])
        is_a_name = abbreviates or _NAMED_BY_LETTER.search(before)
        if not is_a_name and not _BRACKETED.search(texts[named[0]]):
            return True
    return False


def begin_with_own_labels(texts: Sequence[str]) -> bool:
    """As in "A.Cat", "B.Dog". Shuffled, each would be shown under another letter than its own."""
    found = [_OWN_LABEL.match(text) for text in texts]
    labels = [match[1] for match in found if match]
    is_whole = len(labels) == len(texts) > 1
    return is_whole and any(labels == list(alphabet[: len(labels)]) for alphabet in alphabets_of(labels))


def bare_letters(texts: Sequence[str]) -> list[str]:
    """The letters, if the options are just A, B, C and so on in any order: their own texts are elsewhere, or lost."""
    if len(texts) < 2 or len(texts[0]) > 4:
        return []
    letters = [_AROUND_A_LABEL.sub("", text) for text in texts]
    starts = (alphabet[: len(texts)] for alphabet in alphabets_of(letters) if alphabet[0] not in "1Ii①Ⅰ")
    return letters if any(sorted(start) == sorted(letters) for start in starts) else []


def name_parts_of_a_picture(texts: Sequence[str]) -> bool:
    """As in "square P", "Figure 2" or "A and C": an added option could name a label that the picture lacks."""
    return len(texts) > 1 and sum(bool(_DRAWN_LABEL.fullmatch(re.sub(r"[$()]", "", text))) for text in texts) > 1
